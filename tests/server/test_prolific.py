"""`cotrial prolific` and signed links, against the stand-in."""

import re
import time

import pytest
from helpers.postgres import free_port
from helpers.prolific import STUDY, TOKEN, signed
from helpers.studies import configure, cotrial, read_csv, serving, short_study
from helpers.visitors import Visitor, application, dashboard, download, ids, secret_of, serve_once
from typer.testing import CliRunner

from cotrial import workflows
from cotrial.cli.app import app as cli
from cotrial.errors import CotrialError
from cotrial.experiment_server.store import overview
from cotrial.stimuli.study import Study
from cotrial.workflows.people import all_people


def yes(question):
    return True


@pytest.mark.slow
def test_from_draft_to_payment_with_the_token_on_another_machine(
    study, prolific, tmp_path, monkeypatch
):
    port, laptop = free_port(), short_study(tmp_path / "laptop")
    for folder in (study, laptop):
        configure(
            folder, url=f"http://127.0.0.1:{port}", payment={"minutes": 10, "participants": 6}
        )
    printed = []

    def command(*arguments, reply=""):
        done = cotrial("prolific", arguments[0], laptop, "--remote", *arguments[1:], input=reply)
        printed.append(done.stdout + done.stderr)
        return printed[-1]

    with monkeypatch.context() as on_the_host:
        on_the_host.delenv("PROLIFIC_TOKEN")
        server = serving(study, port, stderr=(log := (tmp_path / "log").open("w")))
        url = server.__enter__()
    try:
        monkeypatch.setenv("COTRIAL_SECRET", secret_of(study).value)
        assert "6 places, 10 minutes, 2.50 USD each, 20.00 USD with fees" in command("create")
        draft = prolific.study
        assert (draft["reward"], draft["device_compatibility"]) == (250, ["desktop"])
        assert draft["external_study_url"].startswith(url + "?PROLIFIC_PID={{%PROLIFIC_PID%}}&")
        assert "spends 20.00 USD" in command("publish", reply="n\n")
        assert draft["status"] == "UNPUBLISHED"
        assert "is ACTIVE" in command("publish", reply="y\n")

        codes = {each["code_type"]: each["code"] for each in draft["completion_codes"]}
        done, late, partial, confused = (Visitor(url, ids(n)) for n in range(4))
        assert done.start().finish().code == codes["COMPLETED"]
        late.start().finish()
        partial.start().answer(5)
        assert confused.agree().check(False).check(False).code == codes["FAILED_ATTENTION_CHECK"]
        for number in range(5):
            prolific.add(ids(number), "TIMED-OUT" if number == 1 else "AWAITING REVIEW")
        prolific.add(ids(5))
        prolific.submissions[ids(5)["SESSION_ID"]]["study_code"] = codes["NO_CONSENT"]
        assert "has not been served" in cotrial("prolific", "reconcile", laptop).stderr
        serve_once(laptop)
        assert "Pass --remote" in cotrial("prolific", "reconcile", laptop).stderr
        listing = command("reconcile")
        for words in ("1 approve", "1 unpaid", "2 review", "2 return", f"{late.name}, TIMED-OUT"):
            assert words in listing
        assert "Nobody" not in command("approve")  # With no one there to answer, it stops.
        assert "approve" not in prolific.calls
        assert "pays out 5.00 USD" in command("approve", "--also", partial.name, reply="y\n")
        assert "2 APPROVED" in command("status")
        reward = ("--label", "reward", "--amount", "2.50", "--to", late.name, "--yes")
        for wrong in ([*reward[:4], "--yes"], [*reward[:3], "0.10", *reward[4:]]):
            assert "is for the whole reward" in command("bonus", *wrong)
        assert "spends 3.33 USD" in command("bonus", *reward)
        assert [each["bonuses"] for each in prolific.submissions.values()] == [[], [250], *[[]] * 4]
        assert "3 paid" in command("reconcile")
        assert f"pass --study {STUDY}" in command("create", "--new")
        assert prolific.study["filters"][0]["selected_values"] == [STUDY]

        link = ids(0)
        prolific.screened = {"handedness": ("Handedness", "Left")}
        prolific.study["filters"].append({"filter_id": "handedness", "selected_values": ["1"]})
        prolific.demographics = [
            f"{link['SESSION_ID']},{link['PROLIFIC_PID']},APPROVED,,2027-01-01T10:00:01Z,,,,611,CODE,"
            '345,"English, Tamil",31,CONSENT_REVOKED,DATA_EXPIRED,,,,,,'
        ]
        assert "Joined for 1 " in command("demographics")
    finally:
        server.__exit__(None, None, None)
        log.close()
    workflows.export(study, tmp_path / "out")
    row = read_csv(tmp_path / "out" / "data" / "source-participants_data.csv")[0]
    assert {name: value for name, value in row.items() if name.startswith("prolific_")} == {
        **{"prolific_age": "31", "prolific_fluent_languages": "English, Tamil"},
        "prolific_handedness": "Left",
    }
    files = [*laptop.rglob("*.*"), *(tmp_path / "out").rglob("*.*"), tmp_path / "log"]
    written = "".join(printed).encode() + b"".join(file.read_bytes() for file in files)
    for private in (
        TOKEN,
        *(ids(n)[key] for n in range(5) for key in ("PROLIFIC_PID", "SESSION_ID")),
    ):
        assert private.encode() not in written


@pytest.mark.slow
def test_a_study_that_would_leave_people_unpaid_is_not_published(study, prolific, tmp_path):
    port, laptop = free_port(), short_study(tmp_path / "laptop")
    for folder in (study, laptop):
        configure(folder, url=f"http://127.0.0.1:{port}")
    serve_once(laptop)
    workflows.ProlificStudy(laptop).create()
    with serving(study, port), pytest.raises(CotrialError, match="other completion codes"):
        workflows.ProlificStudy(laptop).publish(yes)
    with pytest.raises(CotrialError, match="pass --new"):
        workflows.ProlificStudy(laptop).create()
    configure(laptop, payment={"hourly_rate": 20})
    with serving(laptop, port):
        configure(laptop, payment={"hourly_rate": 15})
        with pytest.raises(CotrialError, match="Restart the server"):
            workflows.ProlificStudy(laptop).publish(yes)
    configure(laptop, ethics="")
    with serving(laptop, port), pytest.raises(CotrialError, match="previews only"):
        workflows.ProlificStudy(laptop).publish(yes)
    configure(laptop, payment={"hourly_rate": 20})
    with pytest.raises(CotrialError, match="pays less than the consent form"):
        workflows.ProlificStudy(laptop).publish(yes)
    assert "transition" not in prolific.calls


def test_a_returned_submission_frees_its_place_at_once(app, study, prolific):
    Visitor(app, ids(1)).start().answer(2)
    prolific.add(ids(1), "RETURNED")
    assert workflows.ProlificStudy(study, study_id=STUDY).reconcile()[0].verdict == "left"
    Visitor(app, ids(2)).agree()
    assert [each.condition for each in overview.standings(app.served.database)] == [0, 0]


@pytest.mark.slow
def test_bonuses_from_a_table_and_amounts_that_are_mistakes(study, prolific, tmp_path):
    serve_once(study)
    account, table = workflows.ProlificStudy(study, study_id=STUDY), tmp_path / "bonuses.csv"
    for number in range(205):
        prolific.add(ids(number))
    rows = [f"{key};{0.01 * n + 0.29:.2f}" for n, key in enumerate(prolific.submissions)]
    table.write_text("\n".join(["Participant;Amount", *rows]))
    assert account.bonus(lambda question: False, file=table).paid == []
    assert len(account.bonus(yes, file=table).paid) == 205
    assert [each["bonuses"] for each in prolific.submissions.values()] == [
        [n + 29] for n in range(205)
    ]
    first = ids(0)["SESSION_ID"]
    for amount, to, words in [
        *(
            (wrong, [first], "major units")
            for wrong in ("150", "-1", "0.005", "1,50", "NaN", "inf")
        ),
        ("1", ["nobody"], "names no submission"),
        ("1", [first, first], "named twice"),
        ("1", [first], "another --label"),
    ]:
        with pytest.raises(CotrialError, match=words):
            account.bonus(yes, amount, to)
    assert prolific.calls.count("pay") == 2


def test_prolific_is_waited_for_and_a_draft_is_never_made_twice(study, prolific, monkeypatch):
    configure(study, url="https://lab.example.org")
    serve_once(study)
    prolific.faults = {"create": [429, "lost reply"], "show": [502]}
    start = time.monotonic()
    with pytest.raises(CotrialError, match="status 504"):
        workflows.ProlificStudy(study).create()
    assert time.monotonic() - start > 1
    assert workflows.ProlificStudy(study, study_id=STUDY).status().status == "UNPUBLISHED"
    assert prolific.calls[:4] == ["create", "create", "show", "show"]
    monkeypatch.setenv("PROLIFIC_TOKEN", "wrong")
    with pytest.raises(CotrialError, match="does not accept the token"):
        workflows.ProlificStudy(study).create()


def test_signed_links(study, prolific):
    address = "https://lab.example.org/study/"
    configure(study, url=address, prolific={"signed_links": True, "workspace_id": "w1"})
    serve_once(study)
    workflows.ProlificStudy(study).create()
    assert prolific.study["is_external_study_url_secure"] is True
    with application(study) as app:
        expired = signed(ids(1), address, exp=int(time.time()) - 60)
        for query in (
            ids(1),
            expired,
            signed(ids(1), address, key="a forger's"),
            signed(ids(1), "https://other.example/"),
            signed(ids(1), address, iss="https://other.example"),
            signed(ids(1), address, prolific=ids(1) | {"workspace_id": "w2"}),
            signed(ids(2), address) | ids(1),
        ):
            assert Visitor(app, query).reply.status_code == 403
        assert Visitor(app).title == "This link is not complete"

        visitor = Visitor(app, signed(ids(1), address + "?PROLIFIC_PID=x"))
        assert "prolific_token" not in visitor.here  # So a reload cannot depend on it.
        visitor.reload().start().answer(2)
        assert visitor.open(expired).title == "task"
        assert Visitor(app, expired).reply.status_code == 403
        assert Visitor(app, signed(ids(1), address)).load().name == visitor.name


@pytest.mark.parametrize(("promised", "workspace"), [("USD", "GBP"), ("GBP", "USD")])
def test_the_currency_is_the_workspaces_when_creating_and_publishing(
    study, prolific, promised, workspace
):
    configure(study, url="https://lab.example.org", payment={"currency": promised})
    serve_once(study)
    prolific.currency, refusal = workspace, f"promises {promised}.*in {workspace}"
    with pytest.raises(CotrialError, match=refusal):
        workflows.ProlificStudy(study).create()
    assert prolific.study is None

    prolific.currency = promised
    assert workflows.ProlificStudy(study).create().currency == promised
    prolific.currency = workspace  # The draft is moved to another workspace.
    with pytest.raises(CotrialError, match=refusal):
        workflows.ProlificStudy(study).publish(yes)
    assert "transition" not in prolific.calls
    prolific.add(ids(1))
    asked = []
    workflows.ProlificStudy(study).bonus(asked.append, "1", [ids(1)["SESSION_ID"]])
    workflows.ProlificStudy(study).approve(asked.append, [ids(1)["SESSION_ID"]])
    assert [(workspace in each, promised in each) for each in asked] == [(True, False)] * 2


@pytest.mark.parametrize(
    ("currency", "rate", "words"),
    [("USD", 7.9, "minimum of 8 USD"), ("GBP", 5.9, "minimum of 6 GBP"), ("EUR", 20, "not in EUR")],
)
def test_pay_that_prolific_does_not_allow_is_refused(study, prolific, currency, rate, words):
    payment = {"currency": currency, "hourly_rate": rate, "minutes": 30}
    configure(study, url="https://lab.example.org", payment=payment)
    serve_once(study)
    prolific.currency = currency
    with pytest.raises(CotrialError, match=words):
        workflows.ProlificStudy(study).create()
    if currency != "EUR":
        configure(study, payment={"hourly_rate": rate + 0.1})
        workflows.ProlificStudy(study).create()
        prolific.study["estimated_completion_time"] = 31  # It is edited on Prolific.
        with pytest.raises(CotrialError, match=words):
            workflows.ProlificStudy(study).publish(yes)


def test_prolifics_own_preview_is_named_and_stays_out_of_the_analysis(
    app, study, prolific, tmp_path, monkeypatch
):
    workflows.ProlificStudy(study).create()
    preview = Visitor(app, ids(9, session="0k3v8x2mq1za")).start().finish()
    person = Visitor(app, ids(1)).start().finish()
    pilot = Visitor(app, ids(2) | {"STUDY_ID": "another"}).start().finish()
    prolific.add(ids(1))
    workflows.export(study, tmp_path / "out", xlsx=False)
    before = download(app, study, tmp_path / "before.sqlite")

    said = CliRunner().invoke(cli, ["prolific", "reconcile", str(study)]).output
    for words in (
        f"{preview.name}, {preview.session['total']} trials",
        "--study another",
        "21 days",
    ):
        assert words in said
    assert set(workflows.responses(study)["agent"]) == {person.name, pilot.name}
    workflows.export(study, tmp_path / "out", xlsx=False)
    assert preview.name not in (tmp_path / "out/data/source-people_data.csv").read_text()
    Visitor(app).agree()
    assert overview.standings(app.served.database)[-1].condition == 0  # Its place is free again.
    after = download(app, study, tmp_path / "after.sqlite")

    prolific.add(ids(9, session="0k3v8x2mq1za"))  # It was no preview after all.
    workflows.ProlificStudy(study).reconcile()
    assert preview.name in set(workflows.responses(study)["agent"])

    monkeypatch.delenv("DATABASE_URL", raising=False)
    workflows.import_responses(laptop := short_study(tmp_path / "laptop"), [after, before])
    assert set(workflows.responses(laptop)["agent"]) == {person.name, pilot.name}


@pytest.mark.slow
def test_publishing_sets_aside_whoever_tried_the_draft(study, prolific):
    configure(study, url=f"http://127.0.0.1:{(port := free_port())}")
    with serving(study, port) as url:
        (account := workflows.ProlificStudy(study)).create()
        preview = Visitor(url, ids(9)).start().answer(3)
        account.publish(yes)
    assert [visit.pseudonym for visit in account.unlisted] == [preview.name]
    assert all_people(Study(study)).trials == []


def test_the_dashboard_says_who_is_owed_pay_and_what_pays_them(app, study, prolific):
    (account := workflows.ProlificStudy(study)).create()
    done, late = (Visitor(app, ids(n)).start().finish() for n in (1, 2))
    Visitor(app, ids(3)).start().answer(2)
    local = Visitor(app).start().finish()
    prolific.add(ids(1))
    prolific.add(ids(2), "TIMED-OUT")

    def owed():
        section = dashboard(app, study).reply.text.partition("Owed pay")[2].partition("<h2>")[0]
        return re.findall("<code>([0-9a-f]{12})<", section), "prolific approve" in section

    assert owed() == ([done.name, late.name, local.name], True)
    account.approve(yes)
    assert owed() == ([late.name, local.name], True)
    account.bonus(yes, account.status().reward, [late.name], label="reward")
    assert owed() == ([local.name], False)
