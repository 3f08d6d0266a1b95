"""A study folder: its settings, items and frozen schedules."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import get_args

from cotrial.errors import CotrialError, DesignError
from cotrial.provenance import content_hash
from cotrial.responses import Layout
from cotrial.stimuli.audit import audit
from cotrial.stimuli.folder import StudyFolder
from cotrial.stimuli.items import Item
from cotrial.stimuli.layouts import build_schedule
from cotrial.stimuli.paradigms import PARADIGMS
from cotrial.stimuli.paradigms.base import Outline, Paradigm
from cotrial.stimuli.paradigms.own import explained, own_paradigm, refuse_unusable
from cotrial.stimuli.schedule import Schedule, load_schedule
from cotrial.stimuli.sessions import Scheduled
from cotrial.stimuli.settings import OwnDesign, read_settings
from cotrial.stimuli.upgrades import items_as_frozen
from cotrial.tables import Record, read_table, read_text


@dataclass(frozen=True)
class Task:
    """One paradigm with one study's items."""

    paradigm: Paradigm
    folder: Path
    seed: int

    @cached_property
    def records(self) -> list[Record]:
        path = self.folder / self.paradigm.file
        if not path.exists() and path.with_suffix(".xlsx").exists():
            path = path.with_suffix(".xlsx")
        return read_table(path, self.paradigm.columns)

    @cached_property
    def items(self) -> list[Item]:
        paradigm, records = self.paradigm, self.records
        if not isinstance(paradigm.design, OwnDesign):
            return items_as_frozen(paradigm, records, self._is_frozen)
        with explained(self.folder / paradigm.design.file):
            refuse_unusable(paradigm, items := list(paradigm.items(records)))
        return items

    def schedule(self, layout: Layout) -> Schedule:
        """The frozen schedule of this design or, if there is none yet, the one it would get."""
        path = self._frozen_path(layout, self.items)
        if path.exists():
            return load_schedule(path)
        return build_schedule(self.paradigm, self.items, layout, self.seed)

    def freeze(self, layout: Layout) -> Schedule:
        """The schedule, audited and stored, so that no upgrade can change a running study."""
        schedule = self.schedule(layout)
        if not (path := self._frozen_path(layout, self.items)).exists():
            for finding in audit(schedule, self.paradigm, self.items):
                if finding.problems:
                    raise DesignError(f"{finding.problems[0]} `cotrial check` lists all problems.")
            schedule.save(path)
        return schedule

    def _is_frozen(self, items: list[Item]) -> bool:
        return any(self._frozen_path(layout, items).exists() for layout in get_args(Layout))

    def _frozen_path(self, layout: Layout, items: list[Item]) -> Path:
        """Named by all that decides the trials: an edit gets a new file, and the old one stays."""
        design = self.paradigm.design
        shown = sorted((item.name, item.role, item.answer, item.texts) for item in items)
        key = [self.seed, design.lags, design.exposures, design.max_episode_trials, shown]
        name = f"{self.paradigm.name}-{layout}-{content_hash(key)}.json"
        return self.folder / "data" / "schedules" / name


class Study(StudyFolder):
    def __init__(self, folder: Path | str) -> None:
        super().__init__(folder)
        self.settings = read_settings(self.folder / "study.toml")
        self.paradigms = PARADIGMS | {
            name: own_paradigm(name, self.folder / design.file)
            for name, design in self.settings.paradigms.items()
        }
        self.tasks = {
            name: Task(self.paradigms[name](self.settings), self.folder, self.settings.seed)
            for name in self.settings.tasks
        }

    @property
    def outlines(self) -> dict[str, Outline]:
        """Also of the tasks that it has data for, and no longer runs."""
        return {name: kind.outline() for name, kind in self.paradigms.items()}

    def freeze_for_people(self) -> Scheduled:
        """The schedules that participants take, real and simulated alike."""
        return [(task.paradigm, task.freeze("interleaved")) for task in self.tasks.values()]

    def own_code(self, task: str) -> dict[str, str]:
        """The file of a study's own paradigm, with its hash, since it decides the marking."""
        design = self.settings.paradigms.get(task)
        return {design.file: content_hash(read_text(self.folder / design.file))} if design else {}

    def task(self, name: str) -> Task:
        if name not in self.tasks:
            raise CotrialError(
                f"This study has no task '{name}'. Its tasks are: {', '.join(self.tasks)}."
            )
        return self.tasks[name]
