"""Building a schedule from items. This is the only place where its order is drawn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, product, zip_longest
from math import ceil
from operator import attrgetter
from random import Random

from cotrial.errors import DesignError
from cotrial.responses import Layout, Role
from cotrial.stimuli.designs.repetition.feasibility import refuse_impossible
from cotrial.stimuli.designs.repetition.packing import pack, span
from cotrial.stimuli.designs.repetition.trials import repetition_trial
from cotrial.stimuli.items import Item, with_role
from cotrial.stimuli.paradigms.base import Paradigm
from cotrial.stimuli.schedule import Episode, Schedule, Trial

MAX_ANSWER_RUN = 6
_ATTEMPTS = 30

_Shown = tuple[tuple[Trial, ...], tuple[Trial, ...]]  # An episode's trials, and its controls.


@dataclass(frozen=True)
class _Target:
    """A target as one list shows it."""

    item: Item
    control: Item
    lag: int
    rotation: int

    def trial(self, role: Role, exposure: int, position: int) -> Trial:
        item = self.control if role == "control" else self.item
        text = item.texts[(self.rotation + exposure - 1) % len(item.texts)]
        return repetition_trial(position, item.name, role, text, item.answer, exposure, self.lag)


def build_schedule(paradigm: Paradigm, items: list[Item], layout: Layout, seed: int) -> Schedule:
    """The same items, design and seed give the same schedule, whatever the order of the rows."""
    refuse_impossible(paradigm, items)
    rng = Random(f"{seed} {paradigm.name} {layout}")
    items = sorted(items, key=lambda item: (item.name, item.texts))
    rng.shuffle(items)
    builder = _Builder(paradigm, items, rng)
    if layout == "blocked":
        return Schedule.hashed(paradigm.name, layout, (), tuple(builder.blocked()))
    practice = tuple(
        repetition_trial(position, item.name, "practice", item.texts[0], item.answer)
        for position, item in enumerate(with_role(items, "practice"), 1)
    )
    return Schedule.hashed(paradigm.name, layout, practice, tuple(builder.interleaved()))


def _cycles(items: list[Item]) -> list[list[Item]]:
    """Pairs, and one triple if the count is odd.

    Each item's control is the next in its cycle. Short cycles close early, so that even a sample
    of episodes scores its items both as repeats and as controls.
    """
    cycles = [items[start : start + 2] for start in range(0, len(items) - 1, 2)]
    cycles[-1] += items[2 * len(cycles) :]
    return cycles


def _with_controls(cycle: list[Item]) -> Iterator[tuple[Item, Item]]:
    return zip(cycle, cycle[1:] + cycle[:1], strict=True)


class _Builder:
    def __init__(self, paradigm: Paradigm, items: list[Item], rng: Random) -> None:
        self.paradigm, self.design, self.rng = paradigm, paradigm.design, rng
        self.fillers = with_role(items, "filler")
        self.targets = [
            replace(item, texts=tuple(rng.sample(item.texts, len(item.texts))))
            for item in sorted(with_role(items, "target"), key=lambda item: item.category)
        ]
        self.rotations = len(self.targets[0].texts)
        self.categories = [list(group) for _, group in groupby(self.targets, lambda t: t.category)]

    def blocked(self) -> Iterator[Episode]:
        """An episode for each target and lag, and a list for each rotation of the frames."""
        # Categories take turns, so that the first episodes are a balanced sample.
        turns = zip_longest(*map(_cycles, self.categories), fillvalue=[])
        pairs = [pair for cycle in chain(*turns) for pair in _with_controls(cycle)]
        for rotation in range(self.rotations):
            for number, (pair, lag) in enumerate(product(pairs, self.design.lags), 1):
                shown = self._shown([_Target(*pair, lag, rotation)], [0])
                if shown is None:
                    raise self._unbalanced_fillers(lag)
                yield Episode(rotation + 1, number, *shown)

    def interleaved(self) -> Iterator[Episode]:
        """A Latin square of lags, once for each rotation of the frames."""
        lags = self.design.lags
        group = {item.name: index % len(lags) for index, item in enumerate(self.targets)}
        cycles: list[list[Item]] = []
        for category in self.categories:
            groups = [[t for t in category if group[t.name] == g] for g in range(len(lags))]
            # Cycles stay within a lag, and so close within one list, unless targets are too few.
            cycles += chain(*map(_cycles, groups if min(map(len, groups)) > 1 else [category]))

        for index in range(len(lags) * self.rotations):
            rotation, shift = divmod(index, len(lags))
            self.rng.shuffle(cycles)
            cycles.sort(key=lambda cycle: (cycle[0].category, group[cycle[0].name]))
            targets = [
                _Target(item, control, lags[(group[item.name] + shift) % len(lags)], rotation)
                for cycle in cycles
                for item, control in _with_controls(cycle)
            ]
            for number, shown in enumerate(self._dealt(targets, max(map(len, cycles))), 1):
                yield Episode(index + 1, number, *shown)

    def _dealt(self, targets: list[_Target], fewest: int) -> list[_Shown]:
        """Deal targets like cards into as few episodes as will take them.

        Neighbours land in different episodes, which parts a target from its control and spreads
        lags and categories evenly. With one target in each episode, the layout is as feasible as
        the blocked one.
        """
        capacity = max(1, self.design.max_episode_trials // (self.design.exposures + 1))
        count = max(fewest, ceil(len(targets) / capacity))
        while True:
            episodes = []
            for first in self.rng.sample(range(count), count):
                if (shown := self._packed(targets[first::count])) is None:
                    break
                episodes.append(shown)
            else:
                return episodes
            if count == len(targets):
                raise self._unbalanced_fillers(max(self.design.lags))
            count = min(len(targets), ceil(count * 1.1))

    def _packed(self, targets: list[_Target]) -> _Shown | None:
        """One episode, with about a filler for each target, or more if the targets need room."""
        exposures = self.design.exposures
        targets = self.rng.sample(targets, len(targets))
        lags = [target.lag for target in targets]
        longest = min(self.design.max_episode_trials, exposures * len(lags) + len(self.fillers))
        length = max((exposures + 1) * len(lags), span(max(lags), exposures))
        for attempt in range(_ATTEMPTS):
            room = min(longest, length + length * attempt // (2 * _ATTEMPTS))
            starts = pack(lags, exposures, room, self.rng)
            if starts is None and room == longest:
                break
            if starts is not None and (shown := self._shown(targets, starts)):
                return shown
        return None

    def _shown(self, targets: list[_Target], starts: list[int]) -> _Shown | None:
        """Trials and controls with fillers in the gaps, or None if an answer runs too long."""
        placed, controls = {}, []
        for target, start in zip(targets, starts, strict=True):
            for exposure in range(1, self.design.exposures + 1):
                position = start + span(target.lag, exposure)
                placed[position] = target.trial("target", exposure, position)
                if exposure > 1:
                    controls.append(target.trial("control", exposure, position))
        for _ in range(_ATTEMPTS):
            if trials := self._filled(placed):
                return trials, tuple(sorted(controls, key=attrgetter("position")))
        return None

    def _filled(self, placed: dict[int, Trial]) -> tuple[Trial, ...] | None:
        pool = self.rng.sample(self.fillers, len(self.fillers))
        trials: list[Trial] = []
        run = 0
        for position in range(1, max(placed) + 1):
            spent = trials[-1].answer if self.paradigm.options and run == MAX_ANSWER_RUN else None
            trial = placed.get(position)
            if trial is None and (filler := next((f for f in pool if f.answer != spent), None)):
                pool.remove(filler)
                trial = repetition_trial(
                    position, filler.name, "filler", filler.texts[0], filler.answer
                )
            if trial is None or trial.answer == spent:
                return None
            run = run + 1 if trials and trial.answer == trials[-1].answer else 1
            trials.append(trial)
        return tuple(trials)

    def _unbalanced_fillers(self, lag: int) -> DesignError:
        return DesignError(
            f"{self.paradigm.file}: at lag {lag}, one answer would be right more than "
            f"{MAX_ANSWER_RUN} times in a row. Add fillers of both categories, or use longer lags."
        )
