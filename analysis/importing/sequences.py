"""One person's trials as rows of the response table, with exposure and lag from their order."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import groupby, pairwise

from cotrial.analysis.importing.mapping import Gaps, Raw
from cotrial.errors import CotrialError, suggestion
from cotrial.responses import UNSCHEDULED, Row
from cotrial.stimuli.items import ITEM_ROLES, Item
from cotrial.stimuli.paradigms.base import BLANK
from cotrial.stimuli.study import Task
from cotrial.text import folded, quoted

_FEWEST_ALIGNED, _LEAST_SHARE = 20, 0.7  # With rows missing, fewer could fit a list by chance.


class Sequencer:
    """`task` is the study's own task of that name, if it has one."""

    def __init__(self, name: str, task: Task | None, language: str = "") -> None:
        self.name, self.task = name, task
        self._folded = cache(partial(folded, language=language))
        items = reversed(task.items) if task else ()
        self.items = {self._folded(item.name): item for item in items}
        self._spellings = {key: item.name for key, item in self.items.items()}

    def rows(self, trials: list[Raw], gaps: Gaps | None) -> list[Row]:
        trials = [
            t._replace(item=self._spellings.setdefault(self._folded(t.item), t.item))
            for t in trials
        ]
        roles = self._roles(trials)
        practice = [trial for trial in trials if roles[trial] == "practice"]
        episodes = _episodes([trial for trial in trials if roles[trial] != "practice"])
        ordered = [trial for episode in episodes for trial in episode]
        places = self._scheduled(episodes) or list(self._derived(episodes, roles, gaps))
        if not places:
            raise CotrialError(f"{trials[0].where}: this participant has only practice trials.")
        shared = {name: places[0][name] for name in ("schedule", "task", "layout", "list")}
        places[:0] = [
            shared | self._shown(trial) | {"episode": 0, "position": place, "role": "practice"}
            for place, trial in enumerate(practice, 1)
        ]
        answered = self._answered([*practice, *ordered], [place["answer"] for place in places])
        return [{"interrupted": 0} | a | b for a, b in zip(places, answered, strict=True)]

    def _roles(self, trials: list[Raw]) -> dict[Raw, str]:
        """The file's own. Otherwise the study's, but a word is practice only at the start."""
        counts = Counter(trial.item for trial in trials)
        numbered = len({trial.order for trial in trials} - {None}) == len(trials)
        roles, begun = dict[Raw, str](), False
        for trial in sorted(trials, key=lambda t: t.order or 0) if numbered else trials:
            if trial.role and trial.role not in ITEM_ROLES:
                raise CotrialError(
                    f"{trial.where}: the role is {quoted(trial.role)}. "
                    f"{suggestion(trial.role, ITEM_ROLES)} To ignore it, pass --column role=none."
                )
            item = self.items.get(self._folded(trial.item))
            if trial.role or trial.episode.lower() == "practice":
                role = trial.role or "practice"
            elif item is None or (item.role == "practice" and begun):
                role = "target" if counts[trial.item] > 1 else "filler"
            else:
                role = item.role
            roles[trial], begun = role, begun or role != "practice"
        return roles

    @cached_property
    def _lists(self) -> list[list[Row]]:
        lists: dict[int, list[Row]] = {}
        for row in self.task.schedule("interleaved").rows() if self.task else ():
            if row["role"] not in ("practice", "control"):
                lists.setdefault(row["list"], []).append(row)
        return list(lists.values())

    def _scheduled(self, episodes: list[list[Raw]]) -> list[Row]:
        """Those who took one of the study's own lists, as far as they got, count as matched. A few
        rows may be missing, unless the trial numbers say that none is. A trial that could then be
        either of two exposures is not analysed, and nor is a repeat across the file's own break."""
        trials = [trial for episode in episodes for trial in episode]
        for rows in self._lists if trials else ():
            if not (early := _aligned(trials, rows)):
                continue
            end = early[-1] + 1
            enough = _FEWEST_ALIGNED <= len(trials) >= _LEAST_SHARE * end
            if end == len(trials) or (enough and not _unbroken(trials)):
                late = [end - 1 - place for place in _aligned(trials[::-1], rows[:end][::-1])]
                places, last = [], dict[str, str]()
                for trial, one, other in zip(trials, early, reversed(late), strict=True):
                    again = (rows[one]["exposure"] or 1) > 1
                    broken = again and last.get(trial.item, trial.episode) != trial.episode
                    places.append(rows[one] | {"interrupted": int(one != other or broken)})
                    last[trial.item] = trial.episode
                return places
        return []

    def _derived(
        self, episodes: list[list[Raw]], roles: dict[Raw, str], gaps: Gaps | None
    ) -> Iterator[Row]:
        seen: dict[str, tuple[int, int, int]] = {}  # An item's exposure, episode and trial.
        shared = {"schedule": UNSCHEDULED, "task": self.name, "layout": "interleaved", "list": 1}
        before = 0
        for number, trials in enumerate(episodes, 1):
            positions = _positions(trials, gaps)
            for trial, position in zip(trials, positions, strict=True):
                row: Row = {"episode": number, "position": position, "role": roles[trial]}
                if roles[trial] == "target":
                    exposure, episode, last = seen.get(trial.item, (0, number, 0))
                    lag = before + position - last - 1 if exposure else None
                    row |= {"exposure": exposure + 1, "lag": lag}
                    row["interrupted"] = int(episode != number)  # A break lay between the two.
                    seen[trial.item] = exposure + 1, number, before + position
                yield shared | self._shown(trial) | row
            before += positions[-1]

    def _shown(self, trial: Raw) -> Row:
        item: Item | None = self.items.get(self._folded(trial.item))
        if self.task and self.task.paradigm.response_kind == "text":
            return {"item": trial.item, "text": _frame(trial) or None, "answer": trial.item}
        text, answer = (item.texts[0], item.answer) if item else (trial.item, None)
        return {"item": trial.item, "text": text, "answer": answer}

    def _answered(self, trials: list[Raw], answers: list[str | None]) -> list[Row]:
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

    def _marked(self, trial: Raw, answer: str | None) -> Row:
        row: Row = {"response": trial.response, "rt_ms": trial.rt_ms, "correct": trial.correct}
        if self.task and answer and trial.answered:
            paradigm = self.task.paradigm
            options = {self._folded(option): option for option in paradigm.options}
            row["response"] = response = options.get(self._folded(trial.response), trial.response)
            if trial.correct is None and (not options or response in paradigm.options):
                row |= paradigm.mark(response, answer)
        return row


def _aligned(trials: list[Raw], rows: list[Row]) -> list[int]:
    """The earliest places of the trials, in their order, among the rows; or none."""
    left = iter(enumerate(rows))
    places = [
        next((n for n, row in left if t.item == row["item"] and _frame(t) in ("", row["text"])), -1)
        for t in trials
    ]
    return [] if -1 in places else places


def _unbroken(trials: list[Raw]) -> bool:
    """Whether trial numbers run evenly from the start, or from the start of each episode."""
    numbers = [trial.order for trial in trials if trial.order is not None]
    firsts = [b for a, b in pairwise([math.inf, *numbers]) if b <= a]
    return len({b - a for a, b in pairwise(numbers) if b > a}) == 1 and max(firsts) <= 1


def _frame(trial: Raw) -> str:
    return re.sub("_+", BLANK, trial.text)


def _episodes(trials: list[Raw]) -> list[list[Raw]]:
    """Trial numbers may run through a session, or start again in each episode."""
    if trials and trials[0].order is not None:
        labels = list(dict.fromkeys(trial.episode for trial in trials))
        if all(map(str.isdecimal, labels)):
            labels.sort(key=int)
        ranks = {label: rank for rank, label in enumerate(labels)}
        restart = len({trial.order for trial in trials}) < len(trials)
        trials = sorted(trials, key=lambda trial: (restart * ranks[trial.episode], trial.order))
        for one, other in pairwise(trials):
            if (one.episode, one.order) == (other.episode, other.order):
                raise CotrialError(
                    f"{other.where}: this participant has trial {other.order:g} twice. Remove a "
                    "doubled row, or name the column of blocks or people with --column "
                    "episode=COLUMN or --column participant=COLUMN."
                )
    return [list(episode) for _, episode in groupby(trials, lambda trial: trial.episode)]


def _positions(trials: list[Raw], gaps: Gaps | None) -> list[int]:
    numbers = [int(trial.order) for trial in trials if trial.order is not None]
    skips = [t for t, (a, b) in zip(trials[1:], pairwise(numbers), strict=False) if b != a + 1]
    if skips and gaps is None:
        raise CotrialError(
            f"{skips[0].where}: the trial numbers skip, which makes the lags unsure. Pass --gaps "
            "trials if trials were removed, or --gaps ignore if they also count other screens."
        )
    if skips and gaps == "trials" and len(set(numbers)) == len(numbers):
        return [number - numbers[0] + 1 for number in numbers]
    return list(range(1, len(trials) + 1))
