"""Means and slopes whose errors allow for a dialogue's turns, or a word's trials, being alike."""

import numpy as np
from numpy.typing import ArrayLike

from cotrial.analysis.mixed import Estimate


def clustered(values: ArrayLike, clusters: ArrayLike, along: ArrayLike | None = None) -> Estimate:
    """The mean of the values, or their least-squares slope `along` a covariate.

    With x the centred covariate (or 1), e the residuals, N rows, K coefficients and G clusters,

        Var = G / (G − 1) × (N − 1) / (N − K) × Σ over clusters of (Σ x e)² / (Σ x²)²

    and the test has G − 1 degrees of freedom. Without two clusters there is no error.

    statsmodels agrees, except on constant values: its rounding then gives a slope such as 3e-17,
    with an interval that excludes 0.
    """
    y = np.asarray(values, dtype=np.float64)
    groups, codes = np.unique(np.asarray(clusters), return_inverse=True)
    count, coefficients = len(y), 1 if along is None else 2
    x = np.ones(count) if along is None else np.asarray(along, dtype=np.float64)
    if along is not None and count:
        x, y = x - x.mean(), y - y.mean()
    if not x.any():
        return Estimate(np.nan, np.nan, 1)
    value = float(x @ y / (x @ x))
    if len(groups) < 2 or count <= coefficients:
        return Estimate(value, np.nan, 1)
    scores = np.bincount(codes, x * (y - value * x))
    correction = len(groups) / (len(groups) - 1) * (count - 1) / (count - coefficients)
    return Estimate(value, float(np.sqrt(correction * scores @ scores) / (x @ x)), len(groups) - 1)
