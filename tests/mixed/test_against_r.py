"""cotrial beside R itself. benchmarks/agreement.py makes the first comparison on 110 models."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers.designs import published_cases, seeded_case
from helpers.reference import agreement, fits_in_r, ordinal_data

from cotrial import workflows

pytestmark = pytest.mark.slow

SEEDS = (0, 1, 3, 5, 6, 8, 14, 17, 20, 23, 44, 46, 48, 49, 51, 53, 74, 77, 79, 87)
PUBLISHED = ("wagers", "wagers-simple", "sap", "masson-accuracy", "yang", "soup", "wine")
TABLE = seeded_case(2).table.assign(
    n=lambda table: table.index % 4 * 2, rt=lambda t: 600 + 50 * t["y"]
)
NEW = TABLE[:40:5].assign(x=lambda table: table["x"] + 1, subject=["s0", "s1", "s2", "nobody"] * 2)

FORMS = [
    "-1000/rt ~ f",
    "log(rt - 100, base = 10) ~ I(x * w) + I(1/w) + I(-x^2) + I((x + 1)/2e-1)",
    "rt/1e5 ~ exp(x) + abs(x) + log(w + 1) + log(w, 2) + I(w^-0.5)",
    "rt ~ poly(x, 3) + f:poly(w, 2)",
    "rt ~ poly(x, 1) + poly(w, degree = 2, raw = TRUE)",
    "rt ~ scale(x, scale = FALSE) + scale(w, center = F) + scale(n, center = -1, scale = 2)",
    "scale(rt) ~ I(x - mean(x)) + I(w/sd(w))",
    'rt ~ I(x > 0) * I(h == "low") + as.numeric(f != "new")',
    "rt ~ C(h, contr.sum) * f",
    "rt ~ C(h, contr.helmert) + C(factor(n), contr.poly) + C(f, sum)",
    'rt ~ C(h, "contr.sdif") + ordered(n)',
    'rt ~ relevel(h, ref = "mid") * relevel(factor(n), "4") + relevel(f, 2)',
    'rt ~ factor(h, levels = c("mid", "high", "low")) + factor(n, levels = 0:6)',
]


def in_r(rscript, folder, code):
    """The list that the code gives, with the tables as `d` and `new`."""
    TABLE.to_csv(folder / "d.csv", index=False)
    NEW.to_csv(folder / "new.csv", index=False)
    (folder / "code.R").write_text(f"""
        suppressMessages({{library(lmerTest); library(emmeans); library(MASS)}})
        emm_options(lmer.df = "satterthwaite")
        d <- read.csv("d.csv", stringsAsFactors = TRUE)
        new <- read.csv("new.csv", stringsAsFactors = TRUE)
        found <- suppressWarnings(suppressMessages({{ {code} }}))
        cat(jsonlite::toJSON(found, digits = I(10), dataframe = "columns"))
    """)
    return json.loads(subprocess.check_output([rscript, "code.R"], cwd=folder))


def assert_all_agree(cases, folder):
    fits = [agreement(*both) for both in zip(cases, fits_in_r(cases, folder), strict=True)]
    assert {fit.name: fit.problems for fit in fits if fit.problems} == {}
    return fits


def test_seeded_designs_of_every_family_and_coding(rscript, tmp_path):
    fits = assert_all_agree([seeded_case(seed) for seed in SEEDS], tmp_path)
    assert 8 <= sum(fit.is_regular for fit in fits) <= len(fits) - 5


def test_real_experiments(rscript, shared, tmp_path):
    cases = [case for case in published_cases(shared, ordinal_data) if case.name in PUBLISHED]
    fits = assert_all_agree(cases, tmp_path)
    assert [fit.name for fit in fits if not fit.is_regular] == ["wagers"]


def test_formulas_mean_what_they_mean_in_r(rscript, tmp_path):
    formulas = [f"{form} + (1 | subject)" for form in FORMS]
    code = f"""lapply(c({json.dumps(formulas)[1:-1]}), function(formula) {{
        model <- lmer(as.formula(formula), d)
        list(names = names(fixef(model)), beta = unname(fixef(model)),
             predicted = unname(predict(model, new, allow.new.levels = TRUE)))
    }})"""
    for formula, theirs in zip(formulas, in_r(rscript, tmp_path, code), strict=True):
        model = workflows.fit(TABLE, formula)
        assert list(model.coefficients()["term"]) == theirs["names"]
        assert list(model.coefficients()["estimate"]) == pytest.approx(theirs["beta"], rel=1e-4)
        if (
            "mean(" not in formula
        ):  # R takes the new table's own mean, and cotrial the fitted one's.
            predicted = model.predict(NEW, new_levels=True)
            assert list(predicted) == pytest.approx(theirs["predicted"], rel=1e-5), formula


@pytest.mark.parametrize(("outcome", "family"), [("log(rt)", "gaussian"), ("ok", "binomial")])
def test_what_follows_a_fit(rscript, tmp_path, outcome, family):
    large = f"{outcome} ~ f * h + scale(x) + (1 + f | subject) + (1 | item)"
    small = f"{outcome} ~ f + h + scale(x) + (1 | subject) + (1 | item)"
    fitter = {
        "gaussian": 'lmer(%s, d, control = lmerControl("bobyqa"))',
        "binomial": 'glmer(%s, d, binomial, glmerControl("bobyqa", tolPwrss = 1e-12))',
    }[family]
    code = f"""
        large <- {fitter % large}
        small <- {fitter % small}
        means <- emmeans(large, ~ h | f, at = list(x = 1.5))
        tested <- function(adjust) summary(pairs(means, adjust = adjust), infer = TRUE)
        list(
          effects = as.data.frame(ranef(large, condVar = TRUE)),
          tests = as.data.frame(anova(small, large)),
          typical = unname(predict(large, new, re.form = NA)),
          response = summary(means, type = "response"),
          pairs = sapply(c("tukey", "holm", "bonferroni", "none"), tested, simplify = FALSE)
        )"""
    theirs, model = in_r(rscript, tmp_path, code), workflows.fit(TABLE, large, family)

    def assert_close(ours, expected):
        expected = np.array(expected, dtype=float)
        assert np.asarray(ours) == pytest.approx(expected, rel=2e-3, abs=2e-4, nan_ok=True)

    effects = model.random_effects().set_index(["group", "term", "level"])
    expected = pd.DataFrame(theirs["effects"]).set_index(["grpvar", "term", "grp"])
    assert_close(effects.loc[expected.index, ["estimate", "sd"]], expected[["condval", "condsd"]])
    tests = model.compare(workflows.fit(TABLE, small, family))
    names = {"parameters": "npar", "aic": "AIC", "bic": "BIC", "loglik": "logLik"}
    for ours, name in names.items():
        assert list(tests[ours]) == pytest.approx(theirs["tests"][name], abs=1e-3)
    for ours, name in {"chi2": "Chisq", "df": "Df", "p": "Pr(>Chisq)"}.items():
        assert_close(tests[ours][1], theirs["tests"][name][1])
    assert_close(model.predict(NEW, random=False), theirs["typical"])

    means, (_, _, middle, _, _, low, high) = (
        model.means("h | f", at={"x": 1.5}),
        theirs["response"].values(),
    )
    assert_close(means[["response", "response_low", "response_high"]].T, [middle, low, high])
    for adjust, columns in theirs["pairs"].items():
        contrast, f, estimate, se, _, low, high, _, p = columns.values()
        pairs = model.pairs("h | f", at={"x": 1.5}, adjust=adjust)
        assert [list(pairs["contrast"]), list(pairs["f"])] == [contrast, f]
        assert_close(pairs[["estimate", "se", "low", "high", "p"]].T, [estimate, se, low, high, p])


def test_expected_ratings_and_their_probabilities(rscript, tmp_path):
    code = """
        d$rating <- factor(d$rating)
        large <- ordinal::clmm(rating ~ f + h + (1 | subject), data = d)
        small <- ordinal::clmm(rating ~ h + (1 | subject), data = d)
        list(means = summary(emmeans(large, ~ f, mode = "mean.class")), fitted = fitted(large),
             chi2 = 2 * (large$logLik - small$logLik), effects = ordinal::ranef(large)$subject[, 1])
    """
    theirs = in_r(rscript, tmp_path, code)
    model = workflows.fit(TABLE, "rating ~ f + h + (1 | subject)", "ordinal")
    means = model.means("f")
    assert list(means["response"]) == pytest.approx(theirs["means"]["mean.class"], abs=1e-3)
    assert list(means["response_low"]) == pytest.approx(theirs["means"]["asymp.LCL"], abs=1e-3)
    observed = model.probabilities().to_numpy()[TABLE.index, TABLE["rating"] - 1]
    assert list(observed) == pytest.approx(theirs["fitted"], abs=1e-3)
    assert list(model.random_effects()["estimate"]) == pytest.approx(theirs["effects"], abs=1e-3)
    tests = model.compare(workflows.fit(TABLE, "rating ~ h + (1 | subject)", "ordinal"))
    assert [tests["chi2"][1]] == pytest.approx(theirs["chi2"], abs=1e-3)
