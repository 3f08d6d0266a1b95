"""Attention to a word's earlier presentations, over uniform, and whether it goes with priming."""

import numpy as np

from cotrial.analysis.inference.clustered import clustered
from cotrial.analysis.mixed import Estimate
from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.repetition.priming import FEWEST_UNITS
from cotrial.analysis.repetition.probes.items import Cells, centred, item_cells, mean_of_known
from cotrial.analysis.study.series import Series
from cotrial.responses import Row, Tables


def attention_tables(series: Series) -> Tables:
    identity, measure = series.identity(), series.measures[0]
    if (cells := item_cells(series.rows, measure.column, series.is_choice)) is None:
        problem = "It needs a whole control cycle: run more episodes."
        return {"attention": [identity | {"problem": problem}]}
    items = np.array(cells.items)

    def mean(values: Floats, prefix: str = "") -> Row:
        known = ~np.isnan(values)
        return clustered(values[known], items[known]).columns(prefix=prefix)

    layers = {"repeat": mean_of_known(cells.repeat, 2), "control": mean_of_known(cells.control, 2)}
    repeat, control = (mean_of_known(each, 1) for each in layers.values())
    summary = mean(repeat) | mean(control, "control_") | mean(repeat - control, "excess_")
    heads = mean_of_known(cells.repeat), mean_of_known(cells.control)
    r = cells.correlations(cells.repeat)
    x, y = (centred(values, cells.groups) for values in (repeat, cells.priming))
    size = {"items": len(set(items)), "cells": len(items), "problem": ""}
    return {
        "attention": [identity | size | summary | _correlation(cells, repeat)],
        "attention_by_layer": [
            identity | {"layer": layer, "token": token} | mean(values)
            for token, matrix in layers.items()
            for layer, values in enumerate(matrix.T)
        ],
        "attention_by_head": [
            identity
            | {"layer": at[0], "head": at[1]}
            | {"repeat": heads[0][at], "control": heads[1][at], "r": r[at]}
            for at in np.ndindex(r.shape)
        ],
        "attention_by_item": [
            identity | {"item": item, "attention": one, "priming": other}
            for item, one, other in zip(cells.items, x, y, strict=True)
        ],
    }


def _correlation(cells: Cells, attention: Floats) -> Row:
    """An item has a cell for each lag, so the error is a jackknife's over items, on Fisher's z."""
    items, r = np.array(cells.items), float(cells.correlations(attention))
    if (count := len(set(cells.items))) <= FEWEST_UNITS:
        return {"r_estimate": r}
    others = [np.flatnonzero(items != item) for item in dict.fromkeys(cells.items)]
    each = np.array([r, *(float(cells.correlations(attention, kept)) for kept in others)])
    z = np.arctanh(each * (1 - 1e-12))
    fisher = Estimate(float(z[0]), float(np.sqrt((count - 1) * z[1:].var())), count - 1)
    low, high = np.tanh(fisher.interval())
    return {"r_estimate": r, "r_low": low, "r_high": high, "r_p": fisher.p}
