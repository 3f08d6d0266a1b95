"""The server's routes and its database, without a browser."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from helpers.studies import configure

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.experiment_server.app import create_app
from cotrial.experiment_server.schema import metadata
from cotrial.experiment_server.store import Store
from cotrial.stimuli.study import Study


@pytest.fixture
def database(study):
    return study / "data" / "participants.sqlite"


@pytest.fixture
def store(database):
    with closing(Store(database)) as store:
        yield store


@pytest.fixture
def app(study, store):
    return create_app(Study(study), store)


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(sql).fetchall()


class Visitor:
    def __init__(self, app):
        self.client = app.test_client()
        self.version = re.search(r'name="version" value="(\w+)"', self.page())[1]

    def page(self):
        return self.client.get("/").text

    def choose(self, choice="agree"):
        self.client.post("/consent", data={"choice": choice, "version": self.version})
        self.session = self.client.get("/api/session").json
        return self

    def send(self, *sequences, **changes):
        answers = [{"sequence": n, "response": "f", "rt_ms": 500.5} | changes for n in sequences]
        body = {"participant": self.session["participant"], "answers": answers}
        return self.client.post("/api/answers", json=body)


def test_the_migrations_build_the_schema(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_of_a_later_release_is_refused(store, database):
    query(database, "update alembic_version set version_num = '9999'")
    with pytest.raises(CotrialError, match="later release"):
        Store(database)


def test_nothing_is_stored_without_agreement(app, database):
    visitor = Visitor(app).choose("decline")
    assert visitor.client.post("/api/answers", json={}).status_code == 403
    visitor.version = "an older form"
    visitor.choose()
    assert query(database, "select * from participants") == []


def test_an_agreement_records_the_form_that_was_shown_once(app, database):
    visitor = Visitor(app).choose().choose()
    [(version, text)] = query(
        database,
        "select version, markdown from participants, consent_forms where consent_version = version",
    )
    assert version == visitor.version
    assert re.search(r"about \d+ minutes.*\d\.\d\d USD", text)


def test_a_trial_is_stored_once_and_never_overwritten(app, store):
    visitor = Visitor(app).choose()
    assert visitor.send(1, 0, 0).json == {"stored": [1, 0, 0]}
    assert visitor.send(0, 1, 2, response="j").json == {"stored": [0, 1, 2]}
    assert [row["key"] for row in store.responses()] == ["f", "f", "j"]


def test_simultaneous_participants_get_their_own_lists_and_rows(app, store, database):
    def take_part(_):
        visitor = Visitor(app).choose()
        return [visitor.send(n // 2).status_code for n in range(10)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(take_part, range(24))) == [[200] * 10] * 24
    assert sorted(query(database, "select arrival from participants")) == [(n,) for n in range(24)]
    assert len(store.responses()) == 24 * 5


def test_there_is_no_debrief_or_code_until_every_trial_is_stored(app, store):
    visitor = Visitor(app).choose()
    code = visitor.session["participant"]
    visitor.send(*(n for n in range(visitor.session["total"]) if n != 7))
    visitor.client.post("/complete")
    assert 'id="stage"' in visitor.page()
    assert [trial["sequence"] for trial in visitor.client.get("/api/session").json["trials"]] == [7]
    visitor.send(7)
    assert "repetition priming" in visitor.page()
    assert store.responses()[0]["completed"] == 0
    visitor.client.post("/complete")
    assert code in visitor.page()
    assert store.responses()[0]["completed"] == 1


@pytest.mark.parametrize(
    "change",
    [
        {"sequence": 9999},
        {"sequence": -1},
        {"response": "q"},
        {"response": "f" * 500},
        {"rt_ms": -1},
        {"rt_ms": float("nan")},
        {"correct": 1},
    ],
)
def test_an_impossible_answer_is_refused(app, store, change):
    assert Visitor(app).choose().send(0, **change).status_code == 400
    assert store.responses() == []


def test_one_participant_cannot_answer_for_another(app, store):
    one, other = Visitor(app).choose(), Visitor(app).choose()
    other.session = one.session
    assert other.send(0).status_code == 403
    assert other.client.post("/api/answers", data=b"x" * 300_000).status_code == 413
    assert store.responses() == []


@pytest.mark.parametrize(
    "change",
    [{"seed": 2}, {"timing": {"ending_ms": 900}}, {"categorization": {"keys": ["d", "k"]}}],
)
def test_the_design_cannot_change_under_participants(study, store, app, change):
    Visitor(app).choose()
    configure(study, title="Harmless")
    create_app(Study(study), store)
    configure(study, **change)
    with pytest.raises(CotrialError, match="changed since people took part"):
        create_app(Study(study), store)


def test_the_experimenters_text_stays_text(study, store):
    configure(study, title="<i>{{ 7*7 }}</i>", contact="a_b_@lab.example [x](y)")
    (study / "consent.md").write_text("# {{ title }}\n<script>x</script>\n\n{{contact}}")
    page = Visitor(create_app(Study(study), store)).page()
    assert "<h1>&lt;i&gt;{{ 7*7 }}&lt;/i&gt;</h1>" in page
    assert "<script>" not in page
    assert "a_b_@lab.example [x](y)" in page
    (study / "consent.md").write_text("{{ minute }}")
    with pytest.raises(CotrialError, match="Did you mean 'minutes'"):
        workflows.check(study)
