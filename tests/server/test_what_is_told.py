"""What participants were told is on record, and is true."""

import json

import pytest
from helpers.studies import configure, read_csv
from helpers.visitors import Visitor, application, dashboard, ids, secret_of
from sqlalchemy.exc import OperationalError

from cotrial import workflows
from cotrial.stimuli.study import Study
from cotrial.workflows.people import all_people

TIME = "Take all the time you need."


def test_changed_instructions_and_questions_show_in_the_export(study, backend, tmp_path):
    hands = {"id": "hand", "text": "Which hand?", "options": ["Left", "Right"]}
    configure(study, questions=[hands])
    with application(study) as app:
        before = Visitor(app).start().finish()
        midway = Visitor(app).start().answer(3)
        asked = Visitor(app).start().answer()
    configure(
        study,
        categorization={"instructions": [TIME]},
        questions=[hands | {"text": "Which hand do you write with?", "options": ["L", "R"]}],
    )
    with application(study) as app:
        midway.client.application = asked.client.application = app
        midway.reload().load().finish()
        asked.submit("questions", **{"question-hand": "Left"})
        after = Visitor(app).start().finish()

    workflows.export(study, out := tmp_path / "out", xlsx=False)
    rows = {row["agent"]: row for row in read_csv(out / "data/source-participants_data.csv")}
    old, both, new = (rows[each.name]["wording_version"] for each in (before, midway, after))
    assert (both, rows[asked.name]["question_hand"]) == (f"{old}+{new}", "Left")
    told = json.loads((out / "materials/wordings.json").read_text(encoding="utf-8"))
    assert told["wording_version"][new]["instructions"]["categorization"] == [TIME]
    assert told["wording_version"][old]["questions"] == [hands]
    assert "We invite you" in told["consent_version"][rows[after.name]["consent_version"]]


def test_a_check_that_changed_after_it_was_shown_costs_no_try(study):
    with application(study) as app:
        visitor = Visitor(app).agree()
    configure(study, checks=[{"text": "Ready?", "options": ["No", "Yes"], "answer": "Yes"}])
    with application(study) as visitor.client.application:
        page = visitor.submit("check", **{"check-0": "0"}).reply.text
    assert ("Ready?" in page, "second try" in page) == (True, False)


def test_a_withdrawal_code_can_be_sent_twice_and_outlasts_the_secret(study, backend, monkeypatch):
    with application(study) as app:
        person, other = (Visitor(app, ids(n)).start().finish() for n in (1, 2))
        code = person.withdrawal_code
    monkeypatch.setenv("COTRIAL_SECRET", "a secret that was changed afterwards")
    with application(study) as app:
        wrong = Visitor(app).submit("withdraw", code=f"{other.name}-{'0' * 20}")
        assert "nothing has been erased" in wrong.reply.text
        for _ in range(2):
            page = Visitor(app).submit("withdraw", code=code)
            assert (page.title, page.code) == ("You have withdrawn", app.served.codes["completed"])
    assert set(workflows.responses(study)["agent"]) == {other.name}


def test_every_last_page_leads_back_to_prolific(app, monkeypatch):
    codes = app.served.codes
    Visitor(app, ids(1)).start().answer(2)
    assert Visitor(app, ids(1, "asecondsubmission")).code == codes["no_consent"]
    left = Visitor(app, ids(2)).start().answer(2).withdraw()
    assert left.code == left.open(ids(2)).code == Visitor(app, ids(2)).code == codes["no_consent"]

    working, arrived = Visitor(app, ids(3)).start(), Visitor(app, ids(4))
    pages = [Visitor(app, {"PROLIFIC_PID": "a" * 24}).reply, Visitor(app).get(working.here)]
    pages += [Visitor(app).get(arrived.here), app.test_client().get(f"/{arrived.here}")]

    def down():
        raise OperationalError("", None, Exception("no connection"))

    monkeypatch.setattr(app.served.database.engine, "connect", down)
    pages += [working.reload().reply, Visitor(app, ids(5)).reply]
    assert [page.status_code for page in pages] == [400, 403, 400, 400, 503, 503]
    assert all('href="https://app.prolific.com/"' in page.text for page in pages)


def test_going_back_after_a_withdrawal_enrols_nobody(app, study):
    visitor = Visitor(app)
    form = visitor.reply
    visitor.start().answer(2).withdraw().reply = form
    assert visitor.agree().title == "You have withdrawn"
    assert all_people(Study(study)).participants == []


def test_a_withdrawn_preview_does_not_count_as_having_had_people(app, study):
    preview = Visitor(app, {"preview": secret_of(study).key("preview")}).start().answer(2)
    assert preview.withdraw().title == "You have withdrawn"
    assert not list(study.glob("data/people/*"))
    assert "<dt>Erased</dt><dd>0</dd>" in dashboard(app, study).reply.text


@pytest.mark.parametrize(("language", "pay"), [("en", "2.50 USD"), ("de", "2,50 USD")])
def test_the_pay_and_error_pages_are_in_the_studys_language(study, language, pay):
    configure(study, language=language, payment={"minutes": 10})
    (study / "texts.toml").write_text('[error]\nstatus = "Fehler {status}"', encoding="utf-8")
    with application(study) as app:
        assert f"The pay is {pay}" in Visitor(app).reply.text
        missing = Visitor(app).get("nowhere").text
    assert ("Fehler 404" in missing, "Not Found" in missing) == (True, False)


def test_signing_out_ends_that_cookie_and_no_other(app, study):
    leaving, staying = dashboard(app, study), dashboard(app, study)
    name = f"cotrial-dashboard-{app.served.identity}"
    cookie = leaving.client.get_cookie(name).value
    leaving.submit("dashboard", sign_out="")
    leaving.client.set_cookie(name, cookie)
    assert [each.get("dashboard/trials.csv").status_code for each in (leaving, staying)] == [
        401,
        200,
    ]


def test_the_dashboard_finds_a_pseudonym_in_capitals_and_confirms_an_erasure(app, study):
    person, experimenter = Visitor(app).start().answer(2), dashboard(app, study)
    form = experimenter.submit("dashboard/erase", participant=f" {person.name.upper()}").reply
    assert experimenter.title == f"Erase {person.name}?"
    for _ in range(2):
        experimenter.reply = form
        assert (
            experimenter.submit("dashboard/erase", confirmed="yes").title
            == f"{person.name} is erased"
        )


def test_a_carriage_return_in_an_answer_stays_in_its_cell(study, tmp_path):
    configure(study, tasks=["cloze"])
    with application(study) as app:
        Visitor(app).start().answer(2, response="x\r=1+1")
    workflows.export(study, tmp_path / "out", xlsx=False)
    rows = read_csv(tmp_path / "out/data/source-people_data.csv")
    assert [row["response"] for row in rows] == ["x\r=1+1"] * 2
