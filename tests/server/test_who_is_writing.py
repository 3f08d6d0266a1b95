"""Commands that run at once or are killed, and erasure's reach."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers.prolific import STUDY
from helpers.visitors import Visitor, application, ids

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.stimuli.study import Study
from cotrial.workflows.importing import storing

PRIVATE = "a-very-private-answer"
PID = ids(1)["PROLIFIC_PID"]
KILLED = """
import os, sys, shutil
from cotrial import workflows

def at_the_last_step(source, destination, **options):
    if "{name}" in str(destination) and str(destination).startswith(sys.argv[2]):
        os._exit(9)
    return replace(source, destination, **options)

replace, os.replace = os.replace, at_the_last_step
workflows.{command}(sys.argv[1], sys.argv[3])
"""


def table(path, *subjects):
    rows = [f"{each},{word},500" for each in subjects for word in ("zqa", "zqb", "zqa")]
    path.write_text("\n".join(["subject,word,rt_ms", *rows]), encoding="utf-8")
    return path


def trials(study):
    return workflows.responses(study).groupby(["agent", "task"]).size().to_dict()


def files_with(text, *folders):
    found = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in found if text.encode() in path.read_bytes()]


def test_two_imports_at_once_keep_every_trial(study, tmp_path, monkeypatch):
    """Each waits, between reading and writing, for the other to have read too."""
    file, both_have_read = table(tmp_path / "lab.csv", "s1", "s2"), threading.Barrier(2)
    write = storing.write_record

    def slow_write(*arguments):
        try:
            both_have_read.wait(0.3)
        except threading.BrokenBarrierError:
            both_have_read.abort()
        write(*arguments)

    monkeypatch.setattr(storing, "write_record", slow_write)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda task: workflows.import_responses(study, file, task=task), "ab"))
    assert trials(study) == {(subject, task): 3 for subject in ("s1", "s2") for task in "ab"}


@pytest.mark.parametrize("damage", ["missing", "empty", "not the key"])
def test_a_lost_import_key_is_an_error_and_hides_nobody(study, tmp_path, damage):
    workflows.import_responses(study, file := table(tmp_path / "lab.csv", PID, "s2"), task="a")
    key = study / "data" / "import-key"
    original = key.read_bytes()
    key.unlink()
    if damage != "missing":
        key.write_text("" if damage == "empty" else "k" * 43)
    for command in (
        lambda: workflows.import_responses(study, file, task="a"),
        lambda: workflows.erase(study, PID),
    ):
        with pytest.raises(CotrialError, match=f"import-key is {damage}"):
            command()
    assert len(trials(study)) == 2
    with application(study) as app:
        person = Visitor(app, ids(2)).start().answer(2)
        assert person.withdraw().title == "You have withdrawn"
    key.write_bytes(original)
    workflows.erase(study, PID)
    assert trials(study) == {("s2", "a"): 3}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "name", "where"),
    [
        ("export", "people_data", "anywhere"),
        ("export", "participants_data", "out"),
        ("backup", "b.sq", "out"),
    ],
)
def test_erasure_finds_what_a_killed_command_left(study, tmp_path, command, name, where):
    with application(study) as app:
        person = Visitor(app).start().finish(strategy=PRIVATE)
    (out := tmp_path / "out").mkdir()
    destination = out if command == "export" else out / "b.sqlite"
    script = KILLED.format(command=command, name=name)
    arguments = [study, out if where == "out" else tmp_path, destination]
    assert subprocess.run([sys.executable, "-c", script, *arguments], check=False).returncode == 9
    assert len(files_with(person.name, study, out)) > 1
    if where == "anywhere":  # While it was writing, which is nearly all of its time.
        assert list(out.iterdir()) == []
    workflows.erase(study, person.name)
    assert files_with(PRIVATE, study, out) == []
    assert files_with(person.name, study, out) == [study / "data" / "participants.sqlite"]


def test_an_erasure_that_was_cut_short_is_finished_and_never_undone(study, backend, tmp_path):
    with application(study) as app:
        gone, stays = (Visitor(app).start().finish(strategy=text) for text in (PRIVATE, "none"))
    Study(study).forget(gone.name)  # Its first step.
    assert set(workflows.responses(study)["agent"]) == {stays.name}
    assert workflows.backup(study, tmp_path / "b.sqlite") == 1
    assert files_with(PRIVATE, tmp_path) == []


def test_an_id_in_two_imported_experiments_is_erased_only_where_it_is_meant(study, tmp_path):
    file = table(tmp_path / "lab.csv", "1", "2")
    for task in "ab":
        workflows.import_responses(study, file, task=task)
    with pytest.raises(CotrialError, match=r"imported in a and b.*--task"):
        workflows.erase(study, "2")
    with pytest.raises(CotrialError, match="no data in 'c'"):
        workflows.erase(study, "2", "c")
    assert len(trials(study)) == 4
    workflows.export(study, tmp_path / "out", xlsx=False)
    workflows.erase(study, "2", "a")
    workflows.erase(study, "1", "all")
    for task in "ab":
        workflows.import_responses(study, file, task=task)
    assert trials(study) == {("2", "b"): 3}
    workflows.export(study, tmp_path / "out", xlsx=False)


@pytest.mark.parametrize("file", ["words.csv", "study.toml"])
def test_a_mistake_in_the_study_does_not_stop_an_erasure_or_the_pay(study, prolific, file):
    with application(study) as app:
        person = Visitor(app, ids(1)).start().answer()
    original = (study / file).read_bytes()
    (study / file).write_bytes(original + b"\ncat,livng,target,\n")
    assert workflows.erase(study, PID) == person.session["total"]
    (study / file).write_bytes(original)
    prolific.add(ids(1))
    [found] = workflows.ProlificStudy(study, study_id=STUDY).reconcile()
    assert (found.verdict, found.stored.erased) == ("approve", True)
