"""Faults that have cost online studies their data: those of the server and of Prolific."""

import asyncio
import itertools
import random
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import openpyxl
import pytest
from helpers import crowd
from helpers.prolific import STUDY
from helpers.studies import configure, cotrial, serving, short_study
from helpers.visitors import Visitor, application, ids, secret_of, serve_once
from sqlalchemy import update

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.experiment_server.store import overview, schema, trials

AWKWARD = ["café", 'say "a,b"', "two\nlines", "=1+1", "NA", "null", "TRUE", "'tis", "007", " -x "]


def lists_taken(served, keep=lambda standing: True):
    return Counter(
        served.experiment.lists(s.condition)[0]
        for s in overview.standings(served.database)
        if keep(s)
    )


@pytest.mark.slow
def test_02_every_acknowledged_trial_outlives_a_kill_as_300_finish(study, backend):
    async def finish_together():
        with ExitStack() as running:
            url = running.enter_context(serving(study))
            people = await crowd.crowd(url, 300)
            for person in people:
                person.answered = person.total
            sending = [asyncio.create_task(person.deliver(url)) for person in people]
            for done in itertools.islice(asyncio.as_completed(sending), 60):
                await done
        await asyncio.gather(*sending)
        acknowledged = {(p.name, crowd.rt_of(p.name, n)) for p in people for n in p.acknowledged}
        assert sum(bool(person.acknowledged) for person in people) >= 60
        assert acknowledged <= set(workflows.responses(study)[["agent", "rt_ms"]].itertuples(False))
        with serving(study, urlsplit(url).port):
            await asyncio.gather(*(person.flush(url) for person in people))
        await crowd.leave(people)
        return people

    people = asyncio.run(finish_together())
    assert sorted(workflows.responses(study)[["agent", "rt_ms"]].itertuples(False)) == sorted(
        (person.name, crowd.rt_of(person.name, n)) for person in people for n in range(person.total)
    )


def test_03_a_gap_refuses_completion(app):
    visitor = Visitor(app, ids(1)).agree()
    form = visitor.reply
    visitor.check().load().send(*(n for n in range(visitor.session["total"]) if n != 7))
    visitor.reply = form
    assert visitor.submit("complete").title == "task"
    assert [trial["sequence"] for trial in visitor.load().session["trials"]] == [7]
    assert app.served.codes["completed"] not in visitor.answer().reply.text
    assert visitor.finish().code == app.served.codes["completed"]


def test_06_repeated_and_reordered_requests_store_one_row_and_overwrite_none(app):
    visitor = Visitor(app).start()
    assert visitor.send(2, 0, 0).json["stored"] == [2, 0, 0]
    assert visitor.send(0, 1, 2, response="j").json["stored"] == [0, 1, 2]
    assert [
        row["response"] == "j" or row["key"] == "j" for row in trials.responses(app.served.database)
    ] == [*(False, True, False)]


def test_07_a_clean_browser_resumes_with_the_same_submission_and_otherwise_gets_a_contact(app):
    first = Visitor(app, ids(1)).start().answer(5)
    again = Visitor(app, ids(1)).load()
    assert (again.name, again.session["trials"][0]["sequence"]) == (first.name, 5)
    assert first.send(5).json == {"stored": [5], "elsewhere": True}

    stranger = Visitor(app, ids(1, session="guessed"))
    assert (stranger.reply.status_code, stranger.title) == (
        409,
        "You have opened this study before",
    )
    assert "lab@example.org" in stranger.reply.text
    for path in ("api/session", "consent-copy"):
        assert stranger.get(f"{path}?participant={first.name}").status_code == 403

    # Two consent pages were open before either was agreed to.
    one, other = Visitor(app, ids(2)), Visitor(app, ids(2, session="second"))
    assert (one.agree().title, other.agree().reply.status_code) == ("Before you start", 409)
    assert len(overview.standings(app.served.database)) == 2


@pytest.mark.slow
def test_08_a_launch_wave_over_several_workers_fills_the_lists_evenly(starter, backend):
    async def wave(url):
        await crowd.leave(await crowd.crowd(url, 100))

    configure(starter, contact="lab@example.org", ethics="a board")
    with serving(starter, workers=3) as url:
        asyncio.run(wave(url))
    with application(starter) as app:
        conditions = [each.condition for each in overview.standings(app.served.database)]
        assert conditions == [number % 48 for number in range(100)]
        assert sorted(lists_taken(app.served).values()) == [25] * 4


def test_09_previews_and_simulated_participants_count_for_nothing(app, study):
    workflows.simulate(study, 3)
    for _ in range(3):
        preview = Visitor(app, {"preview": secret_of(study).key("preview")})
        assert "Preview" in preview.start().finish().reply.text
    assert Visitor(app, {"preview": "guessed"}).reply.status_code == 403
    person = Visitor(app).start().answer(4)
    assert [s.condition for s in overview.standings(app.served.database) if not s.preview] == [0]
    humans = workflows.responses(study).query("agent_kind != 'simulated'")
    assert list(humans["agent"]) == [person.name] * 4


@pytest.mark.slow
def test_10_usable_completions_even_out_after_drop_outs_and_late_returns(app):
    served, rng, dropped = app.served, random.Random(1), []
    for number in range(60):
        visitor = Visitor(app).start().answer(3)
        on_first_list = (
            served.experiment.lists(overview.standings(served.database)[-1].condition)[0] == 1
        )
        if on_first_list and rng.random() < 0.3:
            dropped.append(visitor)
        else:
            visitor.finish()
        with served.database.writing() as connection:  # An hour goes by.
            connection.execute(
                update(schema.trials).values(received_at=datetime.now(UTC) - timedelta(hours=1))
            )
        if number == 40:
            for late in dropped[:3]:
                late.finish()
    completed = lists_taken(served, lambda standing: standing.completed_at)
    assert len(dropped) > 6
    assert abs(completed[1] - completed[2]) <= 1


@pytest.mark.parametrize(
    "change",
    [{"seed": 2}, {"timing": {"ending_ms": 900}}, {"categorization": {"keys": ["d", "k"]}}],
)
def test_11_the_trials_cannot_change_after_the_first_participant(study, backend, change):
    with application(study) as app:
        Visitor(app, {"preview": secret_of(study).key("preview")}).start().answer(2)
    configure(study, timing={"fixation_ms": 5})
    with application(study) as app:
        Visitor(app).agree()
    configure(study, title="Harmless")
    with application(study):
        configure(study, **change)
    with (
        pytest.raises(CotrialError, match="since people took part"),
        application(study),
    ):
        pass


@pytest.mark.slow
def test_17_text_stays_text_in_a_spreadsheet_and_on_import(study, backend, tmp_path, monkeypatch):
    configure(study, tasks=["cloze"])
    with application(study) as app:
        visitor = Visitor(app).start()
        for sequence, text in enumerate(AWKWARD):
            visitor.send(sequence, response=text)
        visitor.finish(strategy="=two\r\nlines")
    assert cotrial("export", study, "--out", tmp_path / "out").returncode == 0
    book = openpyxl.load_workbook(tmp_path / "out" / "people.xlsx")
    columns = {name.value: cells for sheet in book for name, *cells in sheet.columns}
    typed = [*columns["response"][: len(AWKWARD)], *columns["question_strategy"]]
    assert [(c.value, c.data_type) for c in typed] == [(t, "s") for t in [*AWKWARD, "=two\nlines"]]
    table = tmp_path / "out/data/source-people_data.csv"
    assert "'=1+1" in table.read_text("utf-8")

    before = workflows.responses(study)
    assert "already" in workflows.import_responses(study, table).notes[0]
    monkeypatch.delenv("DATABASE_URL", raising=False)
    workflows.import_responses(other := short_study(tmp_path / "other"), table)
    assert list(before["response"][: len(AWKWARD)]) == AWKWARD
    assert workflows.responses(other).equals(before)


@pytest.mark.parametrize("links", ["exact", "one too many", "none", "http://elsewhere.invalid"])
def test_18_every_page_of_submissions_is_read(study, prolific, links):
    prolific.links = links
    serve_once(study)
    for count in (0, 20, 21, 100, 301):
        for number in range(count):
            prolific.add(ids(number))
        found = workflows.ProlificStudy(study, study_id=STUDY).reconcile()
        assert [each.submission.id for each in found] == list(prolific.submissions)


def test_19_prolifics_status_wins(app, study, prolific):
    account = workflows.ProlificStudy(study)
    account.create()
    for number in (1, 2):
        Visitor(app, ids(number)).start().finish()
        prolific.add(ids(number))

    def time_one_out(question):
        prolific.add(ids(2), "TIMED-OUT")
        return True

    sent = account.approve(time_one_out)
    assert [(e.submission.status, e.verdict) for e in sent] == [
        ("APPROVED", "paid"),
        ("TIMED-OUT", "unpaid"),
    ]
    assert [s.prolific_status for s in overview.standings(app.served.database)] == [
        "APPROVED",
        "TIMED-OUT",
    ]


def test_19_a_lost_reply_to_a_bonus_never_pays_twice(app, study, prolific):
    account = workflows.ProlificStudy(study)
    account.create()
    Visitor(app, ids(1)).start().finish()
    prolific.add(ids(1))
    [own] = prolific.submissions.values()

    def bonus(**options):
        payout = account.bonus(lambda question: True, "1.05", **options)
        return len(payout.paid), len(payout.already_paid), len(payout.in_doubt)

    prolific.faults["pay"], prolific.bonus_lag = [429, "lost reply"], True
    assert [bonus(), bonus()] == [(0, 0, 1)] * 2
    prolific.bonus_lag = False
    assert [bonus(), bonus(resend=True)] == [(0, 1, 0)] * 2
    (study / "data" / "bonuses.json").unlink()  # As on another machine.
    assert (account.bonus(lambda question: True, "1.05").held_back, own["bonuses"]) == (
        [own["id"]],
        [105],
    )
    assert bonus(resend=True) == (0, 0, 0)
    prolific.faults["pay"] = [500]  # It is a further one, and the first try pays nothing.
    assert [bonus(resend=True, to=[own["id"]]), bonus()] == [(0, 0, 1)] * 2
    assert (bonus(resend=True), own["bonuses"]) == ((1, 0, 0), [105, 105])

    prolific.faults["pay"] = [400, 500]  # Neither of these pays.
    with pytest.raises(CotrialError, match="refused"):
        bonus(label="second")
    assert [bonus(label="second"), bonus(label="second")] == [(0, 0, 1)] * 2
    assert (bonus(label="second", resend=True), own["bonuses"]) == ((1, 0, 0), [105] * 3)


def test_20_flags_and_errors_never_cost_anyone_their_pay(app, study, prolific):
    configure(study, exclusions={"min_accuracy": 0.99})
    visitor = Visitor(app, ids(1)).start().answer(pasted=True, untyped=True, rt_ms=5.0)
    assert visitor.finish().code == app.served.codes["completed"]
    prolific.add(ids(1))
    [found] = workflows.ProlificStudy(study, study_id=STUDY).reconcile()
    assert found.verdict == "approve"
    assert workflows.responses(study)[["pasted", "untyped", "anticipated"]].all().all()
