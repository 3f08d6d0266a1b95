"""A study knows its database, and takes in downloads whatever its folder held before."""

import os
import shutil
import signal
import sqlite3
import subprocess
from collections import namedtuple
from contextlib import closing
from functools import partial

import pytest
from helpers.studies import COTRIAL, configure, read_csv, serving, short_study
from helpers.visitors import Visitor, application, dashboard, download, ids, serve_once

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.experiment_server.prolific.roster import LocalRoster
from cotrial.stimuli.study import Study
from cotrial.workflows.people import all_people

FILE = "data/participants.sqlite"


def agents(folder):
    return set(workflows.responses(folder)["agent"])


def names(people):
    return {person.name for person in people}


def copy_folder(source, destination):
    """In another process: closing the file here would drop the locks of the app's connections."""
    subprocess.run(["cp", "-r", source, destination], check=True)
    return destination


@pytest.mark.parametrize(
    "before", ["nothing", "a copy", "its log alone", "a damaged copy", "its own previews"]
)
def test_a_download_is_taken_in_whatever_was_there(study, tmp_path, before):
    with application(study) as app:
        people = [Visitor(app, ids(n)).start().answer() for n in range(3)]
        laptop = copy_folder(study, tmp_path / "laptop")
        older = download(app, study, tmp_path / "older.sqlite")
        gone = people.pop().withdraw()
        people += [Visitor(app, ids(n)).start().finish() for n in range(3, 9)]
        name = dashboard(app, study).get("dashboard/data").headers["Content-Disposition"]
        file = download(app, study, tmp_path / "download.sqlite")
    assert "filename=cotrial-download-20" in name
    if before in ("nothing", "its own previews"):
        shutil.rmtree(laptop / "data")
    if before == "its own previews":
        serve_once(laptop)
    elif before == "its log alone":
        (laptop / FILE).unlink()
    elif before == "a damaged copy":
        (laptop / FILE).write_bytes(b"x" * 9000)
        (laptop / f"{FILE}-wal").unlink()

    content = file.read_bytes()
    assert workflows.import_responses(laptop, file).participants == 8
    assert workflows.responses(laptop).equals(workflows.responses(study))
    assert "still stands" in workflows.import_responses(laptop, older).notes[-2]
    assert workflows.responses(laptop).equals(workflows.responses(study))
    assert gone.name not in agents(laptop) == names(people)
    assert file.read_bytes() == content


def test_a_download_in_the_databases_place_is_not_overwritten_by_a_leftover_log(study, tmp_path):
    with application(study) as app:
        people = [Visitor(app, ids(n)).start().answer() for n in range(3)]
        laptop = copy_folder(study, tmp_path / "laptop")
        people.pop().withdraw()
        people += [Visitor(app, ids(n)).start().finish() for n in range(3, 9)]
        download(app, study, laptop / FILE)
    assert (laptop / f"{FILE}-wal").stat().st_size
    assert agents(laptop) == names(people)
    with pytest.raises(CotrialError, match="copy for analysis"):
        serve_once(laptop)
    with pytest.raises(CotrialError, match="on the dashboard"):
        workflows.erase(laptop, people.pop().name)
    assert (agents(laptop), list(laptop.glob(f"{FILE}*"))) == (names(people), [])


@pytest.mark.slow
def test_the_file_alone_holds_everyone_after_ctrl_c_and_all_who_finished_before(study, tmp_path):
    def trials_in_the_file():
        shutil.copyfile(study / FILE, tmp_path / "alone.sqlite")
        with closing(sqlite3.connect(tmp_path / "alone.sqlite")) as alone:
            return alone.execute("SELECT count(*) FROM trials").fetchone()[0]

    command = [COTRIAL, "serve", study, "--port", "0"]
    # A shell's background job ignores Ctrl-C, and would pass that on.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heeding) as server:
        try:
            url = next(word for word in server.stdout.readline().split() if "http://" in word)
            server.stdout.readline()
            total = Visitor(url).start().finish().session["total"]
            assert trials_in_the_file() == total
            Visitor(url).start().answer(5)
        finally:
            server.send_signal(signal.SIGINT)
    assert trials_in_the_file() == total + 5


def test_another_studys_download_or_backup_is_refused(study, tmp_path):
    with application(study) as app:
        Visitor(app).start().answer(2)
        file = download(app, study, tmp_path / "download.sqlite")
    workflows.backup(study, backup := tmp_path / "backup.sqlite")
    configure(other := short_study(tmp_path / "other"), seed=2)
    for take in (
        lambda: workflows.import_responses(other, file),
        lambda: workflows.restore(other, backup),
    ):
        with pytest.raises(CotrialError, match="another study"):
            take()
    configure(other, seed=1, title="A second study")
    with pytest.raises(CotrialError, match="called 'Words and sentences'"):
        workflows.import_responses(other, file)
    with application(twin := short_study(tmp_path / "twin")) as app:
        own = Visitor(app).start().answer(1)
    with pytest.raises(CotrialError, match="another server's database"):
        workflows.import_responses(twin, file)
    assert agents(twin) == {own.name}
    (twin / FILE).unlink()
    with pytest.raises(CotrialError, match="not a backup of the database"):
        workflows.restore(twin, backup)
    file.write_bytes(file.read_bytes()[:20_000])
    with pytest.raises(CotrialError, match="Cannot open"):
        workflows.import_responses(study, file)


@pytest.mark.parametrize("state", ["empty", "missing", "not set"])
def test_a_lost_database_never_counts_as_nobody(study, tmp_path, monkeypatch, request, state):
    if state == "not set":
        monkeypatch.setenv("DATABASE_URL", request.getfixturevalue("postgres")())
    with application(study) as app:
        person = Visitor(app).start().answer(4)
    workflows.simulate(study, 1)
    workflows.export(study, out := tmp_path / "out", xlsx=False)
    workflows.backup(study, backup := tmp_path / "backup.sqlite")
    monkeypatch.delenv("DATABASE_URL", raising=False)
    (study / FILE).unlink(missing_ok=True)
    if state == "empty":
        (study / FILE).touch()

    for command in (
        lambda: workflows.export(study, out),
        lambda: workflows.backup(study, tmp_path / "second.sqlite"),
        lambda: workflows.erase(study, person.name),
        lambda: workflows.responses(study),
        lambda: serve_once(study),
    ):
        with pytest.raises(CotrialError, match=f"has been served, but .* is {state}"):
            command()
    assert not (tmp_path / "second.sqlite").exists()

    assert workflows.attach(study, new=True) == 0
    with pytest.raises(CotrialError, match=f"{person.name}.*--replace"):
        workflows.export(study, out)
    assert len(read_csv(out / "data/source-people_data.csv")) == 4
    workflows.export(study, out, replace=True)
    assert not (out / "data/source-people_data.csv").exists()
    assert workflows.restore(study, backup) == 1
    assert person.name in agents(study)
    with pytest.raises(CotrialError, match="--new removes nothing"):
        workflows.attach(study, new=True)


def test_a_database_serves_its_own_study_alone(study, tmp_path, postgres, monkeypatch):
    other = short_study(tmp_path / "other")
    workflows.simulate(other, 1)
    monkeypatch.setenv("DATABASE_URL", postgres())
    serve_once(served_elsewhere := short_study(tmp_path / "served"))
    monkeypatch.setenv("DATABASE_URL", postgres())
    with application(study) as app:
        person = Visitor(app).start().answer(2)
    workflows.backup(study, backup := tmp_path / "backup.sqlite")
    for folder in (other, served_elsewhere):
        for command in (workflows.responses, serve_once, lambda f: workflows.restore(f, backup)):
            with pytest.raises(CotrialError, match="does not belong"):
                command(folder)

    copy = copy_folder(study, tmp_path / "copy")
    assert agents(copy) == {person.name}
    with pytest.raises(CotrialError, match="served from another folder"):
        serve_once(copy)
    assert workflows.attach(copy) == 1
    for folder in (copy, study):
        serve_once(folder)


def test_a_file_of_another_study_is_not_read_as_the_studys_own(study, tmp_path):
    with application(other := short_study(tmp_path / "other")) as app:
        Visitor(app).start().answer(2)
    serve_once(study)
    shutil.copyfile(other / FILE, study / FILE)
    with pytest.raises(CotrialError, match="does not belong"):
        workflows.responses(study)


@pytest.mark.slow
@pytest.mark.parametrize("what", ["the folder moves", "the file is replaced", "the log is deleted"])
def test_nothing_is_acknowledged_into_a_file_that_is_gone(study, tmp_path, what):
    with serving(study) as url:
        working, done = Visitor(url).start().answer(2), Visitor(url).start().answer()
        done.submit("questions")
        moved = copy_folder(study, tmp_path / "moved")
        if what == "the folder moves":
            shutil.rmtree(study)
        elif what == "the file is replaced":
            copy_folder(study / FILE, tmp_path / "file").replace(study / FILE)
        else:
            (study / f"{FILE}-wal").unlink()
        replies = [working.send(2), done.submit("complete").reply, working.get("health")]
        assert [reply.status_code for reply in replies] == [503] * 3
        assert done.code is None
    assert agents(moved) == {working.name, done.name}


def test_health_fails_when_a_trial_could_not_be_stored(study, monkeypatch):
    with application(study) as app:
        with monkeypatch.context() as patch:
            usage = namedtuple("usage", "free")(4096)
            patch.setattr(shutil, "disk_usage", lambda path: usage)
            assert app.test_client().get("/health").status_code == 503
        with app.served.database.writing() as connection:
            connection.exec_driver_sql(
                "CREATE TRIGGER full BEFORE INSERT ON generated "
                "BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END"
            )
        assert app.test_client().get("/health").status_code == 503


def test_restore_brings_back_nobody_who_withdrew(study, backend, tmp_path, monkeypatch):
    with application(study) as app:
        gone, stays = (Visitor(app, ids(n)).start().finish() for n in (1, 2))
        workflows.backup(study, backup := tmp_path / "backup.sqlite")
        gone.withdraw()
    monkeypatch.delenv("DATABASE_URL", raising=False)
    (study / FILE).unlink(missing_ok=True)
    assert workflows.restore(study, backup) == 1
    assert ids(1)["PROLIFIC_PID"].encode() not in (study / FILE).read_bytes()
    assert agents(study) == {stays.name}
    with application(study) as app:
        assert Visitor(app, ids(1)).code == app.served.codes["completed"]


@pytest.mark.slow
@pytest.mark.parametrize("server", ["stopped", "killed"])
def test_a_read_only_study_is_exported_and_backed_up(study, tmp_path, server):
    with application(study) as app:
        Visitor(app).start().answer(3).withdraw()
        Visitor(app).start().answer(4)
        killed = copy_folder(study, tmp_path / "killed")
    folder = killed if server == "killed" else study
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def command(*arguments):
        words = [*as_a_user, COTRIAL, arguments[0], folder, *arguments[1:]]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    try:
        assert "people_data.csv: 4 rows" in command("export", "--out", tmp_path / "out").stdout
        assert "1 participants" in command("backup", "--out", tmp_path / "b.sqlite").stdout
        assert "is read-only" in command("simulate").stderr
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)


def test_a_copy_of_the_servers_folder_cannot_stand_in_for_it(study, tmp_path, prolific):
    with application(study) as app:
        gone, stays = (Visitor(app, ids(n)).start().finish() for n in (1, 2))
        roster, link = LocalRoster(app.served), ids(2)["PROLIFIC_PID"]
        roster.join_demographics({link: {"age": "31", "ethnicity": "given"}})
        laptop = copy_folder(study, tmp_path / "laptop")
        roster.join_demographics({link: {"age": "31"}})
        workflows.import_responses(laptop, download(app, study, tmp_path / "download.sqlite"))
    assert "prolific_ethnicity" not in all_people(Study(laptop)).participants[1]
    for command in (serve_once, lambda f: workflows.ProlificStudy(f, study_id="s").reconcile()):
        with pytest.raises(CotrialError, match="served from another folder"):
            command(laptop)
    with pytest.raises(CotrialError, match="only a copy of the server's data"):
        workflows.erase(laptop, ids(1)["PROLIFIC_PID"])
    assert (agents(laptop), agents(study)) == ({stays.name}, {gone.name, stays.name})
    assert workflows.attach(laptop) == 1
    serve_once(laptop)


def test_after_a_lost_database_people_can_still_withdraw_and_the_next_loss_is_noticed(
    study, tmp_path
):
    with application(study) as app:
        gone, stays = (Visitor(app).start().finish() for _ in range(2))
        code, file = gone.withdrawal_code, download(app, study, tmp_path / "download.sqlite")
    (study / FILE).unlink()
    workflows.import_responses(study, file)
    workflows.attach(study, new=True)
    with application(study) as app:
        assert Visitor(app).submit("withdraw", code=code).title == "You have withdrawn"
        later = Visitor(app).start().answer(1)
        notes = workflows.import_responses(study, download(app, study, file)).notes
    assert f"that this one lacks, as after a restore: {stays.name}." in notes[0]
    assert agents(study) == {stays.name, later.name}
    (study / FILE).unlink()
    with pytest.raises(CotrialError, match="has been served"):
        workflows.responses(study)


def test_a_later_backup_sets_a_preview_aside_and_a_code_names_its_participant(study, tmp_path):
    with application(study) as app:
        preview, person = (Visitor(app, ids(n)).start().answer(2) for n in (1, 2))
        file, code = download(app, study, tmp_path / "download.sqlite"), person.withdrawal_code
        LocalRoster(app.served).set_aside([preview.name])
        found = dashboard(app, study).submit("dashboard/erase", participant=code)
    workflows.backup(study, backup := tmp_path / "backup.sqlite")
    workflows.import_responses(laptop := short_study(tmp_path / "laptop"), [file, backup])
    assert (agents(laptop), found.title) == ({person.name}, f"Erase {person.name}?")
    with pytest.raises(CotrialError, match="Drop --task"):
        workflows.erase(study, code, "cloze")
    assert workflows.erase(study, code) == 2
