"""The random effects and their variances, in the units of the table."""

import numpy as np
import pandas as pd

from cotrial.analysis.mixed.design import ModelFrame
from cotrial.analysis.mixed.solution import Solution


def variance_components(design: ModelFrame, solution: Solution) -> pd.DataFrame:
    rows: list[tuple[str, int, str, float, tuple[float, ...]]] = []
    for block, found in zip(design.random, solution.random, strict=True):
        sd = np.sqrt(found.covariance.diagonal())
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = (found.covariance / np.outer(sd, sd)).tolist()
        rows += [
            (block.group, block.levels, name, sd[j] / block.scales[j], tuple(correlations[j][:j]))
            for j, name in enumerate(block.names)
        ]
    if solution.residual_sd is not None:
        rows.append(("Residual", len(design.y), "", solution.residual_sd, ()))
    return pd.DataFrame(rows, columns=["group", "levels", "term", "sd", "correlations"])


def random_effects(design: ModelFrame, solution: Solution) -> pd.DataFrame:
    tables = []
    for block, found in zip(design.random, solution.random, strict=True):
        labels = {"group": block.group, "level": list(map(":".join, design.level_names(block)))}
        modes, sds = (found.modes / block.scales).T, (found.mode_sds / block.scales).T
        for name, mode, sd in zip(block.names, modes, sds, strict=True):
            tables.append(pd.DataFrame({**labels, "term": name, "estimate": mode, "sd": sd}))
    return pd.concat(tables, ignore_index=True)
