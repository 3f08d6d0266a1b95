"""Estimates recover effects that these tests plant, on real schedules."""

import numpy as np
import pandas as pd
import pytest
from helpers.studies import configure
from scipy import stats

from cotrial import workflows
from cotrial.analysis.mixed import Estimate
from cotrial.analysis.repetition.models.differences import model_priming
from cotrial.analysis.repetition.people.exclusions import apply_exclusions
from cotrial.analysis.repetition.people.regression import people_priming
from cotrial.analysis.repetition.priming import Priming
from cotrial.analysis.repetition.profiles import profile
from cotrial.analysis.study.series import split_series
from cotrial.errors import FitError
from cotrial.stimuli.paradigms.categorization import Categorization
from cotrial.stimuli.people_settings import Exclusions
from cotrial.stimuli.study import Study

RT, ACCURACY = Categorization.human_measures
MARGIN = Categorization.model_measure


def covers(estimate, truth):
    low, high = estimate.interval(0.999)
    return low < truth < high


def people(starter, count, rules=None):
    configure(starter, tasks=["categorization"])
    workflows.simulate(starter, count)
    [series] = split_series(workflows.responses(starter), Study(starter).outlines)
    return apply_exclusions(series, rules or Exclusions(min_accuracy=0))[0].rows


def model_rows(starter, layout, priming, noise=0.0):
    """Words differ greatly, and every trial gains from its position."""
    rows = pd.DataFrame(workflows.schedule(starter, "categorization", layout))
    rng = np.random.default_rng(0)
    ease = {item: rng.normal(0, 5) for item in rows["item"].unique()}
    repeat = (rows["role"] == "target") & (rows["exposure"] > 1)
    margin = rows["item"].map(ease) + np.log(rows["position"]) + priming(rows).where(repeat, 0)
    return rows.assign(margin=margin + rng.normal(0, noise, len(rows)))


def test_peoples_simulated_effects_are_recovered(starter):
    rows = people(starter, 24)
    times = people_priming(rows, RT, "raw")
    assert covers(times.mean, 648 - np.mean([590, 558, 539]))
    assert covers(times.lag_slope, -1.72)
    assert covers(times.exposure_slope, (590 - 539) / 2)
    assert covers(times.by_exposure[4], 648 - 539)
    assert profile(times).name == "hybrid"
    # The design is balanced, so the model's estimates are close to plain differences of means.
    right = rows.query("role == 'target' and correct == 1")
    plain = (
        right.query("exposure == 1")["rt_ms"].mean()
        - right.query("exposure > 1").groupby("lag")["rt_ms"].mean()
    )
    assert {lag: each.value for lag, each in times.by_lag.items()} == pytest.approx(
        dict(plain), abs=2
    )

    accuracy = people_priming(rows, ACCURACY, "raw")
    assert accuracy.fit.method == "Laplace"
    assert covers(accuracy.by_exposure[4], stats.logistic.ppf(0.971) - stats.logistic.ppf(0.923))


def test_a_warm_up_passes_for_raw_priming_and_not_for_adjusted(starter):
    configure(starter, simulation={"rt_ms": [600], "rt_lag_slope_ms": 0})
    rows = people(starter, 24)
    rows["rt_ms"] += 250 * np.exp(-rows["position"] / 8) + 150 * np.exp(
        -rows["list_position"] / 150
    )
    assert people_priming(rows, RT, "raw").mean.interval()[0] > 15
    adjusted = people_priming(rows, RT, "adjusted")
    assert covers(adjusted.mean, 0)
    assert covers(adjusted.lag_slope, 0)
    assert adjusted.mean.se < 4


@pytest.mark.parametrize("layout", ["blocked", "interleaved"])
def test_a_models_adjusted_priming_is_free_of_practice_and_of_word_differences(starter, layout):
    rows = model_rows(
        starter, layout, lambda r: 2 - 0.1 * r["lag"] + 0.3 * (r["exposure"] - 3), 0.2
    )
    adjusted = model_priming(rows, MARGIN, "adjusted")
    assert covers(adjusted.mean, 2 - 0.1 * 6.5)
    assert covers(adjusted.lag_slope, -0.1)
    assert covers(adjusted.exposure_slope, 0.3)
    assert all(
        covers(each, 2 - 0.1 * lag) and each.se < 0.02 for lag, each in adjusted.by_lag.items()
    )

    raw = model_priming(rows, MARGIN, "raw")
    assert raw.lag_slope.value > -0.07
    margins = rows.query("role == 'target'").pivot_table("margin", "item", "exposure")
    expected = stats.ttest_rel(margins[4], margins[1]).confidence_interval()
    assert raw.by_exposure[4].interval() == pytest.approx(expected)


def test_one_interleaved_list_is_enough_for_a_lag_slope(starter):
    rows = model_rows(starter, "interleaved", lambda r: 2 - 0.1 * r["lag"], 0.2).query("list == 1")
    slope = model_priming(rows, MARGIN, "adjusted").lag_slope
    assert covers(slope, -0.1)
    assert slope.se < 0.005


def test_too_little_data_is_said_and_not_estimated(starter):
    with pytest.raises(FitError, match="at least 3 participants"):
        people_priming(people(starter, 2), RT, "raw")
    rows = model_rows(starter, "blocked", lambda r: r["lag"], 0.2).query("episode <= 16")
    with pytest.raises(FitError, match="at least 3 cycles"):
        model_priming(rows, MARGIN, "adjusted")


def test_each_rule_removes_and_counts_what_it_says(study):
    workflows.simulate(study, 5)
    rows = workflows.responses(study).assign(correct=1.0, rt_ms=3000.0, completed=1.0)
    rows.loc[rows["agent"] == "simulated-0001", "correct"] = 0
    rows.loc[rows["agent"] == "simulated-0002", "completed"] = 0
    for task, slow in (("categorization", 3001), ("cloze", 600_000)):
        last = rows.query(f"task == '{task}' and role == 'target'").index[-6:]
        rows.loc[last[:3], "rt_ms"] = [199, slow, slow]
        for index, flag in zip(last[2:], ("interrupted", "unanswered", "pasted"), strict=False):
            rows.loc[index, flag] = 1
    rules = Exclusions(unfinished=True, flags=["pasted"], participants=["simulated-0003"])
    words, cloze = split_series(rows, Study(study).outlines)

    def counts(series, rules):
        kept, removed = apply_exclusions(series, rules)
        return kept.rows, {r["rule"]: (r["participants"], r["target_trials"]) for r in removed}

    kept, removed = counts(words, rules)
    each = {"Unanswered": (None, 1), "Interrupted": (None, 1), "Flagged pasted": (None, 1)}
    assert removed == each | {
        **dict.fromkeys(["Named in the study file", "Did not finish", "Under 80% right"], (1, 24)),
        **dict.fromkeys(["Under 200 ms", "Over 3,000 ms"], (None, 1)),
    }
    assert set(kept["agent"]) == {"simulated-0004", "simulated-0005"}
    assert (set(kept["rt_ms"]), (kept["role"] == "target").sum()) == ({3000}, 2 * 24 - 5)
    kept, removed = counts(cloze, rules)
    assert removed["Over 30 s (the time only)"] == (None, 1)
    assert (kept["rt_ms"].max(), kept["rt_ms"].isna().sum(), kept["agent"].nunique()) == (
        3000,
        1,
        3,
    )
    assert counts(words, None)[1].keys() == {"Unanswered", "Interrupted"}


@pytest.mark.parametrize(
    ("at_1", "at_11", "se", "expected"),
    [
        (10, 10, 0.3, ("facilitation", "stable", "automatic", False)),
        (10, 10, 3, ("facilitation", "undetermined", "undetermined", False)),
        (12, 8, 0.3, ("facilitation", "decays", "hybrid", False)),
        (10.5, 9.5, 0.1, ("facilitation", "decays", "hybrid", True)),
        (10, 0, 0.3, ("facilitation", "decays", "controlled", False)),
        (10, -10, 0.3, ("none", "decays", "controlled", False)),
        (10, 1, 1.5, ("facilitation", "decays", "undetermined", False)),
        (5, 10, 0.3, ("facilitation", "grows", "undetermined", False)),
        (-5, -10, 0.3, ("interference", "decays", "undetermined", False)),
    ],
)
def test_profiles_follow_the_stated_rules(at_1, at_11, se, expected):
    def estimate(value, se):
        return Estimate(value, se, np.inf)

    by_lag = {1: estimate(at_1, se), 11: estimate(at_11, se)}
    slope = estimate((at_11 - at_1) / 10, se * 2**0.5 / 10)
    priming = Priming(estimate((at_1 + at_11) / 2, se / 2**0.5), None, slope, {}, by_lag, None)
    found = profile(priming)
    assert (found.direction, found.lag_dependence, found.name, found.small) == expected
    assert profile(priming, able=False).name == "cannot do the task"
