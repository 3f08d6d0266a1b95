"""Putting imported sessions into their people's folders, without losing what is there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cotrial.analysis.importing.identities import other_spellings, under_stored_ids
from cotrial.analysis.importing.sequences import Session
from cotrial.analysis.importing.tasks import ImportedTask, imported_tasks, remember
from cotrial.analysis.repetition.importing.conversion import is_repetition
from cotrial.errors import CotrialError
from cotrial.experiment_server.import_key import is_pseudonym
from cotrial.provenance import read_record, write_record
from cotrial.responses import FORMAT_VERSION, Response
from cotrial.stimuli.study import Study
from cotrial.text import quoted
from cotrial.workflows.people import IMPORTED, served_people


@dataclass
class Imported:
    participants: int = 0
    trials: int = 0
    notes: list[str] = field(default_factory=list)


class ImportedPeople:
    """Those whom the study has by import. It is read once, and written only if all is well."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._stored: dict[Path, list[Response]] = {
            path: read_record(path, FORMAT_VERSION)["rows"]
            for path in sorted(study.data.glob(f"people/*/{IMPORTED}"))
        }
        self._changed: dict[Path, list[Response]] = {}

    def rows(self, task: str) -> list[Response]:
        return [row for rows in self._stored.values() for row in rows if row["task"] == task]

    def add(
        self,
        sessions: list[Session],
        described: Mapping[str, ImportedTask],
        replace: bool,
        found: Imported,
    ) -> None:
        """A session may add to that person's earlier trials of its task."""
        study, skipped = self.study, set()
        in_database = {row["agent"] for row in served_people(study).participants}
        earlier = [row for rows in self._stored.values() for row in rows]
        sessions, notes = under_stored_ids(sessions, earlier)
        found.notes += notes
        added: dict[str, list[Session]] = {}
        for rows in sessions:
            agent, task = rows[0]["agent"], rows[0]["task"]
            path = study.person_folder(agent) / IMPORTED
            ids = [agent] if path in self._stored or is_pseudonym(agent) else other_spellings(agent)
            if agent in in_database or any(study.has_erased(each, task) for each in ids):
                skipped.add(agent)
            else:
                self._put(path, rows, replace)
                added.setdefault(task, []).append(rows)
                found.trials += len(rows)
        if skipped:
            found.notes.append(
                f"Left out, as erased or in the database already: {len(skipped):,} people, such as "
                f"{quoted(min(skipped))}. Anyone else who has such an id needs another in the file."
            )
        tasks = imported_tasks(study)
        for task, own in added.items():
            self._refuse_mixture(task, own, tasks.pop(task, None), described.get(task))
            if task in described:
                tasks[task] = described[task]
        remember(study, tasks)
        for path, rows in self._changed.items():
            write_record(path, FORMAT_VERSION, {"rows": rows})
        found.participants += len(self._changed)

    def _put(self, path: Path, rows: Session, replace: bool) -> None:
        agent, task = rows[0]["agent"], rows[0]["task"]
        earlier = self._changed.get(path, self._stored.get(path, []))
        if not replace and _loses_trials([row for row in earlier if row["task"] == task], rows):
            raise CotrialError(
                f"The study has other trials of {quoted(agent)} in the task '{task}'. Pass "
                "--replace to overwrite them, or --task NAME if this is another study."
            )
        self._changed[path] = [row for row in earlier if row["task"] != task] + rows

    def _refuse_mixture(
        self, task: str, sessions: list[Session], was: ImportedTask | None, now: ImportedTask | None
    ) -> None:
        """All the imports under one name are analysed together, so they need one design."""
        agents = {rows[0]["agent"] for rows in sessions}
        others = [row for row in self.rows(task) if row["agent"] not in agents]
        if not others or task in self.study.tasks:
            return
        if was and now:
            fits = was.response == now.response and was.levels.keys() == now.levels.keys()
        else:
            fits = is_repetition(others) == (now is None)
        if not fits:
            factors = f" ({was.response}, by {' and '.join(was.levels) or 'none'})" if was else ""
            raise CotrialError(
                f"The task '{task}' already has people with other answers or factors{factors}. "
                "Give these data another name with --task, or import everyone again at once."
            )


def _loses_trials(stored: Session, rows: Session) -> bool:
    """A trial is told from another by its time, or else by its answer. One that was stored with
    neither may get its answer."""
    new = {_trial(row) for row in rows}
    new |= {_trial({**row, "response": ""}) for row in rows}
    return any(_trial(row) not in new for row in stored)


def _trial(row: Mapping[str, Any]) -> tuple[object, ...]:
    outcome = row.get("rt_ms") or row.get("response") or ""
    return row["episode"], row["position"], row["item"], outcome
