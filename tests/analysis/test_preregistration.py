"""The plan promises what the study can give, and the report misses no change to it."""

import json
import shutil

import pytest
from helpers.planted import plant_run
from helpers.released import released
from helpers.reports import page_text, take_part
from helpers.studies import configure, short_study

from cotrial import workflows
from cotrial.errors import CotrialError


def run_planned(study, model="planned", **setting):
    plant_run(study, model, "base", lambda row: 1, **setting)


@pytest.fixture(scope="module")
def registered(tmp_path_factory):
    study = short_study(tmp_path_factory.mktemp("plan") / "study", words=4)
    configure(study, tasks=["categorization"], models=[{"id": "planned", "tuning": "base"}])
    workflows.preregister(study)
    run_planned(study)
    return study


@pytest.fixture
def planned(registered, tmp_path):
    return shutil.copytree(registered, tmp_path / "study")


def changes(study):
    found = workflows.tables(study).get("changes")
    return {} if found is None else {r.what: (r.planned, r.now) for r in found.itertuples()}


def test_an_unchanged_study_says_so_with_its_hash_and_what_is_still_to_do(planned):
    text = page_text(workflows.report(planned))
    assert "Nothing has changed" in text
    assert json.loads((planned / "preregistration.json").read_text())["hash"] in text
    assert "People: categorization. planned: categorization (interleaved)." in text


@pytest.mark.parametrize(
    ("change", "fact", "now"),
    [
        ({"title": "Repeated words"}, "title", "Repeated words"),
        ({"payment": {"hourly_rate": 9}}, "payment.hourly_rate", "9.0"),
        ({"payment": {"minutes": 60}}, "session.pay", "15.00 USD"),
        ({"timing": {"fixation_ms": 250}}, "timing.fixation_ms", "250"),
        ({"questions": [{"id": "a", "text": "Why?"}]}, "session.questions.1.text", "Why?"),
        ({"checks": []}, "session.checks.1.text", "not set"),
        ({"categorization": {"instructions": ["Go"]}}, "categorization.instructions", '["Go"]'),
        ({"prolific": {"description": "Words recur."}}, "prolific.description", "Words recur."),
        (
            {"categorization": {"prompt": {"chat": "{text}?"}}},
            "categorization.wordings.default.chat",
            "{text}?",
        ),
    ],
)
def test_a_changed_setting_is_listed(planned, change, fact, now):
    configure(planned, **change)
    assert changes(planned)[fact][1] == now


def test_a_changed_consent_form_or_text_is_listed_by_its_new_lines(planned):
    with (planned / "consent.md").open("a", encoding="utf-8") as form:
        form.write("Words will be repeated.\n")
    (planned / "texts.toml").write_text('[common]\ncontact = "the lab"\n', encoding="utf-8")
    found = changes(planned)
    assert found.pop("session.consent_form") == ("(no such line)", "Words will be repeated.")
    assert [now for _, now in found.values()] == ["the lab"]


def test_what_was_changed_and_changed_back_is_listed(planned):
    original = (planned / "study.toml").read_text(encoding="utf-8")
    configure(planned, title="Repeated words", timing={"fixation_ms": 9})
    configure(planned, categorization={"prompt": {"plain": "{text} is {answer}"}})
    take_part(planned)
    run_planned(planned)
    (planned / "study.toml").write_text(original, encoding="utf-8")
    found = changes(planned)
    assert "title" not in found
    assert {
        "1 participant: instructions and other texts",
        "Participants: trials, keys or timing",
    } <= found.keys()
    assert found["planned: wording of some runs"] == ("default", "one that the plan lacks")


def test_a_model_or_a_run_that_was_added_later_is_not_planned(planned):
    configure(planned, models=[{"id": name, "tuning": "base"} for name in ("planned", "later")])
    run_planned(planned, "later")
    run_planned(planned, history="own", format="chat", limit=3)
    found = changes(planned)
    assert found["later: model"] == ("not set", "run")
    assert found["planned: history of some runs"] == ("correct", "own")
    assert found["planned: format of some runs"] == ("its type's own", "chat")
    assert found["planned, categorization, blocked, own: episodes"] == ("8", "3")


def test_other_exclusions_tasks_and_samples_are_listed(study):
    workflows.preregister(study)
    take_part(study)
    with pytest.raises(CotrialError, match="already has people's data"):
        workflows.preregister(study)
    configure(study, exclusions={"max_rt_ms": 2000}, tasks=["categorization"])
    found = changes(study)
    assert found["exclusions.max_rt_ms"] == ("3000.0", "2000.0")
    assert found["People, cloze, interleaved: participants"] == ("48", "1")
    assert found["cloze.lags"][1] == "not set"
    assert found["SmolLM2-1.7B: model"] == ("to run", "not run")


def test_an_edited_plan_and_a_lost_form_are_not_taken_for_no_change(planned):
    (planned / "consent.md").unlink()
    record = json.loads((path := planned / "preregistration.json").read_text())
    record["plan"]["exclusions.max_rt_ms"] = "2000.0"
    path.write_text(json.dumps(record))
    configure(planned, exclusions={"max_rt_ms": 2000})
    text = page_text(workflows.report(planned))
    assert "does not match its hash" in text
    assert "could not be compared with the plan" in text
    assert "Nothing has changed" not in text
    assert str(planned) not in text
    path.write_text('{"format_version": 1, "plan": 3}')
    with pytest.raises(CotrialError, match="is damaged"):
        workflows.tables(planned)


def test_the_plan_promises_only_the_fits_that_the_study_can_have(study):
    text = page_text(workflows.preregister(study))
    schedule = workflows.schedule(study, "cloze", "interleaved")[0]["schedule"]
    for words in (schedule, "200–3,000 ms", "48 participants", "Margin (nats)", "blocked"):
        assert words in text
    assert "Classify: {text}" in text
    assert "slopes for each model" not in text
    configure(study, families=[{"name": "SmolLM2"}])
    assert "slopes for each model" in page_text(workflows.preregister(study))
    configure(study, tasks=["categorization"], categorization={"lags": [1], "exposures": 2})
    configure(study, families=[], models=[])
    text = page_text(workflows.preregister(study)).partition("The whole plan")[0].lower()
    for words in ("cloze", "free text", "production", "lag slope is", "exposure slope", "instruct"):
        assert words not in text


@pytest.mark.slow
def test_a_released_plan_opens_and_the_report_says_what_it_could_not_cover(tmp_path_factory):
    study = tmp_path_factory.mktemp("released") / "study"
    script = """
import sys, pathlib
from helpers.studies import configure, short_study
from cotrial import workflows
study = short_study(pathlib.Path(sys.argv[1]))
configure(study, models=[{"id": "planned", "tuning": "base"}])
workflows.preregister(study)
"""
    released("8b6ddff", tmp_path_factory)(script, study)
    stored = (study / "preregistration.json").read_bytes()
    run_planned(study)
    configure(study, title="Other")
    text = page_text(workflows.report(study))
    assert "It did not record the title, the consent form" in text
    assert json.loads(stored)["hash"] in text
    assert "Nothing has changed" not in text
    assert "does not match" not in text
    found = changes(study)
    assert found["analysis.people_adjusted_for"][0] == "position"
    assert all(name.startswith("analysis.") for name in found)
    configure(study, seed=2)
    assert changes(study)["seed"] == ("1", "2")
    assert (study / "preregistration.json").read_bytes() == stored
