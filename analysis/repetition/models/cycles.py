"""Control cycles: sets of targets that are one another's controls."""

import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

PLACE = ["list", "episode", "position"]


def cycles(rows: pd.DataFrame) -> "pd.Series[str]":
    """For each target and control, the name of its cycle: that of its first member."""
    targets, controls = (rows[rows["role"] == role] for role in ("target", "control"))
    pairs = targets[[*PLACE, "item"]].merge(controls[[*PLACE, "item"]], on=PLACE)
    codes, items = pd.factorize(pd.concat([pairs["item_x"], pairs["item_y"]]))
    own, control = codes.reshape(2, -1)
    graph = coo_array(([1] * len(own), (own, control)), shape=(len(items), len(items)))
    labels = connected_components(graph, directed=False)[1]
    return pd.Series(items, items).groupby(labels).transform("min")
