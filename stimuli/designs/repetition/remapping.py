"""Label remapping: does priming survive when the response to a word must change?

An episode has arbitrary labels for the two categories, and four phases:

    learning    20 words, three times each
                (the mapping is reversed, and the prompt says so)
    warm-up     8 fillers
    target      the 20 words again, mixed with
    control     20 new words

Four episodes share a draw of 40 words and its order at test. They swap the two sets and the
starting mapping, so each word is a target and a control at the same position, under each mapping.
"""

from collections.abc import Iterator
from itertools import chain, product
from random import Random

from cotrial.errors import DesignError
from cotrial.stimuli.designs.repetition.settings import ProbeSettings
from cotrial.stimuli.designs.repetition.trials import repetition_trial
from cotrial.stimuli.items import Item, with_role
from cotrial.stimuli.paradigms.base import Paradigm
from cotrial.stimuli.schedule import Episode, Schedule, Trial

SET_SIZE, EXPOSURES, WARM_UP = 20, 3, 8

Notes = tuple[tuple[int, str], ...]  # What the prompt says before the trial at a position.


def remapping(
    paradigm: Paradigm, items: list[Item], probes: ProbeSettings, seed: int
) -> tuple[Schedule, list[Notes]]:
    """As many draws as the targets allow. With fewer than 40, there is one draw of smaller sets."""
    if len(paradigm.options) != 2:
        raise DesignError(
            f"Labels can be remapped in a choice of two, and {paradigm.name} is none."
        )
    rng = Random(f"{seed} {paradigm.name} remap")
    items = sorted(items, key=lambda item: item.name)
    rng.shuffle(items)
    targets, fillers = (
        [[item for item in pool if item.answer == option] for option in paradigm.options]
        for pool in (with_role(items, "target"), with_role(items, "filler"))
    )
    pairs = list(zip(*targets, strict=False))
    half = min(SET_SIZE // 2, len(pairs) // 2)
    if not half:
        raise DesignError(f"{paradigm.file}: remapping needs two targets in each category.")
    episodes: list[Episode] = []
    notes: list[Notes] = []
    for start in range(0, len(pairs) - 2 * half + 1, 2 * half):
        sets = [list(chain(*pairs[first : first + half])) for first in (start, start + half)]
        warm_up = [f for pool in fillers for f in rng.sample(pool, min(len(pool), WARM_UP // 2))]
        rng.shuffle(warm_up)
        test = rng.sample([*sets[0], *sets[1]], 4 * half)
        rounds = [[rng.sample(words, len(words)) for _ in range(EXPOSURES)] for words in sets]
        for labels, learning in product((probes.labels, probes.labels[::-1]), rounds):
            trials = tuple(_trials(paradigm.options, labels, learning, warm_up, test))
            episodes.append(Episode(1, len(episodes) + 1, trials))
            first, then = (
                probes.mapping.format(*chain(*sorted(zip(each, paradigm.options, strict=True))))
                for each in (labels, labels[::-1])
            )
            notes.append(((1, first), (2 * half * EXPOSURES + 1, f"{probes.reversal} {then}")))
    return Schedule.hashed(paradigm.name, "interleaved", (), tuple(episodes)), notes


def _trials(
    options: tuple[str, ...],
    labels: tuple[str, ...],
    learning: list[list[Item]],
    warm_up: list[Item],
    test: list[Item],
) -> Iterator[Trial]:
    shown: list[tuple[Item, int | None, tuple[str, ...]]] = [
        *((item, n, labels) for n, words in enumerate(learning, 1) for item in words),
        *((item, None, labels[::-1]) for item in warm_up),
        *((item, EXPOSURES + 1 if item in learning[0] else 1, labels[::-1]) for item in test),
    ]
    for position, (item, exposure, mapping) in enumerate(shown, 1):
        label = mapping[options.index(item.answer)]
        yield repetition_trial(position, item.name, item.role, item.texts[0], label, exposure)
