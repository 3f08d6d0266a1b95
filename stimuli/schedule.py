"""A schedule: the trials that the browser and the model runner both replay."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from cotrial.errors import CotrialError
from cotrial.provenance import content_hash, read_record, write_record
from cotrial.responses import Cell, Cells, Layout, Response, Role
from cotrial.stimuli.schedule_upgraders import UPGRADERS

FORMAT_VERSION = 2


@dataclass(frozen=True, slots=True)
class Trial:
    position: int
    item: str
    role: Role
    text: str
    answer: str  # Empty, where no answer is the right one.
    factors: Cells = field(default_factory=dict, hash=False)  # Its level of each of the design's.
    columns: Cells = field(default_factory=dict, hash=False)  # The others of the user's table.

    def cells(self) -> dict[str, Cell]:
        """Its columns of the response table."""
        own = {name: getattr(self, name) for name in ("position", "item", "role", "text", "answer")}
        return {**own, **self.factors, **self.columns}


class Episode(NamedTuple):
    """A span of shared memory: a block between breaks, or one context.

    A control is scored for models in the place of the trial whose position it has, and never
    enters the history.
    """

    list: int
    number: int
    trials: tuple[Trial, ...]
    controls: tuple[Trial, ...] = ()

    def scored(self) -> tuple[Trial, ...]:
        """The trials in order, each followed by any control of its own."""
        return tuple(sorted(self.trials + self.controls, key=attrgetter("position")))


@dataclass(frozen=True)
class Schedule:
    task: str
    layout: Layout
    practice: tuple[Trial, ...]
    episodes: tuple[Episode, ...]
    hash: str  # Every answer and run records it, so a stored schedule keeps the one that it has.

    @classmethod
    def hashed(
        cls,
        task: str,
        layout: Layout,
        practice: Sequence[Trial],
        episodes: Sequence[Episode],
        shown: Sequence[str] = (),
        **facts: object,
    ) -> Self:
        """The hash covers each trial with its levels, those of its columns that are `shown`, and
        the `facts`. Other columns are for the analysis, and can be corrected at any time."""

        def values(trial: Trial) -> list[Cell]:
            own: list[Cell] = [trial.position, trial.item, trial.role, trial.text, trial.answer]
            return [*own, *trial.factors.values(), *map(trial.columns.get, shown)]

        content = _content(task, layout, practice, episodes, values)
        return cls(task, layout, tuple(practice), tuple(episodes), content_hash(content | facts))

    @property
    def list_count(self) -> int:
        return self.episodes[-1].list

    def of_list(self, number: int) -> list[Episode]:
        """What a person does: any practice as episode 0, then the list's episodes."""
        practice = [Episode(number, 0, self.practice)] if self.practice else []
        return practice + [episode for episode in self.episodes if episode.list == number]

    def row(self, episode: Episode, trial: Trial) -> Response:
        """The columns of the response table that the schedule decides."""
        place = {
            "schedule": self.hash,
            "task": self.task,
            "layout": self.layout,
            "list": episode.list,
            "episode": episode.number,
        }
        return cast(Response, place | trial.cells())

    def rows(self) -> Iterator[Response]:
        for number in range(1, self.list_count + 1):
            for episode in self.of_list(number):
                yield from (self.row(episode, trial) for trial in episode.scored())

    def with_trials(self, changed: Callable[[Trial], Trial]) -> "Schedule":
        """Under the same hash, so nothing that it covers may change."""
        episodes = tuple(
            each._replace(trials=tuple(map(changed, each.trials))) for each in self.episodes
        )
        practice = tuple(map(changed, self.practice))
        return Schedule(self.task, self.layout, practice, episodes, self.hash)

    def save(self, path: Path) -> None:
        def stored(t: Trial) -> list[object]:
            return [t.position, t.item, t.role, t.text, t.answer, t.factors, t.columns]

        record = _content(self.task, self.layout, self.practice, self.episodes, stored)
        record["hash"] = self.hash
        write_record(path, FORMAT_VERSION, record | {"checksum": content_hash(record)})


def load_schedule(path: Path) -> Schedule:
    record = read_record(path, FORMAT_VERSION, UPGRADERS)
    if record.pop("checksum", None) != content_hash(record):
        raise CotrialError(f"{path} does not match its hash. Restore it from a backup.")

    def trials(rows: list[list[Any]]) -> tuple[Trial, ...]:
        return tuple(Trial(*row) for row in rows)

    episodes = tuple(
        Episode(list_number, number, trials(shown), trials(controls))
        for list_number, number, shown, controls in record["episodes"]
    )
    practice = trials(record["practice"])
    return Schedule(record["task"], record["layout"], practice, episodes, record["hash"])


def _content(
    task: str,
    layout: Layout,
    practice: Sequence[Trial],
    episodes: Sequence[Episode],
    written: Callable[[Trial], Sequence[object]],
) -> dict[str, object]:
    return {
        "task": task,
        "layout": layout,
        "practice": list(map(written, practice)),
        "episodes": [
            [e.list, e.number, list(map(written, e.trials)), list(map(written, e.controls))]
            for e in episodes
        ],
    }
