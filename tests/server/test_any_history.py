"""Whatever happens to a study, in whatever order, its exports hold exactly what they should."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers.studies import configure, read_csv, short_study
from helpers.visitors import Visitor, application, download, ids
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.stimuli.study import Study

PICK = st.integers(0, 99)


def copy(source, destination):
    """In another process: closing the file here would drop the locks of the app's connections."""
    subprocess.run(["cp", "-r", source, destination], check=True)


def exported(folder, out):
    workflows.export(folder, out, xlsx=False)
    table = out / "data" / "source-people_data.csv"
    rows = read_csv(table) if table.exists() else []
    return sorted((row["agent"], float(row["rt_ms"])) for row in rows)


class History(RuleBasedStateMachine):
    """Each trial's time is its own, and `self.times` has those that were acknowledged. A laptop
    knows what the downloads that it imported knew."""

    def __init__(self, template, new_database):
        super().__init__()
        self.running, self.root = ExitStack(), Path(tempfile.mkdtemp(dir=template.parent))
        self.study, self.laptop = self.root / "study", self.root / "laptop"
        for folder in (self.study, self.laptop):
            shutil.copytree(template, folder)
        self.new_database, self.url = new_database, new_database and new_database()
        self.tabs, self.times, self.gone = [], {}, set()
        self.downloads, self.backups = [], []
        self.laptop_times, self.laptop_gone, self.count = {}, set(), 0
        self.start()

    def teardown(self):
        self.running.close()
        os.environ.pop("DATABASE_URL", None)

    def on_the_server(self, there=True):
        os.environ["DATABASE_URL"] = self.url if there and self.url else ""

    def start(self):
        self.on_the_server()
        self.app = self.running.enter_context(application(self.study))
        for tab in self.tabs:
            tab.client.application = self.app

    def number(self):
        self.count += 1
        return self.count

    def pick(self, number):
        return self.tabs[number % len(self.tabs)]

    def send(self, tab, count):
        for sequence in range(len(self.times[tab.name]), tab.session["total"])[:count]:
            reply = tab.send(sequence, rt_ms=(time := 200.0 + self.number()))
            assert reply.status_code == (410 if tab.name in self.gone else 200)
            if reply.status_code == 200:
                self.times[tab.name].append(time)

    @initialize()
    def two_share_a_computer(self):
        self.arrive(prolific=True, beside=None)
        self.arrive(prolific=True, beside=0)

    @rule(prolific=st.booleans(), beside=st.none() | PICK)
    def arrive(self, prolific, beside):
        query = ids(self.number()) if prolific else {"new": ""}
        tab = Visitor(self.app, query) if beside is None else self.pick(beside).new_tab(query)
        self.tabs.append(tab.start())
        self.times[tab.name] = []
        self.send(tab, 1)

    @rule(who=PICK, count=st.integers(1, 4))
    def answer(self, who, count):
        self.send(self.pick(who), count)

    @rule(who=PICK, way=st.sampled_from(["their page", "their code", "the command"]))
    def leave(self, who, way):
        if (tab := self.pick(who)).name in self.gone:
            return
        if way == "their page":
            assert tab.reload().withdraw().title == "You have withdrawn"
        elif way == "their code":
            Visitor(self.app).submit("withdraw", code=tab.reload().withdrawal_code)
        else:
            assert workflows.erase(self.study, tab.name) == len(self.times[tab.name])
        self.gone.add(tab.name)

    def moment(self, path):
        return path, {name: list(times) for name, times in self.times.items()}, set(self.gone)

    @rule()
    def download(self):
        path = download(self.app, self.study, self.root / f"{self.number()}.sqlite")
        self.downloads.append(self.moment(path))

    @precondition(lambda self: self.downloads)
    @rule(which=PICK)
    def import_a_download(self, which):
        path, times, gone = self.downloads[-1 - which % len(self.downloads)]
        self.on_the_server(False)
        workflows.import_responses(self.laptop, path)
        self.laptop_gone |= gone
        for name, own in times.items():
            self.laptop_times[name] = max(self.laptop_times.get(name, []), own, key=len)

    @precondition(lambda self: self.downloads)
    @rule(which=PICK)
    def import_a_download_on_the_server(self, which):
        workflows.import_responses(self.study, self.downloads[which % len(self.downloads)][0])

    @rule()
    def back_up(self):
        count = workflows.backup(self.study, path := self.root / f"{self.number()}.sqlite")
        assert count == len(self.times.keys() - self.gone)
        self.backups.append(self.moment(path))

    @precondition(lambda self: self.backups and self.backups[-1][1].keys() == self.times.keys())
    @rule()
    def lose_the_database_and_restore(self):
        """Browsers keep their answers, and send again those that the backup lacks."""
        self.running.close()
        self.url = self.new_database and self.new_database()
        self.on_the_server()
        (self.study / "data" / "participants.sqlite").unlink(missing_ok=True)
        with pytest.raises(CotrialError, match="has been served"):
            exported(self.study, self.root / "out")
        workflows.restore(self.study, self.backups[-1][0])
        self.start()
        for tab in self.tabs:
            if tab.name in self.gone:
                assert tab.send(0).status_code == 410
                continue
            missing = [trial["sequence"] for trial in tab.reload().load().session["trials"]]
            for sequence, time in enumerate(self.times[tab.name]):
                if sequence in missing:
                    assert tab.send(sequence, rt_ms=time).status_code == 200

    @rule(during_an_erasure_of=st.none() | PICK)
    def kill(self, during_an_erasure_of):
        """The server starts again on its files as they were, with nothing closed."""
        if during_an_erasure_of is not None:
            self.gone.add(name := self.pick(during_an_erasure_of).name)
            Study(self.study).forget(name)
        copy(self.study, left := self.root / "left")
        self.running.close()
        shutil.rmtree(self.study)
        left.rename(self.study)
        self.start()

    @invariant()
    def each_export_is_exact(self):
        def expected(times, gone):
            return sorted((n, t) for n, own in times.items() if n not in gone for t in own)

        if self.laptop_times:
            self.on_the_server(False)
            found = exported(self.laptop, self.root / "laptop-out")
            assert found == expected(self.laptop_times, self.laptop_gone)
        self.on_the_server()
        assert exported(self.study, self.root / "out") == expected(self.times, self.gone)


@pytest.mark.parametrize(
    ("database", "examples", "steps"),
    [
        ("sqlite", 3, 12),
        pytest.param("sqlite", 20, 30, marks=pytest.mark.slow),
        pytest.param("postgres", 4, 25, marks=pytest.mark.slow),
    ],
)
def test_each_export_holds_the_acknowledged_trials_of_those_who_stayed(
    tmp_path, request, database, examples, steps
):
    configure(template := short_study(tmp_path / "template"), tasks=["categorization"])
    new_database = request.getfixturevalue("postgres") if database == "postgres" else None
    run_state_machine_as_test(
        lambda: History(template, new_database),
        settings=settings(max_examples=examples, stateful_step_count=steps),
    )
