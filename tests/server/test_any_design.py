"""Ratings and forced choices get all that protects a paid study."""

import csv
import io
import json
import re

import pytest
from helpers.judgments import CATCH, choice_study, rating_rows, rating_study
from helpers.studies import configure, write_csv
from helpers.visitors import Visitor, application, dashboard, download, ids

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.experiment_server.experiment import Experiment
from cotrial.experiment_server.store import overview, trials
from cotrial.stimuli.study import Study

OWN = ("length", "clause", "pseudonym", "exposure")


@pytest.fixture
def ratings(tmp_path):
    return rating_study(tmp_path / "ratings")


def rate(visitor, catch=(("high", "7"), ("low", "1"))):
    """All that is left: 4, but for the catch items."""
    for sequence, [screen] in visitor.screens.items():
        key = dict(catch).get(CATCH.get(screen["text"]), "4")
        assert visitor.send(sequence, response=key).status_code == 200
    return visitor.reload().submit("questions").submit("complete")


def test_a_rating_is_stored_with_its_condition_and_the_users_columns(ratings, backend):
    table = {row["text"]: row for row in rating_rows()}
    with application(ratings) as app:
        visitor = Visitor(app).start()
        visitor.send(1, response="", rt_ms=None)
        rate(visitor.load())
        rows = trials.responses(app.served.database)
        text = dashboard(app, ratings).get("dashboard/trials.csv").data.decode("utf-8-sig")

    assert [row["agent"] for row in rows] == [visitor.name] * 9
    assert [row["sequence"] for row in visitor.session["trials"]] == [0, *range(2, 9)]
    assert [row["interrupted"] for row in rows] == [0, 1, *[0] * 7]
    for row, line in zip(rows, csv.DictReader(io.StringIO(text)), strict=True):
        wanted = [table[row["text"]][name] for name in OWN]
        assert [row[name] or "" for name in OWN] == wanted
        assert [line[name].removeprefix("'") for name in OWN] == wanted
        point = (
            "" if row["unanswered"] else {"high": "7", "low": "1"}.get(CATCH.get(row["text"]), "4")
        )
        assert (row["response"], line["rating"]) == (point, point)


def test_a_point_above_nine_has_one_key_and_none_lies_beyond_the_scale(tmp_path):
    with application(rating_study(tmp_path / "study", scale=11)) as app:
        visitor = Visitor(app).start()
        sent = [visitor.send(0, response=key).status_code for key in ("10", "f", "", "0")]
        visitor.send(1, response="-")
        rows = trials.responses(app.served.database)
    assert sent == [400, 400, 400, 200]
    assert [(row["key"], row["rating"]) for row in rows] == [("0", 10), ("-", 11)]


def test_only_catch_items_decide_who_holds_a_place(ratings, backend):
    with application(ratings) as app:
        rate(Visitor(app).start(), catch=(("high", "1"), ("low", "1")))
        rate(Visitor(app).start())
        Visitor(app).start()
        found = overview.standings(app.served.database)
    assert [(each.condition, each.accuracy) for each in found] == [(0, 0.5), (0, 1), (1, None)]


def test_the_dashboard_puts_the_orders_of_a_list_in_one_row(ratings):
    with application(ratings) as app:
        for _ in range(5):
            rate(Visitor(app).start())
        Visitor(app).start()
        page = dashboard(app, ratings).reply.text
    rows = re.findall("<tr>.*?</tr>", page.partition("Balance")[2].partition("</table>")[0], re.S)
    assert [" ".join(re.sub("<.*?>", " ", row).split()) for row in rows[1:]] == [
        "Acceptability list 1, 5, 9, 13 2 (1, 1, 0, 0) 0 0",
        "2, 6, 10, 14 1 (1, 0, 0, 0) 1 0",
        "3, 7, 11, 15 1 (1, 0, 0, 0) 0 0",
        "4, 8, 12, 16 1 (1, 0, 0, 0) 0 0",
    ]


@pytest.mark.parametrize(
    "change", [{"scale": 5}, {"labels": ["Good", "Bad"]}, {"question": "How likely is this?"}]
)
def test_what_a_rating_means_cannot_change_once_it_was_given(ratings, change):
    with application(ratings) as app:
        Visitor(app).start().answer(1)
    configure(ratings, acceptability=change)
    with pytest.raises(CotrialError, match="have changed"), application(ratings):
        pass


def test_a_choice_and_its_question_are_part_of_the_design(tmp_path):
    study, designs = choice_study(tmp_path / "study"), set()
    for change in ({}, {"question": "Which is worse?"}, {"response": "rating"}):
        configure(study, acceptability=change)
        designs.add(Experiment(Study(study)).design)
    assert len(designs) == 3


def test_a_further_column_can_be_corrected_while_the_study_runs(ratings):
    with application(ratings) as app:
        visitor = Visitor(app).start().answer(4)
    write_csv(ratings / "items.csv", [row | {"exposure": "mended"} for row in rating_rows()])
    with application(ratings) as visitor.client.application:
        visitor.load().finish()
        text = dashboard(visitor.client.application, ratings).get("dashboard/trials.csv").text
    assert text.count(",mended,") == 9


def test_the_page_is_told_no_condition_and_no_expected_answer(ratings, tmp_path):
    for study in (ratings, choice_study(tmp_path / "choices")):
        with application(study) as app:
            sent = json.dumps(Visitor(app).start().session["trials"])
        for secret in ('"high"', '"low"', "alternative", "target", "filler", "long", "caf"):
            assert secret not in sent


def test_what_trials_share_is_sent_once_and_again_after_a_reload(ratings):
    with application(ratings) as app:
        visitor = Visitor(app).start()
        whole = visitor.screens
        left = visitor.answer(3).load()
    assert json.dumps(left.session["trials"]).count("Completely acceptable") == 1
    assert left.screens == {sequence: whole[sequence] for sequence in range(3, 9)}


@pytest.mark.slow
def test_ratings_are_rescued_downloaded_and_withdrawn(ratings, backend, tmp_path, monkeypatch):
    with application(ratings) as app:
        stays, leaves = (Visitor(app, ids(n)).start().answer(2) for n in (1, 2))
        answers = [{"sequence": n, "response": "6", "rt_ms": 900.0} for n in range(9)]
        file = {"format": "cotrial-answers", "format_version": 1, "answers": answers}
        file |= {"design": app.served.experiment.design, "participant": stays.name}
        (path := tmp_path / "answers.json").write_text(json.dumps(file))
        workflows.import_responses(ratings, path)
        assert leaves.withdraw().title == "You have withdrawn"
        download(app, ratings, path := tmp_path / "download.sqlite")
    on_server = workflows.responses(ratings)
    assert list(on_server["rating"]) == [1, 1, *[6] * 7]
    monkeypatch.delenv("DATABASE_URL", raising=False)
    workflows.import_responses(laptop := rating_study(tmp_path / "laptop"), path)
    assert workflows.responses(laptop).equals(on_server)


@pytest.mark.slow
def test_the_debrief_is_the_designs_unless_the_study_has_its_own(study, ratings):
    def debrief(folder):
        with application(folder) as app:
            return Visitor(app).start().answer().submit("questions").reply.text

    assert debrief(study).count("some words came back") == 1
    general = debrief(ratings)
    assert ("repeat" in general, "contact lab@example.org" in general) == (False, True)
    (study / "texts.toml").write_text('[debrief]\ntext = ["Our own."]', encoding="utf-8")
    own = debrief(study)
    assert ("Our own." in own, "came back" in own) == (True, False)


def test_the_directions_that_a_study_shows_are_translated_and_on_record(ratings):
    (ratings / "texts.toml").write_text("[how]\nrate = \"L'un <ou> l'autre\"", encoding="utf-8")
    with application(ratings) as app:
        [screen] = Visitor(app).start().screens[0]
        recorded = app.served.experiment.wording["texts"]
    assert screen["how"] == recorded["how.rate"] == "L'un <ou> l'autre"
    assert [key for key in recorded if key.startswith("how.")] == ["how.rate"]
