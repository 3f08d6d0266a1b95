"""An estimate of priming, and what people's and models' estimates have in common.

Priming is signed so that facilitation is positive. Its estimands are:

- raw: a repeat against the first presentation;
- adjusted: a repeat against an unrepeated item at the same place, which takes out practice;
- isolated, for models in a free-text task: a repeat against the same frame with no history.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from cotrial.analysis.inference.fit_options import Family
from cotrial.analysis.mixed import Estimate, Fit, fit
from cotrial.analysis.mixed.coding import Floats
from cotrial.errors import FitError
from cotrial.responses import Row

ESTIMANDS = ("raw", "adjusted")
FEWEST_UNITS = 3  # Participants, words or control cycles.


@dataclass(frozen=True)
class Priming:
    mean: Estimate
    exposure_slope: Estimate | None  # For each further exposure, from the second.
    lag_slope: Estimate | None  # For each intervening trial.
    by_exposure: dict[int, Estimate]
    by_lag: dict[int, Estimate]
    fit: Fit | None = None
    lag_covariance: Floats | None = None  # Of `by_lag`, for people.

    def columns(self, prefix: str = "") -> Row:
        """Mean priming and, under `slope_`, the lag slope."""
        slope = self.lag_slope.columns(prefix=f"{prefix}slope_") if self.lag_slope else {}
        return self.mean.columns(prefix=prefix) | slope


def fit_simplifying(
    fixed: str,
    random: Sequence[str],
    essential: int,
    table: pd.DataFrame,
    family: Family,
    most: int | None = None,
) -> Fit:
    """Drop random terms from the end, from `most` down to `essential`, until a fit succeeds.

    A singular fit is kept: a term whose variance is 0 has dropped itself.
    """
    for count in range(most or len(random), essential - 1, -1):
        try:
            model = fit(" + ".join([fixed, *random[:count]]), table, family)
        except FitError:
            if count == essential:
                raise
        else:
            if model.converged:
                return replace(model, dropped_terms=tuple(random[count:]))
    raise FitError("The model did not converge, even with random intercepts alone.")
