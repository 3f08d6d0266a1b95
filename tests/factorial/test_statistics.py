"""Each statistic against a plain way of working it out."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from cotrial.analysis.factorial import maximal
from cotrial.analysis.factorial.by_item import by_item_regression
from cotrial.analysis.factorial.conditions import Conditions
from cotrial.analysis.factorial.item_effects import EACH_TEXT, ItemEffects
from cotrial.analysis.factorial.means import mean_with_interval
from cotrial.analysis.factorial.regression import in_milliseconds
from cotrial.analysis.mixed import Estimate
from cotrial.analysis.mixed.solution import Failure
from cotrial.errors import FitError
from cotrial.stimuli.paradigms.base import Measure

SCORE = Measure("score", "score", "Score", "nats")


def crossed(items, rng, **levels):
    rows = pd.DataFrame(product(range(items), *levels.values()), columns=["item", *levels])
    return rows.assign(score=rng.normal(size=len(rows)) + rng.normal(size=items)[rows["item"]])


def latin_square(people=16, items=16, seed=0):
    agent, item = np.divmod(np.arange(people * items), items)
    a, b = np.divmod((agent + item) % 4, 2)
    rows = pd.DataFrame({"agent": agent, "item": item, "a": a.astype(str), "b": b.astype(str)})
    return rows.assign(score=np.random.default_rng(seed).normal(size=len(rows)), text="")


SQUARE = Conditions({"a": ("0", "1"), "b": ("0", "1")})


def test_a_models_effects_are_paired_t_tests():
    rows = crossed(12, np.random.default_rng(1), a="xy", b="uv")
    found = by_item_regression(rows, Conditions({"a": "xy", "b": "uv"}), SCORE).estimates
    xu, xv, yu, yv = rows["score"].to_numpy().reshape(12, 4).T
    for term, own in {"a": (yu + yv - xu - xv) / 2, "a:b": yv - yu - xv + xu}.items():
        test = stats.ttest_1samp(own, 0)
        assert (found[term].value, found[term].p) == pytest.approx((own.mean(), test.pvalue))
        assert found[term].interval() == pytest.approx(tuple(test.confidence_interval()))


def test_a_factor_between_items_has_the_f_of_an_anova():
    rng = np.random.default_rng(2)
    rows = crossed(30, rng).assign(kind=[*"p" * 5, *"q" * 11, *"r" * 14])
    found = by_item_regression(rows, Conditions({"kind": "qpr"}), SCORE)
    test, groups = found.joint_test(["kind[p]", "kind[r]"], 1), rows.groupby("kind")["score"]
    assert (test.f, test.p) == pytest.approx(tuple(stats.f_oneway(*(own for _, own in groups))))
    assert found.estimates["kind[r]"].value == pytest.approx(
        groups.mean()["r"] - groups.mean()["q"]
    )


def test_a_null_factor_within_items_is_claimed_in_5_percent_however_its_levels_covary():
    rng, conditions, claims = np.random.default_rng(3), Conditions({"a": "wxyz"}), 0
    rows = crossed(7, rng, a="wxyz")
    for _ in range(300):
        rows["score"] = (rng.normal(size=(7, 4)) * [0.1, 0.1, 1, 5]).ravel()
        found = by_item_regression(rows, conditions, SCORE)
        claims += found.joint_test(["a[x]", "a[y]", "a[z]"], 3).p < 0.05
    assert stats.binomtest(claims, 300, 0.05).pvalue > 0.01


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(2, 3), st.booleans()), max_size=3), st.integers(0, 99))
def test_the_effects_give_back_every_conditions_mean(factors, seed):
    levels = {f"f{n}": tuple("xyz"[:count]) for n, (count, _) in enumerate(factors)}
    between = [f"f{n}" for n, (_, is_between) in enumerate(factors) if is_between]
    rows = crossed(3, np.random.default_rng(seed), **levels)
    rows["item"] = rows[["item", *between]].astype(str).agg("-".join, axis=1)
    conditions = Conditions(levels)
    found = by_item_regression(rows, conditions, SCORE).estimates
    for cell in conditions.cells:
        mean = rows["score"][(rows[list(cell)] == pd.Series(cell)).all(axis=1)].mean()
        parts = zip(conditions.terms, found.values(), strict=True)
        assert sum(term.code(cell) * each.value for term, each in parts) == pytest.approx(mean)


def test_items_that_lack_a_condition_are_left_out_and_counted():
    rows, conditions = crossed(6, np.random.default_rng(4), a="xy"), Conditions({"a": "xy"})
    found = by_item_regression(rows[:-1], conditions, SCORE)
    assert found.estimates == by_item_regression(rows[:-2], conditions, SCORE).estimates
    assert found.notes == ["1 item without a score in every condition was left out."]


@pytest.mark.parametrize(
    ("change", "of_people", "of_items"),
    [
        (lambda rows: rows, ["a", "b", "a:b"], ["a", "b", "a:b"]),
        (lambda rows: rows.assign(b=(rows["item"] % 2).astype(str)), ["a", "b", "a:b"], ["a"]),
        (lambda rows: rows.assign(b=(rows["agent"] % 2).astype(str)), ["a"], ["a", "b", "a:b"]),
        (lambda rows: rows[rows["item"] < 4], ["a", "b"], ["a", "b", "a:b"]),
    ],
    ids=["within", "between items", "between participants", "one trial in each condition"],
)
def test_the_maximal_model_has_the_slopes_that_the_design_allows(change, of_people, of_items):
    slopes = maximal.RandomEffects.maximal(change(latin_square()), SQUARE).slopes
    names = {group: [term.name for term in own] for group, own in slopes.items()}
    assert names == {"participant": of_people, "item": of_items}


def test_a_model_that_fails_loses_its_correlations_and_then_its_highest_slopes(monkeypatch):
    tried, fit = [], maximal.fit

    def failing_twice(formula, *arguments):
        tried.append(formula.partition(" + (")[2])
        model = fit(formula, *arguments)
        return replace(model, _solution=Failure(())) if len(tried) < 3 else model

    monkeypatch.setattr(maximal, "fit", failing_twice)
    found = maximal.maximal_regression(latin_square(), SQUARE, SCORE)
    assert tried == [
        "1 + x1 + x2 + x3 | participant) + (1 + x1 + x2 + x3 | item)",
        "1 + x1 + x2 + x3 || participant) + (1 + x1 + x2 + x3 || item)",
        "1 + x1 + x2 || participant) + (1 + x1 + x2 || item)",
    ]
    assert found.formula == "score ~ a * b + (1 + a + b || participant) + (1 + a + b || item)"
    assert found.lacks_slopes
    assert "the participants' slopes of a:b and the items' slopes of a:b" in found.dropped


def test_an_empty_condition_is_named_and_nothing_is_estimated():
    rows = latin_square().query("a == '0' or b == '0'")
    with pytest.raises(FitError, match="no trials with a = 1 and b = 1"):
        maximal.maximal_regression(rows, SQUARE, SCORE)


def test_an_effect_in_milliseconds_is_the_gap_between_geometric_means():
    row = in_milliseconds(Estimate(np.log(660 / 600), 0.02, 20), np.sqrt(660 * 600))
    assert row["estimate"] == pytest.approx(60)
    assert row["p"] == Estimate(np.log(1.1), 0.02, 20).p


def test_a_means_interval_covers_when_people_and_items_both_differ():
    rng, rows, covered = np.random.default_rng(5), latin_square(20, 12), 0
    for _ in range(400):
        values = rng.normal(size=20)[rows["agent"]] + rng.normal(size=12)[rows["item"]]
        mean = mean_with_interval(
            values + rng.normal(size=240), [rows["agent"], rows["item"]], False
        )
        covered += mean.low < 0 < mean.high
    assert 0.92 < covered / 400 < 0.985


def test_a_perfect_share_still_has_an_interval():
    mean = mean_with_interval(np.ones(20), [pd.Series(range(20))], binary=True)
    assert (mean.low, mean.high) == pytest.approx((0.82, 1), abs=0.01)


@pytest.mark.parametrize("term", [EACH_TEXT, "a"])
def test_a_model_that_knows_the_true_items_reaches_the_ceiling(term):
    rng, rows = np.random.default_rng(6), latin_square(24, 600)
    truth = rng.normal(size=(600, 4))[rows["item"], SQUARE.cell_of(rows)]
    generosity = 0.5 * rng.normal(size=24)[rows["agent"]]
    items = ItemEffects.of(
        rows.assign(score=truth + generosity + 2.5 * rows["score"]), SQUARE, SCORE
    )
    found = items.agreement(term, items.of_model(rows.assign(score=truth), SCORE)[term])
    assert 0.6 < found.r < 0.8
    assert found.ceiling == pytest.approx(found.r, abs=0.04)


def test_a_text_that_was_edited_is_not_matched_with_the_models():
    rows = latin_square()
    edited = rows.assign(text=rows["text"].mask(rows["item"] == 3, "Another text."))
    predicted = ItemEffects.of(rows, SQUARE, SCORE).of_model(edited, SCORE)["a"]
    assert np.flatnonzero(np.isnan(predicted)).tolist() == [3]
