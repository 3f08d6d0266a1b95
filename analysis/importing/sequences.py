"""Each person's trials in their order, and what a design makes of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import TypeVar

from cotrial.analysis.importing.mapping import Raw, Reading
from cotrial.analysis.importing.tasks import ImportedTask
from cotrial.errors import CotrialError
from cotrial.responses import Response
from cotrial.text import quoted

Session = list[Response]  # One person's trials of one task.
T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Converted:
    """The trials of one task, as rows of the response table that lack only their agent."""

    sessions: dict[str, Session]  # By the participant's id in the file.
    notes: list[str]
    task: ImportedTask | None = None  # For a factorial task that the study does not have.


def by_participant(readings: Iterable[Reading]) -> dict[str, tuple[Reading, list[Raw]]]:
    people: dict[str, tuple[Reading, list[Raw]]] = {}
    for reading in readings:
        for trial in reading.trials:
            first, earlier = people.setdefault(trial.participant, (reading, []))
            if first is not reading:
                raise CotrialError(
                    f"{first.sheet.path} and {reading.sheet.path} both have the participant "
                    f"{quoted(trial.participant)}. If they are two people, pass --column "
                    "participant=none to go by the files' names."
                )
            earlier.append(trial)
    return people


def in_episodes(trials: Sequence[Raw]) -> list[list[Raw]]:
    """Trial numbers may run through a session, or start again in each episode."""
    if trials and trials[0].order is not None:
        labels = list(dict.fromkeys(trial.episode for trial in trials))
        if all(map(str.isdecimal, labels)):
            labels.sort(key=int)
        ranks = {label: rank for rank, label in enumerate(labels)}
        restart = len({trial.order for trial in trials}) < len(trials)
        trials = sorted(trials, key=lambda t: (ranks[t.episode] if restart else 0, t.order))
        for one, other in pairwise(trials):
            if (one.episode, one.order) == (other.episode, other.order):
                raise CotrialError(
                    f"{other.where}: this participant has trial {other.order:g} twice. Remove a "
                    "doubled row, or name the column of blocks or people with --column "
                    "episode=COLUMN or --column participant=COLUMN."
                )
    return [list(episode) for _, episode in groupby(trials, lambda trial: trial.episode)]


def positions(trials: Sequence[Raw], keep_gaps: bool) -> list[int]:
    """Within one episode, from 1."""
    numbers = [int(trial.order) for trial in trials if trial.order is not None]
    if keep_gaps and len(set(numbers)) == len(trials):
        return [number - numbers[0] + 1 for number in numbers]
    return list(range(1, len(trials) + 1))


def aligned(trials: Iterable[T], listed: Iterable[U], fits: Callable[[T, U], bool]) -> list[int]:
    """The earliest places of the trials, in their order, among those of a list; or none."""
    left, places = enumerate(listed), []
    for trial in trials:
        place = next((place for place, each in left if fits(trial, each)), None)
        if place is None:
            return []
        places.append(place)
    return places
