"""Migrations, copies, and erasure."""

import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from helpers.prolific import STUDY
from helpers.studies import cotrial, read_csv, short_study
from helpers.visitors import Visitor, application, ids, secret_of
from sqlalchemy import event, text

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.experiment_server.store import overview
from cotrial.experiment_server.store.schema import metadata
from cotrial.stimuli.study import Study

PRIVATE = "a-very-private-answer"
NO_WAITING = "PRAGMA busy_timeout = 0"


def bytes_under(*folders):
    return b"".join(p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file())


def database_bytes(app, study):
    """In another process: closing the file here would drop the locks of the app's connections."""
    if app.served.database.is_sqlite:
        return subprocess.check_output(["cat", *study.glob("data/participants.sqlite*")])
    with app.served.database.reading() as connection:
        connection.execute(text("CHECKPOINT"))
        files = "SELECT pg_relation_filepath(oid) FROM pg_class WHERE relnamespace = 2200"  # public
        return b"".join(
            connection.scalars(text(f"SELECT pg_read_binary_file(f) FROM ({files}) t(f)"))
        )


def test_the_migrations_build_the_schema_and_a_later_one_is_refused(app, study):
    with app.served.database.writing() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(CotrialError, match="later release"):
        workflows.responses(study)


@pytest.mark.slow
def test_a_backup_of_a_busy_server_is_of_one_moment_and_restores(
    app, study, tmp_path, postgres, monkeypatch
):
    with ThreadPoolExecutor(3) as pool:
        busy = [pool.submit(lambda n=n: Visitor(app, ids(n)).start().finish()) for n in range(12)]
        for number in range(3):
            workflows.backup(study, path := tmp_path / f"{number}.sqlite")
            with closing(sqlite3.connect(path)) as copy:
                assert copy.execute("PRAGMA foreign_key_check").fetchall() == []
                assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    last = busy[-1].result()
    assert "12 participants" in cotrial("backup", study, "--out", tmp_path / "b.sqlite").stdout
    assert "exists already" in cotrial("backup", study, "--out", tmp_path / "b.sqlite").stderr
    assert {path.suffix for path in tmp_path.glob("*.*")} == {".sqlite"}
    before, standings = workflows.responses(study), overview.standings(app.served.database)
    with pytest.raises(CotrialError, match="has participants already"):
        workflows.restore(study, tmp_path / "0.sqlite")

    monkeypatch.setenv("DATABASE_URL", postgres())
    moved = short_study(tmp_path / "moved")
    assert workflows.restore(moved, tmp_path / "b.sqlite") == 12
    assert workflows.responses(moved).equals(before)
    with application(moved) as other:
        assert overview.standings(other.served.database) == standings
        assert Visitor(other, ids(11)).code == last.code


@pytest.mark.slow
def test_a_wrong_database_url_is_explained_without_its_password(study, monkeypatch):
    for url, words in [("mysql://u:hunter2@h/d", "should be postgresql"), ("hunter2", "should be")]:
        monkeypatch.setenv("DATABASE_URL", url)
        assert words in (message := cotrial("serve", study).stderr)
        assert "hunter2" not in message
    (study / "data").mkdir(exist_ok=True)
    (study / "data" / "participants.sqlite").touch()
    assert "there is also" in cotrial("serve", study).stderr


@pytest.mark.parametrize("way", ["in the browser", "by code", "by command", "on the dashboard"])
@pytest.mark.slow
def test_erased_data_are_really_gone_and_their_owner_is_still_paid(
    app, study, tmp_path, prolific, monkeypatch, way
):
    others = [Visitor(app, ids(n)).start() for n in (2, 3)]
    person, link = Visitor(app, ids(1)).start(), ids(1)
    for trial in person.session["trials"]:
        typed = trial["screens"][0]["kind"] == "typed"
        person.send(trial["sequence"], response=PRIVATE if typed else "f")
        for other in others:
            other.send(trial["sequence"])
    person.finish(strategy=PRIVATE)
    derived = Study(study).person_folder(person.name) / "runs" / "batch.json"
    derived.parent.mkdir(parents=True)
    derived.write_text(PRIVATE)
    (table := tmp_path / "survey.csv").write_text(
        f"subject,word,rt_ms,response\n{link['PROLIFIC_PID']},cat,500,{PRIVATE}\n"
    )
    with monkeypatch.context() as patch:
        patch.setenv("COTRIAL_SECRET", "a secret that was changed afterwards")
        workflows.import_responses(study, table, task="survey")
    workflows.export(study, tmp_path / "out")
    (old := tmp_path / "old.csv").write_bytes(
        (tmp_path / "out/data/source-people_data.csv").read_bytes()
    )
    assert PRIVATE.encode() in database_bytes(app, study)

    if way == "in the browser":
        form = person.follow("withdraw").reply
        for _ in range(2):  # A double click.
            person.reply = form
            assert person.submit("withdraw").code == app.served.codes["completed"]
        assert person.reload().title == "You have withdrawn"
        assert f'data-forget="{person.name}"' in person.reply.text
    elif way == "by code":
        code = person.withdrawal_code
        assert (
            Visitor(app).submit("withdraw", code=f" {code.upper()}").title == "You have withdrawn"
        )
    elif way == "by command":
        assert cotrial("erase", study, link["PROLIFIC_PID"], input="n\n").returncode == 0
        assert derived.exists()
        assert "Erased" in cotrial("erase", study, link["PROLIFIC_PID"], "--yes").stdout
    else:
        experimenter = Visitor(app).submit("dashboard", secret=secret_of(study).value)
        experimenter.submit("dashboard/erase", participant=person.name)
        assert derived.exists()
        experimenter.submit("dashboard/erase", confirmed="yes")

    workflows.import_responses(study, old)
    workflows.export(study, tmp_path / "out", xlsx=False)
    everything = database_bytes(app, study) + bytes_under(
        study / "data" / "people", tmp_path / "out"
    )
    for trace in (PRIVATE, link["PROLIFIC_PID"], link["SESSION_ID"]):
        assert trace.encode() not in everything
    assert set(workflows.responses(study)["agent"]) == {other.name for other in others}
    assert person.send(0).status_code == 410
    back = Visitor(app, link)
    assert (back.title, back.code) == (
        "Your answers have been erased",
        app.served.codes["completed"],
    )
    prolific.add(link)
    prolific.add(ids(1, "afurthersubmission"))
    found = workflows.ProlificStudy(study, study_id=STUDY).reconcile()
    assert [each.verdict for each in found] == ["approve", "review"]


def test_an_erasure_that_another_reader_holds_up_is_reported(study, caplog):
    with application(study) as app:
        Visitor(app, ids(1)).start().answer(2)
        database = app.served.database
        with closing(sqlite3.connect(database.name)) as viewer:
            viewer.executescript("BEGIN; SELECT * FROM trials")
            event.listen(database.engine, "checkout", lambda c, *_: c.execute(NO_WAITING))
            database.scrub()
        assert "erased data are still in its files" in caplog.text
        caplog.clear()
        database.scrub()
        assert not caplog.text


def test_the_download_is_analysed_elsewhere_without_ids_and_carries_erasures(
    app, study, tmp_path, monkeypatch
):
    people = [Visitor(app, ids(n)).start().finish(noticed="Yes") for n in (1, 2)]
    Visitor(app, {"preview": secret_of(study).key("preview")}).start().answer(2, rt_ms=777.0)
    experimenter = Visitor(app).submit("dashboard", secret=secret_of(study).value)
    workflows.erase(study, people[0].name)
    before, download = workflows.responses(study), experimenter.get("dashboard/data").data
    assert "777.0" in experimenter.get("dashboard/previews.csv").text

    monkeypatch.delenv("DATABASE_URL", raising=False)
    laptop = short_study(tmp_path / "laptop")
    (derived := Study(laptop).person_folder(people[0].name)).mkdir(parents=True)
    (file := tmp_path / "download.sqlite").write_bytes(download)
    workflows.import_responses(laptop, file)
    assert not derived.exists()
    assert workflows.responses(laptop).equals(before)
    workflows.export(laptop, tmp_path / "out")
    [row] = read_csv(tmp_path / "out" / "data" / "source-participants_data.csv")
    assert (row["agent"], row["question_noticed"]) == (people[1].name, "Yes")
    for private in (*ids(2).values(), app.served.codes["completed"], "127.0.0.1"):
        assert private.encode() not in download + bytes_under(laptop, tmp_path / "out")
    for name in (people[1].name, ids(2)["PROLIFIC_PID"]):
        with pytest.raises(CotrialError, match="on the dashboard, then download"):
            workflows.erase(laptop, name)
    (empty := tmp_path / "empty.sqlite").touch()
    for wrong, words in {file: "no backup", empty: "not a"}.items():
        with pytest.raises(CotrialError, match=words):
            workflows.restore(new := short_study(tmp_path / wrong.stem), wrong)
        assert not list(new.glob("data/*.sqlite"))
