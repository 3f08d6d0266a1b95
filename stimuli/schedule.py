"""A schedule: the trials that the browser and the model runner both replay."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cotrial.errors import CotrialError
from cotrial.provenance import content_hash, read_record, write_record
from cotrial.responses import Layout, Role, Row

FORMAT_VERSION = 1
COLUMNS = (
    *("list", "episode", "position", "item", "role", "exposure", "lag"),
    *("text", "answer", "task", "layout", "schedule"),
)


class Trial(NamedTuple):
    position: int
    item: str
    role: Role
    text: str
    answer: str
    exposure: int | None = None
    lag: int | None = None


class Episode(NamedTuple):
    """A span of shared memory: a block between breaks, or one context.

    A control is scored for models in the place of the repeat whose position it has, and never
    enters the history.
    """

    list: int
    number: int
    trials: tuple[Trial, ...]
    controls: tuple[Trial, ...] = ()

    def scored(self) -> tuple[Trial, ...]:
        """The trials in order, each repeat followed by its control."""
        return tuple(sorted(self.trials + self.controls, key=lambda trial: trial.position))


@dataclass(frozen=True)
class Schedule:
    task: str
    layout: Layout
    practice: tuple[Trial, ...]
    episodes: tuple[Episode, ...]

    @cached_property
    def hash(self) -> str:
        return content_hash(self._content())

    @property
    def list_count(self) -> int:
        return self.episodes[-1].list

    def of_list(self, number: int) -> list[Episode]:
        """What a person does: any practice as episode 0, then the list's episodes."""
        practice = [Episode(number, 0, self.practice)] if self.practice else []
        return practice + [episode for episode in self.episodes if episode.list == number]

    def row(self, episode: Episode, trial: Trial) -> Row:
        """The columns of the response table that the schedule decides."""
        return {
            "schedule": self.hash,
            "task": self.task,
            "layout": self.layout,
            "list": episode.list,
            "episode": episode.number,
            **trial._asdict(),
        }

    def rows(self) -> Iterator[Row]:
        for number in range(1, self.list_count + 1):
            for episode in self.of_list(number):
                yield from (self.row(episode, trial) for trial in episode.scored())

    def save(self, path: Path) -> None:
        write_record(path, FORMAT_VERSION, {"hash": self.hash, **self._content()})

    def _content(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("task", "layout", "practice", "episodes")}


def load_schedule(path: Path) -> Schedule:
    record = read_record(path, FORMAT_VERSION)
    if record.pop("hash", None) != content_hash(record):
        raise CotrialError(f"{path} does not match its hash. Restore it from a backup.")

    def trials(rows: list[list[Any]]) -> tuple[Trial, ...]:
        return tuple(map(Trial._make, rows))

    episodes = tuple(
        Episode(list_number, number, trials(shown), trials(controls))
        for list_number, number, shown, controls in record["episodes"]
    )
    return Schedule(record["task"], record["layout"], trials(record["practice"]), episodes)
