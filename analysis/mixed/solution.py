"""What an engine finds, in the design's scaled columns."""

from dataclasses import dataclass

from cotrial.analysis.mixed.coding import Floats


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


@dataclass(frozen=True)
class Failure:
    notes: tuple[str, ...]
