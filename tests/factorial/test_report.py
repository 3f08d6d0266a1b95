"""Whole factorial reports, through the public functions."""

import html
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers.factorial_studies import factorial_study, plant_model, scoring
from helpers.studies import configure, read_csv, write_csv

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.provenance import read_record, write_record
from cotrial.responses import FORMAT_VERSION

OPENING = ["agent", "agent_kind", "task", "layout", "measure", "region"]
STRONG = {"effects": {"a": 2.0}}


def text_of(page):
    body = page.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())


def changed_trials(folder, change):
    """Edit the simulated participants' stored trials."""
    path = folder / "data" / "simulated.json"
    record = read_record(path, FORMAT_VERSION)
    for row in record["rows"]:
        row |= change(row) or {}
    write_record(path, FORMAT_VERSION, record)


def simulated(folder, kind="rating", participants=24, **keys):
    workflows.simulate(factorial_study(folder, kind, **keys), participants)
    return folder


@pytest.mark.slow
def test_a_rating_report_sets_participants_beside_models(tmp_path):
    folder = simulated(tmp_path, simulation=STRONG)
    for name, a in (("alike", 3), ("unlike", -3), ("<b>flat", 0)):
        plant_model(folder, f"lab/{name}", scoring("logprob", a))
    plant_model(folder, "lab/alike", scoring("logprob", -3), "interleaved", episodes=4)
    page = workflows.report(folder)
    text, effects = text_of(page), pd.read_csv(page.parent / "effects.csv")
    means = pd.read_csv(page.parent / "condition_means.csv")
    assert list(effects) == [*OPENING, "term", "estimate", "se", "df", "p", "low", "high"]
    assert list(means) == [*OPENING, "a", "b", "n", "mean", "low", "high"]

    trials = workflows.responses(folder).query("role == 'target' and agent_kind == 'simulated'")
    own = means.query("agent_kind == 'simulated'").set_index(["a", "b"])
    assert own["mean"].to_dict() == pytest.approx(
        trials.groupby(["a", "b"])["rating"].mean().to_dict()
    )
    assert set(own["n"]) == {96}

    assert "Simulated participants (24): rating is higher where a is “a2” than where" in text
    beside = "(isolated), by log-probability, beside simulated participants:"
    assert f"lab/alike {beside} the sign is the same for a." in text
    assert f"lab/unlike {beside} the signs are opposite for a." in text
    assert f"lab/<b>flat {beside} the sign is left open for a, b and a:b" in text
    assert "an effect of b on rating is not shown" in text
    assert not re.search(r"\b(no effect|absent|nan)\b", text)
    assert "<b>flat" not in page.read_text(encoding="utf-8")
    assert "People" not in (page.parent / "acceptability-items.svg").read_text(encoding="utf-8")
    methods = (page.parent / "methods.txt").read_text(encoding="utf-8")
    assert "16 items and 4 fillers (4 of them catch items)" in methods
    assert "on a scale from 1 (Completely unacceptable) to 7" in methods
    assert "cumulative-logit mixed model rating ~ a * b + (1 + a + b + a:b" in methods


def test_only_catch_items_exclude_and_a_slow_judgment_counts(tmp_path):
    folder = simulated(tmp_path, "choice", 8)

    def change(row):
        is_careless = row["agent"] == "simulated-0002"
        # As an imported file may have it: every target is marked, and many are wrong.
        return {"rt_ms": 20_000, "correct": int(row["role"] == "filler" and not is_careless)}

    changed_trials(folder, change)
    [data] = workflows.tables(folder)["data"].to_dict("records")
    assert (data["participants"], data["target_trials"]) == (7, 7 * 16)
    configure(folder, exclusions={"max_rt_ms": 10_000})
    assert list(workflows.tables(folder)["data"]["target_trials"]) == [0]
    # Beside a keyed choice, the limit is that task's.
    words = [{"word": word, "category": "living"} for word in ("dog", "cat")]
    write_csv(folder / "words.csv", words)
    configure(folder, tasks=["acceptability", "categorization"], categorization={"factors": []})
    assert list(workflows.tables(folder)["data"]["target_trials"]) == [7 * 16]


def test_times_are_tested_as_logarithms_and_shown_in_milliseconds(tmp_path):
    time = {"effects": {"a": 0.2}}
    folder = simulated(
        tmp_path, "keyed", levels={"a": ("a1", "a2")}, simulation={"time": time, "baseline": 3}
    )
    plant_model(folder, "lab/model", scoring("margin", -3))
    configure(folder, exclusions={"min_accuracy": 0})
    tables = workflows.tables(folder)
    effects = tables["effects"].query("term == 'a'").set_index("measure")
    right = workflows.responses(folder).query("role == 'target' and correct == 1")
    slow, fast = np.exp(np.log(right["rt_ms"]).groupby(right["a"]).mean())[["a2", "a1"]]
    assert effects["estimate"]["log_rt_ms"] == pytest.approx(np.log(slow / fast), abs=0.01)
    assert effects["estimate"]["rt_ms"] == pytest.approx(slow - fast, abs=7)
    # Slower people and a smaller margin both mean that a2 is harder.
    assert list(tables["effect_signs"]["verdict"]) == ["same sign"]
    configure(folder, categorization={"formula": "1000/rt_ms ~ a + (1 | participant)"})
    tables = workflows.tables(folder)
    assert list(tables["effect_signs"]["people_measure"]) == ["1000/rt_ms"]
    assert list(tables["effect_signs"]["verdict"]) == ["same sign"]


def test_a_forced_choice_gives_accuracy_overall_and_by_condition(tmp_path):
    levels = {"mean": ("x", "y", "z")}  # A name that the tables have another use for.
    folder = simulated(tmp_path, "choice", 6, levels=levels, items=30, between_items=["mean"])
    changed_trials(folder, lambda row: {"unanswered": int(row["item"] in ("i0", "i3"))})
    plant_model(folder, "lab/model", lambda row: {"margin": 1 if row["mean"] == "x" else -1})
    configure(folder, exclusions={"min_accuracy": 0})
    found = workflows.tables(folder)["choice_accuracy"].fillna("").query("agent_kind == 'base'")
    shares = found.set_index(["items", "factor_mean"])["mean"]
    assert shares["all"].to_dict() == pytest.approx({"": 1 / 3, "x": 1, "y": 0, "z": 0})
    assert shares["those that people had", ""] == pytest.approx(8 / 28)


def test_a_formula_reads_the_users_own_columns(tmp_path):
    formula = "factor(rating) ~ a * b + length + verb + (1 | participant) + (1 | item)"
    folder = simulated(tmp_path, formula=formula)
    configure(folder, exclusions={"min_accuracy": 0})
    plant_model(folder, "lab/model", scoring("logprob"))
    effects = workflows.tables(folder)["effects"]
    trials = workflows.responses(folder).query("role == 'target' and agent_kind == 'simulated'")
    trials = trials.assign(length=trials["length"].astype(float), participant=trials["agent"])
    direct = workflows.fit(trials, formula, family="ordinal", coding="centred").coefficients()[6:]
    own = effects.query("agent_kind == 'simulated'")
    assert list(own["term"]) == ["a", "b", "length", "verbsay", "verbthink", "a:b"]
    assert list(own["estimate"]) == pytest.approx(list(direct["estimate"]))
    assert list(effects.query("agent_kind == 'base'")["term"])[1:] == list(own["term"])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ a + lenght + (1 | item)", r"'lenght'.*length"),
        ("score ~ a + (1 | item)", "measures are rating"),
        ("rating ~ a", "no random effects"),
    ],
)
def test_a_wrong_formula_is_named_and_cannot_be_preregistered(tmp_path, formula, message):
    folder = simulated(tmp_path, participants=4, formula=formula)
    tables = workflows.tables(folder)
    assert re.search(message, tables["regressions"]["problem"][0])
    assert len(tables["condition_means"]) == 4
    with pytest.raises(CotrialError, match=message):
        workflows.preregister(folder)


@pytest.mark.slow
def test_cloze_without_factors_gives_norms(tmp_path):
    folder = factorial_study(tmp_path, "typed", {}, items=3)
    write_csv(folder / "items.csv", [{"frame": "The cat chased a ___."}, {"frame": "I drink ___."}])
    workflows.simulate(folder, 4)
    typed = {"1": "Mouse", "2": " mouse!", "3": "bird", "4": "?"}
    changed_trials(folder, lambda row: {"response": typed[row["agent"][-1]]})
    plant_model(folder, "lab/model", lambda row: {"response": "bird"})
    page = workflows.report(folder)
    row = read_csv(page.parent / "cloze_norms.csv")[0]
    assert (row["answers"], row["commonest_share"], row["entropy_bits"]) == (
        "mouse|bird",
        "0.5",
        "1.5",
    )
    [row] = read_csv(page.parent / "cloze_agreement.csv")
    assert (row["gave_commonest"], row["mean_cloze"]) == ("0.0", "0.25")


def test_a_run_that_asked_less_does_not_double_its_model(tmp_path):
    folder = factorial_study(tmp_path)
    plant_model(folder, "lab/model", scoring("logprob"), requests="direct")
    plant_model(folder, "lab/model", scoring("logprob", expected_rating=4), requests="asked")
    effects = workflows.tables(folder)["effects"]
    assert set(effects["agent"]) == {"lab/model"}
    assert set(effects["measure"]) == {"logprob", "expected_rating"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "participants", "episodes"),
    [("rating", 1, 1), ("choice", 2, 6), ("keyed", 0, None), ("typed", 3, 6)],
)
def test_a_study_that_has_only_begun_still_has_a_report(tmp_path, kind, participants, episodes):
    folder = simulated(tmp_path, kind, participants, items=4)
    column = "margin" if kind in ("choice", "keyed") else "logprob"
    plant_model(folder, "lab/model", scoring(column), episodes=episodes)
    text = text_of(workflows.report(folder))
    assert not re.search(r"\b(nan|None)\b", text)
    assert ("too few" in text) == (episodes is not None)


@pytest.mark.slow
def test_the_plan_states_the_model_and_the_report_lists_departures(tmp_path):
    folder = factorial_study(tmp_path, between=["b"])
    planned = "rating ~ a * b + (1 + a | participant) + (1 + a + b + a:b | item)"
    assert planned in text_of(workflows.preregister(folder))
    configure(folder, acceptability={"formula": "~ a + length + (1 | item)"})
    workflows.preregister(folder)
    workflows.simulate(folder, 8)
    assert "changes" not in workflows.tables(folder)
    # Neither the levels' order nor a further column is under a schedule's hash.
    rows = read_csv(folder / "items.csv")
    rows[0]["length"] = "99"
    write_csv(folder / "items.csv", [rows[1], rows[0], *rows[2:]])
    changes = set(workflows.tables(folder)["changes"]["what"])
    assert changes == {"acceptability.levels.b", "acceptability.formula_columns"}


@pytest.mark.slow
def test_power_rises_with_participants_and_a_null_term_has_none_to_find(tmp_path):
    folder = factorial_study(tmp_path, levels={"a": ("a1", "a2"), "b": ("b1", "b2")}, items=8)
    configure(folder, acceptability={"simulation": {"effects": {"a": 1.0}}})
    found = workflows.power(folder, [6, 24])
    assert 0.1 < found["power_a"][0] < found["power_a"][1] < 0.9
    assert list(found["power_b"]) == pytest.approx([0.05, 0.05], abs=0.03)
    assert any("none to find" in sentence for sentence in found.attrs["summary"])


@pytest.mark.slow
def test_a_pilot_gives_power_its_effects(tmp_path):
    source = simulated(tmp_path / "source", "keyed", simulation={"time": {"effects": {"b": 0.2}}})
    trials = workflows.responses(source)
    columns = {"agent": "participant", "rt_ms": "rt"}
    kept = ["agent", "item", "role", "a", "b", "response", "correct", "rt_ms"]
    trials[kept].rename(columns=columns).to_csv(tmp_path / "pilot.csv", index=False)
    folder = factorial_study(tmp_path / "study", "keyed")  # Its own simulation has no effects.
    workflows.import_responses(folder, tmp_path / "pilot.csv", unit="ms")
    found = workflows.power(folder, [16], pilot=True)
    assert found["power_b"][0] > 0.95
    assert found["power_a"][0] < 0.6


def test_an_imported_task_that_the_study_lacks_is_analysed(tmp_path):
    rng, agent, item = np.random.default_rng(0), *np.divmod(np.arange(12 * 8), 8)
    is_new = (agent + item) % 2
    trials = {"participant": agent, "item": item, "order": np.where(is_new, "new", "Old")}
    trials["rating"] = rng.integers(0, 4, len(item)) + 2 * is_new
    pd.DataFrame(trials).rename(columns={"order": "word_order"}).to_csv(
        tmp_path / "old.csv", index=False
    )
    workflows.init(folder := tmp_path / "study")
    workflows.import_responses(folder, tmp_path / "old.csv", task="earlier", factors=["word_order"])
    tables = workflows.tables(folder)
    [effect] = tables["effects"].to_dict("records")
    assert (effect["agent"], effect["measure"], effect["term"]) == (
        "People",
        "rating",
        "word_order",
    )
    assert effect["high"] < 0  # "new" is first in a dictionary.
    means = pd.Series(trials["rating"]).groupby(is_new).mean()
    assert list(tables["condition_means"]["mean"]) == pytest.approx([means[1], means[0]])


R_STUDIES = {
    "rating": {"kind": "rating", "levels": {"a b": ("+wh", "-wh")}, "items": 8},
    "choice": {"kind": "choice", "between": ["b"]},
    "keyed": {
        "kind": "keyed",
        "levels": {"a": ("01", "1", "é"), "b": "TF"},
        "between_items": ["b"],
        "simulation": {"baseline": 2},
    },
    "formula": {
        "kind": "typed",
        "formula": "~ a * b + scale(length) + verb + (1 | agent) + (1 | item)",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("name", R_STUDIES)
def test_r_refits_every_effect(tmp_path, rscript, name):
    folder = simulated(tmp_path / "study", **R_STUDIES[name])
    configure(folder, exclusions={"participants": ["simulated-0003"], "max_typing_ms": 7000})
    column = "margin" if name in ("choice", "keyed") else "logprob"
    plant_model(folder, "lab/model", scoring(column, 1), episodes=31)
    plant_model(folder, "lab/model", scoring(column, 1), "interleaved")
    report = workflows.report(folder).parent
    workflows.export(folder, tmp_path / "dataset")
    command = [rscript, report / "refit.R", tmp_path / "dataset", tmp_path / "refitted.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    keys = ["agent", "layout", "measure", "term"]
    ours = pd.read_csv(report / "effects.csv").set_index(keys)
    ours = ours.drop(["rt_ms", "first_key_ms"], level="measure", errors="ignore")
    theirs = pd.read_csv(tmp_path / "refitted.csv").set_index(keys)
    assert list(theirs.index) == list(ours.index)
    assert ((ours["estimate"] - theirs["estimate"]).abs() / ours["se"] < 0.01).all(), done.stderr
    for column in ("se", "df"):
        assert list(theirs[column]) == pytest.approx(list(ours[column]), rel=0.02)
