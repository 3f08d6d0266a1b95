"""What came just before a trial does not pass for priming, and allowing for it hides none."""

import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers.population import ALL_HABITS, NO_PRIMING, Habits, Laboratory, Planted, laboratory_in
from helpers.released import COMMITS, released
from helpers.studies import configure, short_study
from helpers.visitors import Visitor, application
from hypothesis import given, settings
from hypothesis import strategies as st

from cotrial import workflows
from cotrial.analysis.estimates import estimated, with_wrong_answers
from cotrial.analysis.people.exclusions import apply_exclusions
from cotrial.analysis.people.preceding import KEYS_BACK, with_preceding
from cotrial.analysis.series import split_series
from cotrial.stimuli.study import Study

LAG_0 = {"tasks": ["categorization"], "categorization": {"lags": [0, 2, 8]}}
PRIMED = Planted((58, 90, 109), 0, surer=0.7)


@pytest.fixture(scope="module")
def laboratory(tmp_path_factory):
    return laboratory_in(tmp_path_factory.mktemp("lag-0"), "lag 0")


def only_series(folder):
    [series] = split_series(workflows.responses(folder), (study := Study(folder)).outlines)
    return apply_exclusions(series, study.settings.exclusions)[0]


def times(series, estimand="adjusted"):
    return estimated(series, series.measures[0], estimand)


def imported(folder, rows, columns):
    """As a task of its own, whose words and categories the study does not know."""
    rows = rows.assign(participant=rows["agent"], word="x" + rows["item"])
    rows[["participant", "episode", "word", "rt_ms", *columns]].to_csv(
        folder / "lab.csv", index=False
    )
    workflows.import_responses(folder, folder / "lab.csv", task="lab")
    return only_series(folder)


def assert_only_keys_are_found(series, saved_ms, within_ms):
    """There is no priming, and repeating the last key saves time."""
    at_lag_0 = times(series, "raw")["priming_by_lag"][0]
    assert (at_lag_0["lag"], at_lag_0["low"] > 0.2 * saved_ms) == (0, True)
    tables = times(series)
    assert [row["estimate"] for row in tables["priming_by_lag"]] == pytest.approx(
        [0] * len(tables["priming_by_lag"]), abs=within_ms
    )
    assert tables["preceding_trials"][0]["estimate"] == pytest.approx(-saved_ms, abs=within_ms)
    assert "keys" in tables["fits"][0]["adjusted_for"].split()
    return tables


def test_a_repeated_key_is_not_priming_in_simulated_participants(starter):
    habits = {"same_key_ms": [40], "after_error_ms": 90}
    configure(starter, **LAG_0, simulation={"rt_ms": [600], "rt_lag_slope_ms": 0, **habits})
    workflows.simulate(starter, 36)
    tables = assert_only_keys_are_found(only_series(starter), 40, within_ms=8)
    [after_error] = [row for row in tables["preceding_trials"] if "error" in row["effect"]]
    assert after_error["estimate"] == pytest.approx(90, abs=12)
    assert tables["profiles"][0]["slope_p"] > 0.05
    assert tables["fits"][0]["adjusted_for"] == "position keys patterns error break exposure"


def test_a_repeated_key_is_not_priming_in_served_participants(tmp_path):
    study = short_study(tmp_path, words=40)
    configure(study, tasks=["categorization"], categorization={"lags": [0, 2]})
    rng = np.random.default_rng(0)
    answers = {item.name: item.answer for item in Study(study).task("categorization").items}
    with application(study) as app:
        for _ in range(6):
            visitor, last = Visitor(app).start(), None
            keys = visitor.session["tasks"]["categorization"]["keys"]
            for trial in visitor.session["trials"]:
                right = rng.random() < 0.93
                [key] = [key for key, kind in keys if (kind == answers[trial["text"]]) == right]
                rt_ms = rng.normal(600, 10) - 40 * (key == last)
                visitor.send(trial["sequence"], response=key, rt_ms=rt_ms)
                last = key
    assert_only_keys_are_found(only_series(study), 40, within_ms=4)


@pytest.mark.parametrize("errors_keep_their_key", [True, False])
def test_keys_follow_from_an_imported_files_responses_and_marks(
    laboratory, starter, errors_keep_their_key
):
    rows = laboratory.collect(NO_PRIMING, 18, 0, Habits(same_key_ms=(60,)))
    left_hand = (rows["response"] == "living") == (pd.factorize(rows["agent"])[0] % 2 == 0)
    keys = pd.Series(np.where(left_hand, "f", "j"))
    rows["response"] = keys.where((rows["correct"] == 1) | errors_keep_their_key)
    series = imported(starter, rows, ["response", "correct"])
    assert_only_keys_are_found(series, 60, within_ms=12)


def test_ratings_are_keys_and_a_quick_favourite_is_no_sequence_effect(laboratory, starter):
    """People mostly rate a word as before. They are slow when they do not, and quick to say 1."""
    rows, rng = laboratory.collect(NO_PRIMING, 18, 0), np.random.default_rng(0)
    pair = rows.groupby(["agent", "item"]).ngroup().to_numpy()
    usual, other = rng.choice([1, 2, 3, 4], (2, len(rows)), p=[0.55, 0.15, 0.15, 0.15])
    unsure = rng.random(len(rows)) < 0.3
    rows["response"] = np.where(unsure, other, usual[pair])
    same = rows["response"] == rows.groupby(["agent", "episode"])["response"].shift()
    rows["rt_ms"] = rng.normal(900, 30, len(rows)) + 100 * unsure - 80 * same
    rows["rt_ms"] -= 120 * (rows["response"] == 1)
    assert_only_keys_are_found(imported(starter, rows, ["response"]), 80, within_ms=8)


@pytest.mark.parametrize("columns", [["correct"], ["response"]], ids=["no responses", "naming"])
def test_a_fit_without_keys_says_so(laboratory, starter, columns):
    rows = laboratory.collect(PRIMED, 6, 0)
    tables = times(imported(starter, rows.assign(response=rows["item"]), columns))
    assert "keys" not in tables["profiles"][0]["adjusted_for"].split()
    assert all(row["low"] > 40 for row in tables["priming_by_lag"])


def test_a_design_in_which_only_repeats_share_a_key_gets_no_adjusted_estimate(starter):
    rng, trials = np.random.default_rng(0), []
    for person in range(6):
        for number, word in enumerate(rng.permutation(60)):
            shown = {"agent": person, "episode": 1, "item": str(word), "response": "fj"[number % 2]}
            trials += [shown | {"rt_ms": rng.normal(mean, 50)} for mean in (600, 560)]
    series = imported(starter, pd.DataFrame(trials), ["response"])
    assert times(series, "raw")["profiles"][0]["direction"] == "facilitation"
    assert "No model can tell them apart" in times(series)["profiles"][0]["problem"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("planted", "habits"),
    [
        (NO_PRIMING, Habits(same_key_ms=(60, 40, 20, 10, 10, 10), surprise_ms=80)),
        (NO_PRIMING, Habits(same_key_ms=(60, 40, 20), own_words=0.12)),
        (NO_PRIMING, Habits(restart_ms=800)),
        (NO_PRIMING, Habits(pauses=0.03)),
        (PRIMED, Habits(after_error_ms=300)),
        (PRIMED, Habits(pace=0.2)),
        (PRIMED, Habits(wandering=0.15)),
    ],
    ids=["sequences", "hard words", "restart", "pauses", "after errors", "pace", "wandering"],
)
def test_a_habit_moves_no_estimate(laboratory, planted, habits):
    """The same people, with the habit and without it. Hard words would move an estimate that
    conditioned on their own earlier answers, and wandering one that did on the last time."""
    without, with_it = (
        laboratory.estimate(laboratory.collect(planted, 96, 1, each))[1]
        for each in (Habits(), habits)
    )
    for name, row in with_it.items():
        change = abs(row["estimate"] - without[name]["estimate"])
        assert change < {"lag slope": 0.35, "exposure slope": 1.3}.get(name, 3), name


def test_priming_that_slow_errors_hide_shows_with_the_wrong_answers(laboratory):
    def mean_priming(habits):
        rows = laboratory.collect(PRIMED, 18, 0, habits)
        [series] = split_series(rows, laboratory.study.outlines)
        series = apply_exclusions(series, None)[0]
        [every] = with_wrong_answers(series)["with_wrong_answers"]
        return times(series)["profiles"][0]["estimate"], every["estimate"]

    (right, every), (right_if_slow, every_if_slow) = map(
        mean_priming, (Habits(), Habits(slow_errors=1.5))
    )
    assert right_if_slow < right - 5
    assert every_if_slow == pytest.approx(every, abs=1)


@pytest.mark.slow
def test_a_repeated_key_is_not_priming_in_accuracy(laboratory):
    """People err again on words that they find hard, and then have not repeated their key."""
    rows = laboratory.collect(NO_PRIMING, 72, 0, Habits(same_key_ms=(100, 50), own_words=0.06))
    raw, adjusted = (laboratory.estimate(rows, 1, each)[1] for each in ("raw", "adjusted"))
    assert raw["lag", 0]["low"] > 0.3
    assert all(row["low"] < 0 < row["high"] for row in adjusted.values())


TRIAL = st.fixed_dictionaries(
    {
        "agent": st.sampled_from("ab"),
        "episode": st.integers(1, 2),
        "position": st.integers(1, 12),
        "resumed": st.booleans(),
        "item": st.sampled_from(["cat", "dog", "cup"]),
        "response": st.sampled_from(["living", "nonliving", None]),
    }
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(TRIAL, min_size=1, max_size=40))
def test_each_trial_is_set_against_those_before_it_in_its_own_episode(drawn):
    trials = {(t["agent"], t["episode"], t["position"]): t for t in drawn}
    for trial in trials.values():
        trial["answer"] = "nonliving" if trial["item"] == "cup" else "living"
        trial["unanswered"] = trial["response"] is None
        trial["correct"] = np.nan if trial["unanswered"] else trial["response"] == trial["answer"]
    rows = pd.DataFrame(trials[place] for place in sorted(trials))
    rows = rows.assign(exposure=1.0, lost_focus=0.0)
    for row in with_preceding(rows.astype({"correct": float}), choice=True).to_dict("records"):
        theirs = [t["answer"] for t in trials.values() if t["agent"] == row["agent"]]
        chance = theirs.count(row["answer"]) / len(theirs)
        pauses = [
            row["position"] - position
            for (agent, episode, position), trial in trials.items()
            if (agent, episode) == (row["agent"], row["episode"]) and trial["resumed"]
        ]
        since_pause = min((since for since in pauses if since >= 0), default=np.nan)
        assert row["since_pause"] == pytest.approx(since_pause, nan_ok=True)
        for back in range(1, KEYS_BACK + 1):
            earlier = trials.get((row["agent"], row["episode"], row["position"] - back), {})
            same = (earlier.get("response") == row["answer"]) - chance
            expected = same if earlier.get("response") else np.nan
            assert row[f"same_key{back}"] == pytest.approx(expected, nan_ok=True)
            assert row[f"same_word{back}"] == (earlier.get("item") == row["item"])
            if back == 1:
                erred = bool(earlier) and earlier["response"] != earlier["answer"]
                assert (row["after_error"] == 1) == erred


@pytest.mark.slow
def test_the_r_script_allows_for_the_same_trials(rscript, tmp_path):
    """An export with gaps, and files with keys and marks, with ratings, and with times alone."""
    study = short_study(tmp_path / "study", words=24)
    configure(study, tasks=["categorization"], categorization={"lags": [0, 2], "exposures": 4})
    rows = Laboratory(study).collect(PRIMED, 8, 0, replace(ALL_HABITS, pauses=0.02))
    rng = np.random.default_rng(0)
    rows.loc[rng.random(len(rows)) < 0.02, ["response", "correct", "rt_ms"]] = np.nan
    keys = rows["response"].map({"living": "f", "nonliving": "j"})
    forgotten = (rows["correct"] == 0) & (rng.random(len(rows)) < 0.5)
    elsewhere = rows.assign(item="x" + rows["item"])
    exported = rows.assign(agent_kind="human", unanswered=1 * rows["rt_ms"].isna())
    exported[rng.random(len(rows)) < 0.97].to_csv(tmp_path / "exported.csv", index=False)
    workflows.import_responses(study, tmp_path / "exported.csv")
    files = {
        "marked": elsewhere.assign(response=keys.mask(forgotten)),
        "rated": elsewhere.assign(response=keys + rng.choice(["1", "2"], len(rows)), correct=None),
        "timed": elsewhere.assign(response=None, correct=None),
    }
    for task, own in files.items():
        own = own[["episode", "item", "response", "correct", "rt_ms"]].assign(pid=rows["agent"])
        own.dropna(axis="columns", how="all").to_csv(tmp_path / "lab.csv", index=False)
        workflows.import_responses(study, tmp_path / "lab.csv", task=task)
    page = workflows.report(study).read_text(encoding="utf-8")
    assert page.count("adjusted priming does not allow for repeated keys") == 1
    workflows.export(study, tmp_path / "export")
    script = study / "report" / "refit.R"
    chosen = "estimand == 'adjusted' and measure == 'rt_ms' and task != 'timed'"  # R is slow.
    fits = pd.read_csv(script.with_name("fits.csv")).query(chosen)
    fits.to_csv(script.with_name("fits.csv"), index=False)
    subprocess.run([rscript, script, tmp_path / "export", tmp_path / "r.csv"], check=True)

    ours = pd.read_csv(study / "report" / "estimates.csv").query(chosen)
    assert (len(fits), ours["formula"].str.contains("same_key4").all()) == (3, True)
    assert ours["formula"].str.contains("same_key1_2 .* after_pause").any()
    keys = ["task", "measure", "estimand", "effect"]
    both = ours.merge(pd.read_csv(tmp_path / "r.csv"), on=keys, suffixes=("", "_r"), validate="1:1")
    assert len(both) == len(ours)
    assert ((both["estimate"] - both["estimate_r"]).abs() / both["se"]).max() < 0.01
    assert list(both["se_r"]) == pytest.approx(list(both["se"]), rel=0.01)


def test_ds003789_has_sequence_effects_that_a_plain_regression_also_finds(starter, shared):
    path = shared / "humans" / "ds003789" / "trials.csv"
    workflows.import_responses(starter, path)
    tables = times(only_series(starter))
    assert tables["fits"][0]["adjusted_for"] == "position keys patterns error break"  # In rounds.

    rows = pd.read_csv(path)
    runs = rows.groupby(["participant", "run"])
    for back in range(1, KEYS_BACK + 1):
        rows[f"same{back}"] = rows["response"] == runs["response"].shift(back)
    rows = rows[rows["rt_ms"] > 0].astype({"word_trial": str})
    rows["usual"] = rows["participant"] + rows["response"]
    x = pd.get_dummies(rows[[*rows.filter(regex=r"same\d"), "word_trial", "usual"]]).astype(float)
    plain = np.linalg.lstsq(x, rows["rt_ms"])[0]
    for row, expected in zip(tables["preceding_trials"][:2], plain, strict=False):
        assert row["low"] < expected < row["high"] < 0


@pytest.mark.slow
@pytest.mark.parametrize("commit", COMMITS)
def test_participants_that_a_release_simulated_open_and_are_drawn_again(
    commit, tmp_path, tmp_path_factory
):
    script = """
import sys
from cotrial import workflows
workflows.init(sys.argv[1])
workflows.simulate(sys.argv[1], 4)
"""
    released(commit, tmp_path_factory)(script, study := tmp_path / "study")
    stored = workflows.responses(study)
    words, _ = split_series(stored, Study(study).outlines)
    assert "keys" in times(apply_exclusions(words, None)[0])["fits"][0]["adjusted_for"]
    workflows.simulate(study, 4)
    assert workflows.responses(study).equals(stored)
