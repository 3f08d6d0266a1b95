"""What an engine finds, in the design's scaled columns."""

from dataclasses import dataclass
from math import inf, sqrt

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.estimate import Estimate


@dataclass(frozen=True)
class Satterthwaite:
    """How the covariance V of the coefficients depends on the estimated variance parameters."""

    jacobians: Floats  # [parameter, coefficient, coefficient]
    covariance: Floats  # [parameter, parameter]

    def df(self, weights: Floats, variance: float) -> float:
        """2 v² / Var(v), where v = l′ V l, and Var(v) comes from the delta method."""
        gradient = self.jacobians @ weights @ weights / variance
        return float(2 / (gradient @ self.covariance @ gradient))


@dataclass(frozen=True)
class TermSolution:
    """For one random term."""

    covariance: Floats  # [effect, effect]
    modes: Floats  # [level, effect]
    mode_sds: Floats  # [level, effect], given the data and the other parameters.


@dataclass(frozen=True)
class Solution:
    fixed: Floats  # The coefficients of Q, then the gaps between an ordinal model's thresholds.
    covariance: Floats
    random: list[TermSolution]
    residual_sd: float | None
    loglik: float
    satterthwaite: Satterthwaite | None = None
    notes: tuple[str, ...] = ()

    def estimate(self, weights: Floats) -> Estimate:
        """Σ weight × fixed parameter. The gaps need no weights."""
        count = len(weights)
        variance = float(weights @ self.covariance[:count, :count] @ weights)
        df = self.satterthwaite.df(weights, variance) if self.satterthwaite and variance else inf
        return Estimate(float(weights @ self.fixed[:count]), sqrt(variance), df)


@dataclass(frozen=True)
class Failure:
    notes: tuple[str, ...]

    @property
    def message(self) -> str:
        opening = "The model did not converge, so it has no results. Simplify its random effects."
        return " ".join([opening, *self.notes])
