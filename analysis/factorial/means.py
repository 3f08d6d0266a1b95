"""Each condition's observed mean, with an interval that allows for participants and for items."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cotrial.analysis.mixed.coding import Floats, Integers


class Mean(NamedTuple):
    n: int  # Trials.
    mean: float
    low: float
    high: float


def mean_with_interval(values: Floats, clusters: list["pd.Series[str]"], binary: bool) -> Mean:
    """With V(g) the variance of the mean when trials are clustered by g, two groupings give

        V = V(participant) + V(item) − V(trial)

    but never less than either (Cameron, Gelbach & Miller, 2011). The smaller grouping gives the
    degrees of freedom. A share gets Wilson's interval, for as many trials as would have that V.
    """
    count, mean = len(values), float(values.mean())
    codes = [pd.factorize(each)[0] for each in clusters]
    groups = min(int(each.max()) + 1 for each in codes)
    if groups < 2:
        return Mean(count, mean, nan, nan)
    variances = [_variance(values - mean, each) for each in codes]
    alone = _variance(values - mean, np.arange(count))
    variance = max(*variances, sum(variances) - (len(codes) - 1) * alone)
    t = float(special.stdtrit(groups - 1, 0.975))
    if not binary:
        return Mean(count, mean, mean - t * sqrt(variance), mean + t * sqrt(variance))
    trials = min(count, mean * (1 - mean) / variance) if variance > 1e-15 else groups
    middle = (mean + t**2 / (2 * trials)) / (1 + t**2 / trials)
    half = t * sqrt(mean * (1 - mean) / trials + t**2 / (4 * trials**2)) / (1 + t**2 / trials)
    return Mean(count, mean, max(0, min(mean, middle - half)), min(1, max(mean, middle + half)))


def _variance(residuals: Floats, codes: Integers) -> float:
    sums = np.bincount(codes, residuals)
    return float(len(sums) / (len(sums) - 1) * (sums @ sums) / len(residuals) ** 2)
