"""Attention and priming for each item at each lag.

An item's priming is its score as a repeat, less its own score as a control at the same lag and
exposure. It is centred within lag and category, since raw priming mostly tracks a label bias.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cotrial.analysis.mixed.coding import Floats, Integers


def mean_of_known(values: Floats, axis: int | tuple[int, ...] = 0) -> Floats:
    """NaN where nothing is known, as for a word outside a layer's window."""
    with np.errstate(invalid="ignore"):
        means: Floats = np.nansum(values, axis) / (~np.isnan(values)).sum(axis)
    return means


def centred(values: Floats, groups: Integers) -> Floats:
    means = np.array([mean_of_known(values[groups == group]) for group in range(groups.max() + 1)])
    deviations: Floats = values - means[groups]
    return deviations


@dataclass(frozen=True)
class Cells:
    items: list[str]
    groups: Integers  # A lag and category.
    priming: Floats
    repeat: Floats  # [cell, layer, head]: the attention of the item's repeats.
    control: Floats  # The same, of the controls in their place.

    def correlations(self, attention: Floats, kept: slice | Integers = slice(None)) -> Floats:
        """Pearson's r of priming with [cell, ...] attention, both centred within their groups."""
        x = centred(attention[kept], self.groups[kept])
        y = centred(self.priming[kept], self.groups[kept]).reshape(-1, *[1] * (x.ndim - 1))
        x, y = np.nan_to_num(x), np.where(np.isnan(x), 0, y)
        with np.errstate(invalid="ignore"):
            r: Floats = (x * y).sum(0) / np.sqrt((x * x).sum(0) * (y * y).sum(0))
        return r


def item_cells(rows: pd.DataFrame, column: str, by_category: bool) -> Cells | None:
    """From the attention probe's rows. None if no item was both a repeat and a control."""
    later = rows[rows["exposure"] > 1]
    repeats, controls = (later[later["role"] == role] for role in ("target", "control"))
    same_item, same_place = ["list", "item", "lag", "exposure"], ["list", "episode", "position"]
    pairs = repeats.merge(controls[[*same_item, column]], on=same_item, suffixes=("", "_new"))
    pairs = pairs.merge(controls[[*same_place, "attention"]], on=same_place, suffixes=("", "_new"))
    if pairs.empty:
        return None
    pairs["priming"] = pairs[column] - pairs[f"{column}_new"]
    pairs["group"] = pairs.groupby(["lag", "answer"] if by_category else ["lag"]).ngroup()
    cells = pairs.groupby(["item", "lag"])
    firsts, members = cells["group"].first(), cells.indices

    def attention(name: str) -> Floats:
        matrices = pairs[name].tolist()
        stacks = (np.stack([matrices[row] for row in members[key]]) for key in firsts.index)
        return np.array([mean_of_known(stack) for stack in stacks], dtype=np.float64)

    return Cells(
        list(firsts.index.get_level_values("item")),
        firsts.to_numpy(),
        cells["priming"].mean().to_numpy(),
        attention("attention"),
        attention("attention_new"),
    )
