"""Laplace's approximation to a logistic or ordinal model's likelihood, and its exact gradient.

Each row has one or two logistic observations, as `logits.py` explains, and for each of them

    η = X φ + Z Λ u        u ~ N(0, I)        μ = 1 / (1 + exp(−η))        w = μ (1 − μ)

W and Z′ add up a row's observations. With û the mode of u, the objective is glmer's and clmm's:

    f(Λ, φ) = −log p(y | û) + |û|² / 2 + log|H| / 2  ≈  −log-likelihood

Its first two terms are stationary in û, but log|H| moves with η, through W:

    v = ∂ log|H| / ∂η = diag(Z Λ H⁻¹ Λ′ Z′) ∘ w (1 − 2 μ)

Differentiating the mode's equation, û = Λ′ Z′ (y − μ), carries that through û with one solve:

    a = H⁻¹ Λ′ Z′ v        t = (y − μ) − (v − w ∘ Z Λ a) / 2

    ∂f/∂φ = −X′ t, and the gradient of the gaps' own term
    ∂f/∂Λ = ∂ (log|H| / 2) / ∂Λ − Z′ t û′ + Z′ (y − μ) a′ / 2
"""

from dataclasses import dataclass

import numpy as np

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.effects import Effects, System
from cotrial.analysis.mixed.logits import Logits, probabilities
from cotrial.analysis.mixed.objective import Evaluation, NoMaximumError
from cotrial.errors import FitError

MAX_PRODUCTS = 100_000_000  # Rows × pairs of a row's random effects. Each is held in memory.
_LARGEST_SD = 30  # Of one group's Z b, in log-odds.
_MODE_TOLERANCE = 1e-8
_MAX_NEWTON_STEPS = 200
_SAFE_STEP = 0.3  # In η. The quadratic approximation is reliable this far.


@dataclass(frozen=True)
class LaplaceEvaluation(Evaluation):
    w: Floats  # [side, row]


class LaplaceObjective:
    """Each call starts from the mode that the last one found."""

    precision = 1e-3

    def __init__(self, effects: Effects, logits: Logits) -> None:
        rows = effects.z.shape[0]
        if rows * effects.products_per_row > MAX_PRODUCTS:
            raise FitError(
                f"{effects.z.nnz // rows} random effects in each row are too many for {rows:,} "
                "rows. Simplify them, or use --engine lme4."
            )
        self.effects, self.logits = effects, logits
        self._products = effects.products()
        self._products_t = self._products.T
        self._mode = np.zeros(effects.size)
        self._system: System | None = None

    def __call__(self, point: Floats) -> LaplaceEvaluation:
        effects, logits = self.effects, self.logits
        factors, fixed = point[: effects.factor_size], point[effects.factor_size :]
        if not np.isfinite(gap_loss := logits.gap_loss(fixed)):
            raise np.linalg.LinAlgError("The thresholds are out of order.")
        eta, mu = self._find_mode(factors, fixed)
        u, w, residuals = self._mode, mu * (1 - mu), logits.passed - mu
        system = self._factored(factors, w)
        value = self._penalized_loss(eta, u) + gap_loss + system.log_determinant / 2

        v = self._products @ system.uncertainty() * w * (1 - 2 * mu)
        a = system.solve(effects.times(factors, self._gathered(v), transposed=True))
        t = residuals - (v - w * (effects.z @ effects.times(factors, a))) / 2
        in_factors = system.gradient() - effects.outer(self._gathered(t), u)
        in_factors += effects.outer(self._gathered(residuals), a) / 2
        gradient = np.concatenate([in_factors, logits.gradient(fixed, t)])
        return LaplaceEvaluation(point, value, gradient, system, u, w)

    def check(self, at: LaplaceEvaluation) -> None:
        """With few rows, the approximation can have a false maximum at huge variances."""
        for group in self.effects.groups:
            factor = group.factor(at.point)
            if (group.ztz @ factor * factor).sum() > _LARGEST_SD**2 * len(group.codes):
                raise NoMaximumError(
                    f"The effects of {group.name} grow past a standard deviation of {_LARGEST_SD} "
                    "log-odds, so they alone decide most outcomes."
                )

    def fixed_information(self, at: LaplaceEvaluation) -> Floats:
        """X′ W X − X′ W Z Λ H⁻¹ Λ′ Z′ W X, which ignores how W moves."""
        factors, fixed = np.split(at.point, [self.effects.factor_size])
        crossed = self._gathered(self.logits.x * at.w[:, :, None])
        crossed = self.effects.times(factors, crossed, transposed=True)
        return self.logits.information(fixed, at.w) - crossed.T @ at.system.solve(crossed)

    def hessian(self, at: LaplaceEvaluation, steps: Floats) -> None:
        return None

    def _gathered(self, by_side: Floats) -> Floats:
        """Z′ x."""
        by_row: Floats = by_side[0] if len(by_side) == 1 else by_side.sum(axis=0)
        return np.asarray(self.effects.z_t @ by_row)

    def _factored(self, factors: Floats, w: Floats) -> System:
        self._system = System(self.effects, factors, self._products_t @ w.sum(axis=0))
        return self._system

    def _find_mode(self, factors: Floats, fixed: Floats) -> tuple[Floats, Floats]:
        """Newton's method for û, which gives η and μ there.

        Factoring H is the costly step, so an old factor serves for as long as it converges fast.
        """
        effects, u, system, previous = self.effects, self._mode, self._system, np.inf
        eta = self.logits.predictors(fixed) + effects.z @ effects.times(factors, u)
        for _ in range(_MAX_NEWTON_STEPS):
            mu = probabilities(eta)
            pull = self._gathered(self.logits.passed - mu)
            score = effects.times(factors, pull, transposed=True) - u
            size = np.abs(score).max()
            if size < _MODE_TOLERANCE:
                self._mode = u
                return eta, mu
            if system is None or size > 0.2 * previous:
                system = self._factored(factors, mu * (1 - mu))
            step = system.solve(score)
            eta_step, previous = effects.z @ effects.times(factors, step), size
            loss = None
            while np.abs(eta_step).max() > _SAFE_STEP:
                loss = self._penalized_loss(eta, u) if loss is None else loss
                if self._penalized_loss(eta + eta_step, u + step) < loss:
                    break
                step, eta_step = step / 2, eta_step / 2
            u, eta = u + step, eta + eta_step
        raise np.linalg.LinAlgError("The mode of the random effects was not found.")

    def _penalized_loss(self, eta: Floats, u: Floats) -> float:
        return self.logits.loss(eta) + float(u @ u) / 2
