"""Placing periodic repeats in an episode so that no two fall on the same trial.

Sets of positions are bits of an integer, so one expression finds every start at which all of a
target's presentations are free.
"""

from collections.abc import Sequence
from random import Random

_STEPS_PER_TARGET = 60


def span(lag: int, exposures: int) -> int:
    """Trials from a target's first presentation to its last, both included."""
    return (exposures - 1) * (lag + 1) + 1


def pack(lags: Sequence[int], exposures: int, length: int, rng: Random) -> list[int] | None:
    """A start (from 0) for each target, or None if a bounded search finds no placement.

    The longest lags go first, at random free starts. When a target finds no room, two placed ones
    are taken out again, which succeeds far sooner than starting afresh.
    """
    combs = [sum(1 << step * (lag + 1) for step in range(exposures)) for lag in lags]
    free = (1 << length) - 1
    starts: dict[int, int] = {}
    waiting = sorted(range(len(lags)), key=lags.__getitem__)
    for _ in range(_STEPS_PER_TARGET * len(lags)):
        target = waiting[-1]
        room = free
        for step in range(1, exposures):
            room &= free >> step * (lags[target] + 1)
        if room:
            starts[waiting.pop()] = start = _random_bit(room, rng)
            free ^= combs[target] << start
            if not waiting:
                return [starts[index] for index in range(len(lags))]
        else:
            for evicted in rng.sample(list(starts), min(2, len(starts))):
                free |= combs[evicted] << starts.pop(evicted)
                waiting.insert(0, evicted)
            waiting.sort(key=lags.__getitem__)
    return None


def _random_bit(bits: int, rng: Random) -> int:
    for _ in range(rng.randrange(bits.bit_count())):
        bits &= bits - 1
    return (bits & -bits).bit_length() - 1
