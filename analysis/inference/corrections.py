"""p values corrected for a family of tests."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from statsmodels.stats.multitest import multipletests


def corrected(p_values: Sequence[float], method: Literal["holm", "fdr_bh"]) -> list[float]:
    """A test that could not be made is NaN, and does not count towards the family."""
    values = np.array(p_values, dtype=np.float64)
    if (made := ~np.isnan(values)).any():
        values[made] = multipletests(values[made], method=method)[1]
    return [float(value) for value in values]
