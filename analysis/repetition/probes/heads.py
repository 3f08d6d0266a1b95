"""Which heads to ablate. They are chosen on one half of the items, and tested on the other."""

from collections import Counter
from random import Random

import numpy as np
import pandas as pd

from cotrial.analysis.repetition.models.cycles import cycles
from cotrial.analysis.repetition.probes.items import Cells
from cotrial.errors import CotrialError

Head = tuple[int, int]  # A layer, and a head in it.


def halves(rows: pd.DataFrame, by_category: bool) -> tuple[set[str], set[str]]:
    """The items to test on, and those to rank on. Whole control cycles go to each in turn."""
    targets = rows[rows["role"] == "target"].drop_duplicates("item")
    cycle = cycles(rows)
    whole = set(cycle) - set(cycle.drop(targets["item"]))
    ordered = targets.sort_values("answer", kind="stable") if by_category else targets
    names = [name for name in dict.fromkeys(cycle[ordered["item"]]) if name in whole]
    if len(names) < 2:
        needed = 4 * rows["lag"].nunique()
        raise CotrialError(f"Ablation needs four targets at every lag: --limit {needed} or more.")
    return set(cycle.index[cycle.isin(names[::2])]), set(cycle.index[cycle.isin(names[1::2])])


def head_sets(cells: Cells, count: int, random_sets: int, seed: int) -> dict[str, list[Head]]:
    """`top`: those whose attention goes most with priming. Each random set has as many heads from
    each layer, and top ones only where a layer has too few others. At most half are taken."""
    r = np.nan_to_num(cells.correlations(cells.repeat), nan=-np.inf)
    width = r.shape[1]
    best = np.argsort(-r, axis=None, kind="stable")[: min(count, r.size // 2)]
    top = [divmod(int(index), width) for index in best]
    rng, sets = Random(seed), {"top": top}
    for number in range(1, random_sets + 1):
        drawn = []
        for layer, size in sorted(Counter(layer for layer, _ in top).items()):
            heads = rng.sample([(layer, head) for head in range(width)], width)
            drawn += sorted(sorted(heads, key=top.__contains__)[:size])
        sets[f"random {number}"] = drawn
    return sets
