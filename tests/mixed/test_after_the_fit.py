"""Codings, ordinal outcomes, and all that follows a fit, against what can be worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers.designs import latin_square, seeded_case
from scipy import stats

from cotrial import workflows
from cotrial.errors import CotrialError, FitError

BALANCED = latin_square(16, 12).assign(
    f=lambda table: np.where(table["a"] < 0, "new", "old"),
    g=lambda table: np.where(table["b"] < 0, "long", "short"),
    h=lambda table: np.array(["x", "y", "z"])[table.index % 12 // 4],
    rt=lambda table: np.exp(6 + table["y"] / 10),
)
UNBALANCED = seeded_case(2).table
OUTCOMES = [("y", "gaussian"), ("ok", "binomial"), ("rating", "ordinal")]


def estimates(model):
    return dict(model.coefficients()[["term", "estimate"]].to_numpy())


def test_each_coding_estimates_the_differences_that_it_is_named_for():
    x, y, z = BALANCED.groupby("h")["y"].mean()
    mean = (x + y + z) / 3
    expected = {
        "treatment": {"(Intercept)": x, "hy": y - x, "hz": z - x},
        "sum": {"(Intercept)": mean, "h1": x - mean, "h2": y - mean},
        "centred": {"(Intercept)": mean, "hy": y - x, "hz": z - x},
        "successive": {"(Intercept)": mean, "hy-x": y - x, "hz-y": z - y},
    }
    for coding, coefficients in expected.items():
        model = workflows.fit(BALANCED, "y ~ h + (1 | subject)", coding=coding)
        assert estimates(model) == pytest.approx(coefficients)


@pytest.mark.parametrize(("outcome", "family"), OUTCOMES)
def test_centred_factors_are_columns_of_halves_also_in_slopes(outcome, family):
    by_hand = f"{outcome} ~ a * b + (1 + a * b || subject) + (1 + a | item)"
    coded = f"{outcome} ~ f * g + diag(1 + f * g | subject) + (1 + f | item)"
    one = workflows.fit(UNBALANCED, by_hand, family)
    other = workflows.fit(UNBALANCED, coded, family, coding="centred")
    assert list(estimates(other).values()) == pytest.approx(list(estimates(one).values()))
    assert list(other.variance_components()["sd"]) == pytest.approx(
        list(one.variance_components()["sd"]), abs=1e-6
    )
    assert list(other.predict(UNBALANCED)) == pytest.approx(list(one.predict()))


@pytest.mark.parametrize(("outcome", "family"), OUTCOMES)
def test_tests_and_means_do_not_depend_on_the_coding(outcome, family):
    formula = f"{outcome} ~ f * h + (1 + f | subject)"
    one, other = (
        workflows.fit(UNBALANCED, formula, family, coding=c) for c in ("treatment", "sum")
    )
    pd.testing.assert_frame_equal(one.anova(), other.anova(), rtol=2e-3, atol=1e-3)
    pd.testing.assert_frame_equal(one.means("h"), other.means("h"), rtol=2e-3, atol=1e-3)


def test_an_ordinal_outcome_of_two_categories_is_a_logistic_one():
    formula = "ok ~ f + (1 + f | subject) + (1 | item)"
    logistic, ordinal = (workflows.fit(UNBALANCED, formula, f) for f in ("binomial", "ordinal"))
    intercept, slope = estimates(logistic).values()
    assert estimates(ordinal) == pytest.approx({"0|1": -intercept, "fold": slope})


def test_ratings_in_words_need_their_order():
    words = ["bad", "poor", "fair", "good", "great", "superb", "best"]
    table = UNBALANCED.assign(word=np.array(words)[UNBALANCED["rating"] - 1])
    expected = workflows.fit(table, "rating ~ f + (1 | subject)", "ordinal")
    for unordered in (table, table.astype({"word": "category"})):
        with pytest.raises(FitError, match=r"order is not known.* levels = c\("):
            workflows.fit(unordered, "word ~ f + (1 | subject)", "ordinal")
    listed = f"factor(word, levels = c({str(words)[1:-1]})) ~ f + (1 | subject)"
    ordered = table.assign(word=pd.Categorical(table["word"], words, ordered=True))
    for each, formula in ((table, listed), (ordered, "word ~ f + (1 | subject)")):
        model = workflows.fit(each, formula, "ordinal")
        assert next(iter(estimates(model))) == "bad|poor"
        assert list(estimates(model).values()) == pytest.approx(list(estimates(expected).values()))
        assert list(model.probabilities()) == words


def test_means_of_a_balanced_design_are_the_cells_and_go_back_to_milliseconds():
    means = workflows.fit(BALANCED, "log(rt) ~ f * g + (1 | subject)").means("f * g")
    cells = np.log(BALANCED["rt"]).groupby([BALANCED["g"], BALANCED["f"]]).mean()
    assert list(zip(means["g"], means["f"], strict=True)) == list(cells.index)
    assert list(means["estimate"]) == pytest.approx(list(cells))
    assert list(means["response_low"]) == pytest.approx(list(np.exp(means["low"])))


@pytest.mark.parametrize(
    "outcome",
    ["-1000/rt", "I(1/rt)", "log10(rt - 50)", "sqrt(rt) * 2", "scale(log(rt))", "3 - rt^-1", "rt"],
)
def test_the_response_scale_undoes_the_outcomes_arithmetic(outcome):
    """Two rows for each level, a hair apart, make each prediction the row's own value."""
    table = pd.DataFrame({"subject": np.arange(40) // 2, "rt": 300.0 + np.arange(40) // 2 * 20})
    table["rt"] += np.arange(40) % 2 * 0.2
    model = workflows.fit(table, f"{outcome} ~ 1 + (1 | subject)")
    assert list(model.predict(scale="response")) == pytest.approx(list(table["rt"]), abs=0.11)


def test_a_pair_within_subjects_is_the_paired_t_test():
    table = latin_square(16, 12, slope_sd=1, item_sd=0).assign(f=BALANCED["f"])
    model = workflows.fit(table, "y ~ f + (1 + f | subject)")
    means = table.pivot_table("y", "subject", "f")
    (pair,) = model.pairs("f").to_dict("records")
    test = stats.ttest_rel(means["new"], means["old"])
    assert (pair["contrast"], model.singular) == ("new - old", False)
    assert [pair["df"], pair["p"]] == pytest.approx([test.df, test.pvalue], rel=1e-3)


def test_a_cell_without_data_has_no_mean_and_no_prediction():
    model = workflows.fit(
        BALANCED.query("not (f == 'old' and h == 'z')"), "y ~ f * h + (1 | subject)"
    )
    assert list(model.means("f * h")["estimate"].isna()) == [False] * 5 + [True]
    assert list(model.means("h")["estimate"].isna()) == [False, False, True]
    assert list(model.pairs("h")["p"].isna()) == [False, True, True]
    lacking = (BALANCED["f"] == "old") & (BALANCED["h"] == "z")
    assert model.predict(BALANCED).isna().equals(lacking)


@pytest.mark.parametrize(("outcome", "family"), OUTCOMES)
def test_new_rows_are_coded_as_the_fitted_ones_were(outcome, family):
    formula = f"{outcome} ~ h + poly(x, 2) + scale(w) + (1 + scale(x) | school/subject)"
    table = UNBALANCED.assign(x=UNBALANCED["x"].mask(UNBALANCED.index == 7))
    model = workflows.fit(table, formula, family, coding="successive")
    few = table.query("h == 'low'")[::-3].drop(columns=outcome, index=7, errors="ignore")
    assert list(model.predict(few)) == pytest.approx(list(model.predict()[few.index]))
    assert np.isnan(model.predict(table)[7])
    expected = model.predict(scale="response") + model.residuals()
    assert list(expected) == pytest.approx(list(table[outcome].drop(7)))
    assert stats.kstest(model.residuals("quantile"), "norm").statistic < 0.08

    with pytest.raises(FitError, match=r"not seen the school 'other'.* new_levels=True"):
        model.predict(strangers := few.assign(school="other"))
    assert model.predict(strangers, new_levels=True).equals(model.predict(few, random=False))
    with pytest.raises(FitError, match=r"not seen the h 'lwo'\. Did you mean 'low'"):
        model.predict(few.assign(h="lwo"))


def test_a_later_change_to_the_table_does_not_reach_the_fit():
    model = workflows.fit(table := UNBALANCED.copy(), "y ~ f + x + (1 | subject)")
    before = model.means("f")
    table["x"] += 5
    table.loc[:, "f"] = "new"
    assert model.means("f").equals(before)


def test_random_intercepts_are_shrunken_means():
    model = workflows.fit(BALANCED, "y ~ 1 + (1 | subject)")
    between, within = model.variance_components()["sd"] ** 2
    precision = 12 / within + 1 / between
    means = BALANCED.groupby("subject")["y"].mean() - BALANCED["y"].mean()
    effects = model.random_effects().set_index("level")
    assert dict(effects["estimate"]) == pytest.approx(dict(means * 12 / within / precision))
    assert list(effects["sd"]) == pytest.approx([precision**-0.5] * 16)


def test_models_are_compared_by_ml_on_the_rows_that_both_have():
    table = UNBALANCED.assign(x=UNBALANCED["x"].mask(UNBALANCED.index % 9 == 0))
    formulas = ["y ~ f + (1 | subject)", "y ~ f + x + (1 + f | subject)"]
    small, large = (workflows.fit(table, formula) for formula in formulas)
    tests = large.compare(small)
    one, other = (workflows.fit(table.dropna(), formula, ml=True).loglik for formula in formulas)
    assert list(tests["formula"]) == formulas
    assert list(tests["rows"]) == [len(table.dropna())] * 2
    assert tests["p"][1] == pytest.approx(stats.chi2.sf(2 * (other - one), 3))


@pytest.mark.parametrize(
    ("small", "large", "is_nested"),
    [
        ("f + (1 + a || subject)", "f + (1 + a | subject)", True),
        ("n + (1 | subject)", "factor(n) + (1 | subject)", True),
        ("f + (1 | subject) + (1 | subject:h)", "f + (0 + h | subject)", True),
        ("f + (1 | subject)", "g + x + (1 | subject)", False),
        ("f + (1 | item)", "f + x + (1 | subject)", False),
        ("f + (1 + f | subject)", "f * h + (1 + a || subject)", False),
    ],
)
def test_only_a_model_within_another_is_tested_against_it(small, large, is_nested):
    table = UNBALANCED.assign(n=UNBALANCED.index % 3)
    tests = workflows.fit(table, f"y ~ {small}").compare(workflows.fit(table, f"y ~ {large}"))
    assert np.isfinite(tests["p"][1]) == is_nested
    assert np.isfinite(tests["aic"]).all()


def test_what_cannot_be_asked_of_a_fit_is_named(tmp_path):
    model = workflows.fit(UNBALANCED, "ok ~ f + x + (1 | subject)")

    def against(table=UNBALANCED, outcome="ok", family="gaussian"):
        return model.compare(workflows.fit(table, f"{outcome} ~ f + (1 | subject)", family))

    for message, ask in {
        "different outcomes": lambda: against(outcome="y"),
        "different families": lambda: against(family="binomial"),
        "different tables": lambda: against(UNBALANCED[5:]),
        "takes other fits": lambda: model.compare("ok ~ f + (1 | subject)"),
        "'g' is not a column of the model's fixed part": lambda: model.means("g"),
        "names a column twice": lambda: model.means("f | f"),
        "x cannot be held at": lambda: model.means("f", at={"x": "long"}),
        "not seen the f 'odl'": lambda: model.means("x", at={"f": "odl"}),
        "Pairs need two means": lambda: model.pairs("x"),
        "too many to compare": lambda: model.pairs("x", at={"x": range(40)}),
        "no adjustment 'tuckey'": lambda: model.pairs("f", adjust="tuckey"),
        "between 0 and 1": lambda: model.means("f", level=95),
        "no columns named 'x'": lambda: model.predict(UNBALANCED.drop(columns="x")),
        "x needs numbers": lambda: model.predict(UNBALANCED.assign(x="long")),
        "Only an ordinal model": model.probabilities,
        "takes 2 to 100,000 samples": lambda: model.bootstrap(0),
        "name ends in .pdf": lambda: model.figure(tmp_path / "figure.docx"),
    }.items():
        with pytest.raises(CotrialError, match=message):
            ask()


@pytest.mark.slow
@pytest.mark.parametrize(("outcome", "family"), OUTCOMES)
def test_bootstrap_samples_vary_as_the_standard_errors_say(outcome, family):
    model = workflows.fit(latin_square(32, 16), f"{outcome} ~ a + (1 + a | subject)", family)
    refits, coefficients = model.bootstrap(200), model.coefficients()
    found = refits.intervals()[: len(coefficients)]
    assert list(found["term"]) == list(coefficients["term"])
    assert list(found["se"]) == pytest.approx(list(coefficients["se"]), rel=0.2)
    bias = refits.samples.mean() - refits.estimates
    assert (bias.abs() < 0.5 * refits.samples.std()).all()
    assert refits.estimates["sd(a | subject)"] == model.variance_components()["sd"][1]


@pytest.mark.slow
def test_a_bootstrap_depends_on_its_seed_and_not_on_the_cores(monkeypatch):
    model, reports = workflows.fit(BALANCED, "y ~ f + (1 | subject)"), []
    alone = model.bootstrap(12, seed=3, progress=lambda *report: reports.append(report)).samples
    assert (reports[0], reports[-1]) == (("Bootstrap", 0, 12), ("Bootstrap", 12, 12))
    assert not model.bootstrap(12, seed=4).samples.equals(alone)
    monkeypatch.setattr("cotrial.analysis.mixed.bootstrap._WORTH_SPREADING_S", 0)
    monkeypatch.setattr("cotrial.analysis.mixed.bootstrap._JOB_S", 0)
    pd.testing.assert_frame_equal(model.bootstrap(12, seed=3).samples, alone, rtol=1e-9)


@pytest.mark.slow
def test_the_bootstrapped_test_of_a_balanced_effect_is_the_f_test():
    table = latin_square(8, 4, seed=3, slope_sd=0, item_sd=0)
    large, small = (workflows.fit(table, f"y ~ {each} + (1 | subject)") for each in "a1")
    exact = large.anova()["p"][0]
    found = large.compare(small, bootstrap=400)["p_bootstrap"][1]
    assert 0.05 < exact < 0.95
    assert found == pytest.approx(exact, abs=3 * np.sqrt(exact * (1 - exact) / 400))


def test_a_rating_that_a_sample_lacks_costs_only_its_own_thresholds():
    table = BALANCED.assign(rating=BALANCED["rating"].mask(BALANCED.index == 0, 8))
    refits = workflows.fit(table, "rating ~ a + (1 | subject)", "ordinal").bootstrap(20)
    assert refits.failures == 0
    assert 0 < refits.samples["7|8"].isna().sum() < 20
    assert refits.samples["a"].notna().all()


def test_a_fit_reports_its_progress():
    reports = []
    formula = "ok ~ f + (1 + f | subject)"
    workflows.fit(UNBALANCED, formula, "binomial", progress=lambda *each: reports.append(each))
    done = [each[1] for each in reports]
    assert done == sorted(done)
    assert (reports[0], reports[-1]) == (("Fitting", 0, 100), ("Fitting", 100, 100))
    assert len(set(done)) > 5


@pytest.mark.parametrize(
    ("formula", "family", "points"),
    [
        ("log(rt) ~ f * h + (1 + f | subject) + (1 | item)", "gaussian", [2, 2, 2]),
        ("ok ~ y + (1 | subject)", "binomial", [5]),
        ("rating ~ 1 + (1 | subject)", "ordinal", [1]),
    ],
)
def test_the_figure_shows_the_means(formula, family, points):
    model = workflows.fit(BALANCED, formula, family)
    lines = model.figure().axes[0].lines
    assert [len(line.get_ydata()) for line in lines] == points
    if family == "gaussian":
        shown = np.concatenate([line.get_ydata() for line in lines])
        assert shown == pytest.approx(model.means("f * h")["response"])
