"""A report's sentences claim only what its numbers show."""

import gc

import numpy as np
import pandas as pd
import pytest
from helpers.model_types import ALIKE, APART, Comparison, one_sided
from helpers.planted import plant_run
from helpers.reports import page_text
from helpers.studies import configure, short_study
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cotrial import workflows
from cotrial.analysis.mixed import Estimate
from cotrial.analysis.repetition.models.cohorts import corrected_over_models
from cotrial.analysis.repetition.priming import Priming
from cotrial.analysis.repetition.profiles import profile
from cotrial.analysis.repetition.resemblance import Result, resemblance, type_difference
from cotrial.analysis.repetition.writing.summary import sentences
from cotrial.responses import Tables
from cotrial.stimuli.paradigms.categorization import Categorization
from cotrial.stimuli.settings import Settings

LAGS = np.array([1, 3, 7, 15])
CENTRED = LAGS - LAGS.mean()
STABLE, DECAYING = np.full(4, 4.0), 4 - 0.3 * CENTRED


@pytest.fixture(autouse=True)
def _no_collection(monkeypatch):
    """statsmodels collects garbage in each call of Holm's correction, which is slow."""
    monkeypatch.setattr(gc, "collect", lambda: 0)


def priming_at(values, se):
    """Independent estimates at each lag, with the mean and the slope that follow from them."""
    errors, weights = np.broadcast_to(se, 4), CENTRED / (CENTRED @ CENTRED)

    def summed(own):
        return Estimate(float(own @ values), float(np.linalg.norm(own * errors)), np.inf)

    by_lag = dict(zip(map(int, LAGS), map(summed, np.eye(4)), strict=True))
    return Priming(summed(np.full(4, 0.25)), None, summed(weights), {}, by_lag)


def result(kind, values, se=0.05, name=None, **changes):
    priming = priming_at(np.array(values, float), se)
    found, people = profile(priming), kind == "human"
    row = {"agent": "People" if people else name or f"the-{kind}", "agent_kind": kind}
    row |= {"task": "categorization", "layout": "interleaved", "schedule": "s", "problem": ""}
    row |= {"history": "" if people else "correct", "wording": "" if people else "default"}
    row |= {"measure": "rt_ms" if people else "margin", "unit": "ms" if people else "nats"}
    row |= {"direction": found.direction, "lag_dependence": found.lag_dependence}
    row |= {"profile": found.name, "facilitation_at_every_lag": found.every_lag}
    row |= {"small_lag_effect": found.small, "extrapolated": 0, "keys_unknown": 0}
    row |= {"estimand": "adjusted", "episodes": 40, "scheduled_episodes": 40}
    by_lag = [{"lag": lag} | each.columns() for lag, each in priming.by_lag.items()]
    return Result(row | priming.columns() | changes, by_lag)


def three(kind, values, se=0.05):
    return [result(kind, np.add(values, 0.01 * n), se, f"{kind}{n}") for n in range(3)]


def verdicts(people, models, column="resemble"):
    return {row["respect"]: row[column] for row in resemblance([people], [models])}


def said(people, models=(), **further):
    tables = Tables(
        data=[people.row | {"participants": 24, "repeats_at_positions_of_firsts": 0.9}],
        profiles=[people.row, people.row | {"estimand": "raw"}],
        resemblance=resemblance([people], [models]),
        **further,
    )
    headline = [each.row for each in (people, *models)]
    return " ".join(sentences(Categorization(Settings()).outline(), tables, headline))


def test_a_real_resemblance_is_found():
    people, models = result("human", DECAYING), three("base", STABLE) + three("instruct", DECAYING)
    assert verdicts(people, models) == {
        "direction": "both",
        "lag dependence": "instruct",
        "facilitation at every lag": "both",
        "profile": "instruct",
    }
    assert "profile, people resemble instruct models, and differ from base" in said(people, models)


def test_the_papers_pattern_is_like_each_type_in_one_respect_and_neither_in_profile():
    models = three("base", STABLE) + three("instruct", [3, 2.3, 1, -1])
    found = verdicts(result("human", DECAYING), models)
    assert list(found.values()) == ["both", "instruct", "base", "neither"]


def test_one_wide_interval_does_not_set_a_type_apart():
    base = three("base", [2, 2, 1.5, 0.74], [0.3, 0.3, 0.3, 0.45])
    instruct = three("instruct", [2, 2, 1.5, 0.92], [0.3, 0.3, 0.3, 0.35])
    rows = resemblance([result("human", DECAYING)], [base + instruct])
    [row] = [row for row in rows if row["respect"] == "facilitation at every lag"]
    assert (row["instruct_alike"], row["base_alike"], row["base_unlike"]) == (3, 0, 0)
    assert not one_sided(rows, "resemble")
    assert not one_sided(rows, "these_models")


def test_two_null_results_are_no_agreement():
    people = result("human", STABLE, [0.5, 0.5, 0.5, 4])
    models = three("base", STABLE, [0.5, 0.5, 0.5, 4]) + three("instruct", STABLE)
    assert verdicts(people, models)["facilitation at every lag"] == "cannot tell"


def test_people_resemble_no_type_where_only_one_ran():
    people, models = result("human", STABLE), three("base", STABLE)
    assert set(verdicts(people, models).values()) == {"cannot tell"}
    assert "runs to compare (interleaved) have no instruct model." in said(people, models)
    assert "resemble" not in said(people, models)


def test_one_pair_is_named_and_does_not_stand_for_its_types():
    people, models = (
        result("human", DECAYING),
        [result("base", STABLE), result("instruct", DECAYING)],
    )
    assert set(verdicts(people, models).values()) == {"cannot tell"}
    assert "agree with the-instruct, and differ from the-base" in said(people, models)
    assert "resemble" not in said(people, models)


def test_types_on_either_side_of_a_threshold_must_also_differ():
    base, instruct = (
        three("base", 4 - 0.03 * CENTRED, 0.25),
        three("instruct", 4 - 0.05 * CENTRED, 0.25),
    )
    [_, row, *_] = resemblance([result("human", DECAYING)], [base + instruct])
    assert (row["base_unlike"], row["instruct_alike"], row["resemble"]) == (3, 3, "cannot tell")


def test_models_that_skipped_the_longest_lag_say_nothing_of_it():
    models = three("base", STABLE) + three("instruct", DECAYING)
    short = [Result(each.row, each.by_lag[:3]) for each in models]
    assert (
        list(verdicts(result("human", DECAYING), short).values()) == ["both"] + ["cannot tell"] * 3
    )


@pytest.mark.parametrize("doubt", [{"keys_unknown": 1}, {"extrapolated": 1}])
def test_a_decay_that_may_be_an_artefact_resembles_nothing(doubt):
    models = three("base", STABLE) + three("instruct", DECAYING)
    assert verdicts(result("human", DECAYING, **doubt), models)["lag dependence"] == "cannot tell"


@pytest.mark.parametrize(("count", "spread"), [(1, 0), (3, 0), (3, 0.15), (7, 0.15)])
def test_types_that_do_not_differ_are_told_apart_in_under_5_percent_of_studies(count, spread):
    rng, people, named = np.random.default_rng(count), result("human", DECAYING), 0
    for _ in range(200):
        models = [
            result(kind, 3 + rng.normal(-0.035, spread) * CENTRED + rng.normal(0, 0.2, 4), 0.2)
            for kind in ("base", "instruct")
            for _ in range(count)
        ]
        named += bool(one_sided(resemblance([people], [models]), "these_models"))
    assert named <= 10


@pytest.mark.slow
def test_whole_studies_show_a_resemblance_only_where_there_is_one(tmp_path):
    comparison = Comparison(tmp_path / "study")

    def found(models, studies):
        return [one_sided(comparison.resemblance(models, n), "resemble") for n in range(studies)]

    assert not any(found(ALIKE["3 + 3 varied models"], 8))
    apart = found(APART["3 + 3 models that differ"], 3)
    assert [each["lag dependence"] for each in apart] == ["instruct"] * 3


@given(st.integers(0, 999))
def test_the_test_of_types_is_welchs_where_words_add_no_error(seed):
    base, instruct = np.random.default_rng(seed).normal([[0], [1]], [[1], [3]], (2, 4))
    found = type_difference(*([Estimate(x, 0, 9) for x in own] for own in (base, instruct)))
    welch = stats.ttest_ind(instruct, base, equal_var=False)
    assert (found.p, found.df) == pytest.approx((welch.pvalue, welch.df))


def test_a_slope_through_no_priming_is_no_decay_and_no_profile():
    people = result("human", [2.2, 0.5, -1, -1.7], 1)
    assert people.row["slope_p"] < 0.05
    assert (people.row["lag_dependence"], people.row["profile"]) == ("undetermined", "undetermined")
    assert "leave it open whether there is priming" in said(people)
    assert "decays" not in said(people)


def test_null_data_almost_never_get_a_profile():
    draws = np.random.default_rng(0).normal(size=(3000, 4))
    assert sum(profile(priming_at(own, 1)).name != "undetermined" for own in draws) <= 15


def test_priming_that_cancels_in_the_mean_is_still_described():
    text = said(result("human", [2, 1, -0.5, -2.5]))
    assert "facilitation at the shortest lag and interference at the longest" in text
    assert "controlled" in text


def test_a_dip_at_the_middle_lags_is_not_stable():
    found = profile(priming_at(np.array([6, 3, 1, 5.4]), 0.2))
    assert (found.lag_dependence, found.every_lag) == ("undetermined", 1)


def test_the_best_of_many_yoked_runs_is_not_a_finding_by_itself():
    labels = {"task": "categorization", "participants_are": "People", "problem": ""}
    rows = [
        labels | {"agent": f"m{n}"} | Estimate(z, 1, np.inf).columns(prefix="gain_")
        for n, z in enumerate([2.1, 0.3, -0.5, 1])
    ]
    assert "None of 4 yoked runs was shown" in said(result("human", STABLE), yoked=rows)
    assert "m0 improved the prediction" in said(result("human", STABLE), yoked=rows[:1])


def test_one_model_in_two_precisions_counts_once_in_the_correction():
    runs = [("a", 0.02, 9), ("a", 0.021, 5), ("b", 0.5, 9), ("c", 0.9, 9)]
    rows = [{"model": m, "agent_kind": "base", "p": p, "rows": n} for m, p, n in runs]
    first, twin, *others = corrected_over_models(rows)
    assert [first, *others] == pytest.approx(stats.false_discovery_control([0.02, 0.5, 0.9]))
    assert twin == pytest.approx(3 * 0.021)


def test_one_lag_and_one_repeat_give_a_model_its_paired_t_test(study):
    configure(study, tasks=["categorization"], categorization={"lags": [1], "exposures": 2})
    plant_run(study, "m", "base", lambda row: 2)
    rows = workflows.responses(study).query("role == 'target'")
    margins = rows.pivot_table("margin", "item", "exposure")
    raw, adjusted = workflows.tables(study)["profiles"].to_dict("records")
    expected = stats.ttest_rel(margins[2], margins[1]).confidence_interval()
    assert (raw["low"], raw["high"]) == pytest.approx(expected)
    assert adjusted["low"] < 2 < adjusted["high"]


@pytest.mark.slow
def test_counts_and_captions_are_of_what_is_shown(tmp_path):
    study = short_study(tmp_path, words=16, cloze_targets=8)
    workflows.simulate(study, 8)
    for kind in ("base", "instruct"):
        plant_run(study, kind, kind, lambda row: 2, limit=24)
    text = page_text(workflows.report(study))
    assert "It took 24 of 32 episodes (blocked)" in text
    assert "Cohen's d" not in text
    assert "no priming" not in text
    trials = workflows.responses(study).query("task == 'cloze' and exposure == 1")
    table = pd.read_csv(study / "report" / "accuracy.csv").query("task == 'cloze'").iloc[0]
    produced = trials.query("correct == 1")["rt_ms"]
    assert len(produced) < len(trials) == table["trials"]
    assert list(table[["timed_trials", "rt_ms"]]) == pytest.approx([len(produced), produced.mean()])


@pytest.mark.slow
def test_a_study_of_controls_alone_does_not_say_that_it_has_no_trials(tmp_path):
    study = short_study(tmp_path, words=16)
    configure(study, tasks=["categorization"])
    plant_run(study, "m", "base", lambda row: 2, history="placeholder")
    assert "only runs without responses" in page_text(workflows.report(study))
