"""One person's trials as rows of the response table, with exposure and lag from their order."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import cast

from cotrial.analysis.importing.mapping import Raw
from cotrial.analysis.importing.options import Gaps
from cotrial.analysis.importing.sequences import aligned, in_episodes, positions
from cotrial.errors import CotrialError
from cotrial.responses import UNSCHEDULED, Role
from cotrial.stimuli.designs.repetition.trials import RepetitionResponse
from cotrial.stimuli.items import Item
from cotrial.stimuli.paradigms.base import BLANK
from cotrial.stimuli.study import Task
from cotrial.text import folded

_FEWEST_ALIGNED, _LEAST_SHARE = 20, 0.7  # With rows missing, fewer could fit a list by chance.


class Sequencer:
    """`task` is the study's own task of that name, if it has one."""

    def __init__(self, name: str, task: Task | None, language: str = "") -> None:
        self.name, self.task = name, task
        self._folded = cache(partial(folded, language=language))
        items = reversed(task.items) if task else ()
        self.items = {self._folded(item.name): item for item in items}
        self._spellings = {key: item.name for key, item in self.items.items()}

    def rows(self, trials: list[Raw], gaps: Gaps | None) -> dict[Raw, RepetitionResponse]:
        for trial in trials:
            trial.item = self._spellings.setdefault(self._folded(trial.item), trial.item)
        roles = self._roles(trials)
        practice = [trial for trial in trials if roles[trial] == "practice"]
        episodes = in_episodes([trial for trial in trials if roles[trial] != "practice"])
        ordered = [trial for episode in episodes for trial in episode]
        places = self._scheduled(episodes) or list(self._derived(episodes, roles, gaps))
        if not places:
            raise CotrialError(f"{trials[0].where}: this participant has only practice trials.")
        shared = self._shared(places[0]["schedule"], places[0]["list"])
        places[:0] = [
            shared
            | self._shown(trial)
            | RepetitionResponse(episode=0, position=place, role="practice")
            for place, trial in enumerate(practice, 1)
        ]
        trials = [*practice, *ordered]
        answered = self._answered(trials, [place["answer"] for place in places])
        return {
            trial: RepetitionResponse(interrupted=0) | place | answer
            for trial, place, answer in zip(trials, places, answered, strict=True)
        }

    def _shared(self, schedule: str, number: int) -> RepetitionResponse:
        return RepetitionResponse(
            schedule=schedule, task=self.name, layout="interleaved", list=number
        )

    def _roles(self, trials: list[Raw]) -> dict[Raw, Role]:
        """The file's own. Otherwise the study's, but a word is practice only at the start."""
        counts = Counter(trial.item for trial in trials)
        numbered = len({trial.order for trial in trials} - {None}) == len(trials)
        roles, begun = dict[Raw, Role](), False
        for trial in sorted(trials, key=lambda t: t.order or 0) if numbered else trials:
            item = self.items.get(self._folded(trial.item))
            if stated := trial.stated_role():
                role = stated
            elif item is None or (item.role == "practice" and begun):
                role = "target" if counts[trial.item] > 1 else "filler"
            else:
                role = item.role
            roles[trial], begun = role, begun or role != "practice"
        return roles

    @cached_property
    def _lists(self) -> list[list[RepetitionResponse]]:
        lists: dict[int, list[RepetitionResponse]] = {}
        for row in self.task.schedule("interleaved").rows() if self.task else ():
            if row["role"] not in ("practice", "control"):
                lists.setdefault(row["list"], []).append(cast(RepetitionResponse, row))
        return list(lists.values())

    def _scheduled(self, episodes: list[list[Raw]]) -> list[RepetitionResponse]:
        """Those who took one of the study's own lists, as far as they got, count as matched. A few
        rows may be missing, unless the trial numbers say that none is. A trial that could then be
        either of two exposures is not analysed, and nor is a repeat across the file's own break."""
        trials = [trial for episode in episodes for trial in episode]
        for rows in self._lists if trials else ():
            if not (early := aligned(trials, rows, _fits)):
                continue
            end = early[-1] + 1
            enough = _FEWEST_ALIGNED <= len(trials) >= _LEAST_SHARE * end
            if end == len(trials) or (enough and not _unbroken(trials)):
                late = [end - 1 - place for place in aligned(trials[::-1], rows[:end][::-1], _fits)]
                places, last = [], dict[str, str]()
                for trial, one, other in zip(trials, early, reversed(late), strict=True):
                    again = (rows[one]["exposure"] or 1) > 1
                    broken = again and last.get(trial.item, trial.episode) != trial.episode
                    places.append(rows[one] | {"interrupted": int(one != other or broken)})
                    last[trial.item] = trial.episode
                return places
        return []

    def _derived(
        self, episodes: list[list[Raw]], roles: dict[Raw, Role], gaps: Gaps | None
    ) -> Iterator[RepetitionResponse]:
        seen: dict[str, tuple[int, int, int]] = {}  # An item's exposure, episode and trial.
        shared = self._shared(UNSCHEDULED, 1)
        before = 0
        for number, trials in enumerate(episodes, 1):
            places = _positions(trials, gaps)
            for trial, position in zip(trials, places, strict=True):
                row: RepetitionResponse = {
                    "episode": number,
                    "position": position,
                    "role": roles[trial],
                }
                if roles[trial] == "target":
                    exposure, episode, last = seen.get(trial.item, (0, number, 0))
                    lag = before + position - last - 1 if exposure else None
                    row |= {"exposure": exposure + 1, "lag": lag}
                    row["interrupted"] = int(episode != number)  # A break lay between the two.
                    seen[trial.item] = exposure + 1, number, before + position
                yield shared | self._shown(trial) | row
            before += places[-1]

    def _shown(self, trial: Raw) -> RepetitionResponse:
        item: Item | None = self.items.get(self._folded(trial.item))
        if self.task and self.task.paradigm.response_kind == "text":
            return cast(
                RepetitionResponse,
                {"item": trial.item, "text": _frame(trial) or None, "answer": trial.item},
            )
        text, answer = (item.texts[0], item.answer) if item else (trial.item, None)
        return cast(RepetitionResponse, {"item": trial.item, "text": text, "answer": answer})

    def _answered(self, trials: list[Raw], answers: list[str | None]) -> list[RepetitionResponse]:
        """Where others have a mark, a trial that could have one and has none was a time-out."""
        responded = any(trial.response for trial in trials)
        rows = [
            self._marked(trial, answer if responded else None)
            for trial, answer in zip(trials, answers, strict=True)
        ]
        given = any(trial.correct is not None for trial in trials)
        marked = any(row["correct"] is not None for row in rows)
        for row, trial, answer in zip(rows, trials, answers, strict=True):
            timed_out = row["correct"] is None and bool(given or (marked and answer))
            if timed_out:
                row["rt_ms"] = None
            row["unanswered"] = int(timed_out or not trial.answered)
        return rows

    def _marked(self, trial: Raw, answer: str | None) -> RepetitionResponse:
        row: RepetitionResponse = {
            "response": trial.response,
            "rt_ms": trial.rt_ms,
            "correct": trial.correct,
        }
        if self.task and answer and trial.answered:
            paradigm = self.task.paradigm
            options = {self._folded(option): option for option in paradigm.options}
            row["response"] = response = options.get(self._folded(trial.response), trial.response)
            if trial.correct is None and (not options or response in paradigm.options):
                row |= cast(RepetitionResponse, paradigm.mark(response, answer))
        return row


def _fits(trial: Raw, row: RepetitionResponse) -> bool:
    return trial.item == row["item"] and _frame(trial) in ("", row["text"])


def _unbroken(trials: list[Raw]) -> bool:
    """Whether trial numbers run evenly from the start, or from the start of each episode."""
    numbers = [trial.order for trial in trials if trial.order is not None]
    firsts = [b for a, b in pairwise([math.inf, *numbers]) if b <= a]
    return len({b - a for a, b in pairwise(numbers) if b > a}) == 1 and max(firsts) <= 1


def _frame(trial: Raw) -> str:
    return re.sub("_+", BLANK, trial.text)


def _positions(trials: list[Raw], gaps: Gaps | None) -> list[int]:
    numbers = [int(trial.order) for trial in trials if trial.order is not None]
    skips = [t for t, (a, b) in zip(trials[1:], pairwise(numbers), strict=False) if b != a + 1]
    if skips and gaps is None:
        raise CotrialError(
            f"{skips[0].where}: the trial numbers skip, which makes the lags unsure. Pass --gaps "
            "trials if trials were removed, or --gaps ignore if they also count other screens."
        )
    return positions(trials, keep_gaps=gaps == "trials")
