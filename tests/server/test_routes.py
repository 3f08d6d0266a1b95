"""The participant's way, and who may see or do what."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers.studies import configure
from helpers.visitors import Visitor, application, hidden_fields, ids, secret_of
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.experiment_server.assignment import next_condition
from cotrial.experiment_server.store import overview, schema, trials


def row_counts(app):
    with app.served.database.reading() as connection:
        tables = (table for table in schema.metadata.sorted_tables if table is not schema.generated)
        return {t.name: connection.scalar(select(func.count()).select_from(t)) for t in tables}


def test_nothing_is_stored_without_agreement_and_prolific_gets_its_codes(app):
    codes = app.served.codes
    assert Visitor(app, ids(1)).submit("consent", choice="decline").code == codes["no_consent"]
    assert Visitor(app).submit("consent", choice="decline").code is None
    phone = Visitor(app, ids(2), {"User-Agent": "Mozilla/5.0 (iPhone) Mobile"})
    assert (phone.title, phone.code) == (
        "This study needs a computer",
        codes["incompatible_device"],
    )
    stale = Visitor(app, ids(3)).submit("consent", choice="agree", version="an older form")
    assert "I agree" in stale.reply.text
    stale.name = "0" * 12
    assert stale.send(0).status_code == 403
    for query in ({**ids(4), "PROLIFIC_PID": "{{%PROLIFIC_PID%}}"}, {"PROLIFIC_PID": "a" * 24}):
        assert Visitor(app, query).title == "This link is not complete"
    assert not any(row_counts(app).values())


def test_a_participant_keeps_the_form_that_they_agreed_to(study, backend):
    with application(study) as app:
        visitor = Visitor(app)
        form = visitor.reply
        visitor.agree().reply = form
        visitor.agree().reply = form
        assert visitor.submit("consent", choice="decline").title == "Before you start"
        assert row_counts(app)["participants"] == 1
    configure(study, payment={"hourly_rate": 99})
    with application(study) as visitor.client.application:
        copy = visitor.get(visitor.own("consent-copy"))
    assert "attachment" in copy.headers["Content-Disposition"]
    assert re.search(r"about \d+ minutes.*?\d\.\d\d USD", form.text)[0] in copy.text
    assert re.search(rf"version {hidden_fields(form.text)['version']} .* on 20\d\d-", copy.text)


@pytest.mark.parametrize("change", ["an empty field", "a note"])
def test_a_form_with_placeholders_serves_previews_only(study, change):
    if change == "a note":
        (study / "consent.md").write_text("Approved by [[the board [and number]]].")
    else:
        configure(study, ethics="")
    assert "previews only" in workflows.check(study).notes[-1]
    with application(study) as app:
        assert Visitor(app, ids(1)).title == "This study is not open"
        early = Visitor(app).start().finish()
        assert trials.responses(app.served.database) == []
        assert early.get("health").json["open"] is False
    (study / "consent.md").write_text("A form [[1]](https://example.org/1) that is whole.")
    with application(study) as early.client.application:
        assert "Preview" not in early.open().start().answer(1).reply.text
    assert len(workflows.responses(study)) == 1


def test_the_check_has_two_tries_and_a_failure_frees_its_place(app):
    visitor = Visitor(app, ids(1)).agree()
    first_try = visitor.reply
    visitor.submit("check")  # Nothing chosen.
    for _ in range(2):  # A double click.
        visitor.reply = first_try
        assert "second try" in visitor.check(right=False).reply.text
    assert visitor.get(visitor.own("api/session")).status_code == 403
    second_try = visitor.reply
    assert visitor.check(right=False).code == app.served.codes["failed_check"]
    visitor.reply = second_try
    assert visitor.submit("check", attempt=2).code == app.served.codes["failed_check"]
    assert Visitor(app, ids(1)).code == app.served.codes["failed_check"]

    assert Visitor(app).agree().check(right=False).check().title == "task"
    assert [each.condition for each in overview.standings(app.served.database)] == [0, 0]


def test_closing_questions_come_before_the_debrief_and_are_kept_once(app):
    visitor = Visitor(app).start().answer()
    questions = visitor.reply
    assert "priming" not in questions.text
    replies = {"question-noticed": "Perhaps", "question-first_language": " Tamil\0 "}
    assert "repetition priming" in visitor.submit("questions", **replies).reply.text
    visitor.reply = questions
    assert (
        visitor.submit("questions", **{"question-strategy": "late"}).submit("complete").code
        == visitor.name
    )
    assert overview.all_details(app.served.database) == {
        visitor.name: {"question_first_language": "Tamil\ufffd"}
    }


@pytest.mark.parametrize(
    "change",
    [
        *({"sequence": 9999}, {"sequence": -1}, {"response": "q"}, {"response": "f" * 500}),
        *({"rt_ms": -1}, {"rt_ms": float("nan")}, {"rt_ms": None}, {"correct": 1}),
        {"dropped_frames": 2**40},
    ],
)
def test_an_impossible_answer_is_refused(study, change):
    with application(study) as app:
        assert Visitor(app).start().send(0, **change).status_code == 400
        assert row_counts(app)["trials"] == 0


def test_a_failed_commit_acknowledges_nobody(app, monkeypatch, caplog):
    visitors = [Visitor(app).start() for _ in range(6)]

    def full_disk():
        raise OperationalError("", None, Exception("disk full\nDETAIL: a private row"))

    with monkeypatch.context() as patch, ThreadPoolExecutor(6) as pool:
        patch.setattr(app.served.database, "writing", full_disk)
        assert {reply.status_code for reply in pool.map(lambda v: v.send(0), visitors)} == {503}
    assert "disk full" in caplog.text
    assert "private" not in caplog.text
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda visitor: [visitor.send(n // 2) for n in range(10)], visitors))
    assert row_counts(app)["trials"] == 30


def test_a_participant_reaches_nobody_elses_data_and_no_dashboard(app):
    one, other = Visitor(app, ids(1)).start().answer(2), Visitor(app, ids(2)).start()
    other.name = one.name
    assert other.send(5).status_code == 403
    for path in ("", "withdraw", "consent-copy", "api/session"):
        assert other.get(f"{path}?participant={one.name}").status_code == 403
    form = hidden_fields(other.follow("withdraw").reply.text)
    assert other.post(f"withdraw?participant={one.name}", data=form).status_code == 403
    for code in (one.name, f"{one.name}-{'0' * 20}", ids(1)["PROLIFIC_PID"], "", "é"):
        assert "nothing has been erased" in other.post("withdraw", data={"code": code}).text
    rules = [rule for rule in app.url_map.iter_rules() if rule.rule.startswith("/dashboard")]
    assert len(rules) > 5
    for rule in rules:
        path = re.sub("<.*>", "trials", rule.rule)
        for method in rule.methods - {"OPTIONS"}:
            for headers in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer é"}):
                reply = other.client.open(path, method=method, headers=headers, data={"secret": ""})
                assert reply.status_code in (401, 403)
                assert one.name not in reply.text
    assert row_counts(app)["trials"] == 2


def test_a_shared_browser_does_not_join_two_peoples_data(app):
    visitor = Visitor(app, ids(1)).start().answer(2)
    first = visitor.name
    visitor.open(ids(2))
    assert visitor.start().name != first
    assert 'name="code"' in visitor.get("withdraw").text  # As the first one's consent copy has it.
    assert visitor.open(ids(1)).load().name == first
    assert visitor.open(ids(1, "afurthersubmission")).reply.status_code == 409


def test_another_site_cannot_act_for_a_participant_or_the_experimenter(app, study):
    visitor = Visitor(app).start()
    own = visitor.own("withdraw")
    visitor.post("dashboard", data={"secret": secret_of(study).value})
    erase = {"participant": visitor.name, "confirmed": "yes"}
    for path, form, data in (
        (own, own, {}),
        ("dashboard/erase", "dashboard", erase),
    ):
        assert visitor.post(path, data=data).status_code == 403
        data |= hidden_fields(visitor.get(form).text)
        for foreign in ({"Origin": "https://other.example"}, {"Sec-Fetch-Site": "same-site"}):
            assert visitor.client.post(path, data=data, headers=foreign).status_code == 403
    assert row_counts(app)["participants"] == 1
    assert "default-src 'none'" in visitor.reply.headers["Content-Security-Policy"]


@pytest.mark.slow
def test_limits_stop_a_flood_and_not_a_classroom(study):
    with application(study) as app:
        classroom = [Visitor(app).agree() for _ in range(200)]
        assert {visitor.title for visitor in classroom} == {"Before you start"}
        flooder = classroom[0].check().load()
        assert flooder.post("api/answers", data=b"x" * 300_000).status_code == 413
        refused = next(r for _ in range(3000) if (r := flooder.send(0)).status_code != 200)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert classroom[1].check().load().send(0).status_code == 200
        guesses = [flooder.post("dashboard", data={"secret": "x"}).status_code for _ in range(110)]
        assert (guesses[0], guesses[-1]) == (403, 429)
        assert flooder.post("dashboard", data={"secret": secret_of(study).value}).status_code == 200


def test_the_dashboard_shows_progress_flags_and_pay(app, study):
    Visitor(app, ids(1)).start().answer(3, pasted=True).finish()
    Visitor(app).start().answer(2)
    signed_in = Visitor(app, headers={"Authorization": f"Bearer {secret_of(study).value}"})
    page = re.sub(r"\s+", " ", re.sub("<[^>]+>", " ", signed_in.get("dashboard").text))
    for words in ("Completed 1 of 48", "Active 1", "Pasted 3 1", "USD an hour", "list 1 1 0 0"):
        assert words in page
    assert ids(1)["PROLIFIC_PID"] not in page + signed_in.get("dashboard/trials.csv").text


def test_the_experimenters_text_stays_text_and_can_be_translated(study):
    configure(study, title="<i>{{ 7*7 }}</i>", contact="a_b_@lab.example [[x]](y)", language="de")
    (study / "consent.md").write_text("# {{ title }}\n<script>x</script>\n\n{{contact}}")
    (study / "texts.toml").write_text('[consent]\nagree = "<b>Ja</b>, {contact}"')
    with application(study) as app:
        page = Visitor(app).reply.text
    assert "<h1>&lt;i&gt;{{ 7*7 }}&lt;/i&gt;</h1>" in page
    assert "&lt;b&gt;Ja&lt;/b&gt;, a_b_@lab.example [[x]](y)" in page
    assert "<script>" not in page
    assert "Preview" not in page
    assert 'lang="de"' in page
    configure(study, contact="word_lab@example.org")
    (study / "consent.md").write_text("Write to <{{ contact }}>.")
    with application(study) as app:
        assert 'href="mailto:word_lab@example.org"' in Visitor(app).reply.text
    for name, text, words in [
        ("texts.toml", '[consent]\nagre = "Ja"', "Did you mean 'consent.agree'"),
        ("texts.toml", '[task]\ntitle = "Aufgabe {number}"', r"should have \{count\}, \{number\}"),
        ("consent.md", "{{ minute }}", "Did you mean 'minutes'"),
    ]:
        (study / name).write_text(text)
        with pytest.raises(CotrialError, match=words):
            workflows.check(study)


@given(st.lists(st.booleans(), max_size=80))
def test_whoever_drops_out_the_places_in_each_tasks_lists_stay_within_one(stays):
    lists, taken = [(n % 4, n % 3) for n in range(48)], dict.fromkeys(range(48), 0)
    for stayed in stays:
        taken[next_condition(lists, taken)] += stayed
        for task, count in enumerate((4, 3)):
            filled = [sum(n for c, n in taken.items() if lists[c][task] == k) for k in range(count)]
            assert max(filled) - min(filled) <= 1
