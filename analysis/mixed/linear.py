"""The profiled likelihood of a linear mixed model, and its exact gradient.

    y = X β + Z Λ u + ε        u, ε ~ N(0, σ² I)        V = I + Z Λ Λ′ Z′

With β and σ at their best values for Λ, the objective is half of lme4's deviance:

    f(Λ) = log|H| / 2 + log|X′ V⁻¹ X| / 2 + ν [1 + log(2π σ²)] / 2        σ² = e′ V⁻¹ e / ν

Here e = y − X β and ν = n − p. Under ML, ν = n and the second term goes. V⁻¹ is never formed. For
the columns M = [X y],

    S = H⁻¹ Λ′ Z′ M        M′ V⁻¹ M = M′ M − M′ Z Λ S        A = Z′ V⁻¹ M = Z′ M − Z′ Z Λ S

A change dΛ moves M′ V⁻¹ M by −(A′ dΛ S + its transpose). With c = (−β, 1), so that e = M c,

    ∂f/∂Λ = ∂ (log|H| / 2) / ∂Λ − A Ω S′        Ω = c c′ / σ² + (X′ V⁻¹ X)⁻¹, padded with zeros

Under ML, Ω has only its first term.
"""

from dataclasses import dataclass

import numpy as np

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.effects import Effects, System
from cotrial.analysis.mixed.hessian import linear_hessian
from cotrial.analysis.mixed.objective import Evaluation
from cotrial.analysis.mixed.solution import Satterthwaite
from cotrial.errors import FitError

# Of the outcome's sum of squares. Below it, e′ V⁻¹ e is a small difference of large numbers.
_SMALLEST_RESIDUAL = 1e-9


@dataclass(frozen=True)
class LinearEvaluation(Evaluation):
    beta: Floats
    variance: float  # σ²
    unscaled: Floats  # (X′ V⁻¹ X)⁻¹
    a: Floats
    s: Floats


class LinearObjective:
    precision = 1e-4  # Degrees of freedom near the boundary need it.

    def __init__(self, effects: Effects, x: Floats, y: Floats, reml: bool) -> None:
        self.effects, self.reml = effects, reml
        self.freedom = len(y) - x.shape[1] if reml else len(y)
        m = np.column_stack([x, y])
        self.mtm, self.ztm = m.T @ m, effects.z_t @ m
        # Z′ Z as a matrix, if multiplying by it is less work than by Z and then Z′.
        self._ztz = effects.z_t @ effects.z if effects.entry_count < effects.z.nnz else None

    def __call__(self, point: Floats) -> LinearEvaluation:
        effects = self.effects
        system = System(effects, point, effects.ztz)
        s = system.solve(effects.times(point, self.ztm, transposed=True))
        b = effects.times(point, s)
        reduced = self.mtm - self.ztm.T @ b  # M′ V⁻¹ M
        roots = np.linalg.cholesky(reduced).diagonal()
        if roots[-1] ** 2 < _SMALLEST_RESIDUAL * self.mtm[-1, -1]:
            raise FitError(
                "The outcome hardly varies within the groups, so the residual variance is lost in "
                "rounding. Fit one row for each group instead."
            )
        unscaled = np.linalg.inv(reduced[:-1, :-1])
        beta, variance = unscaled @ reduced[:-1, -1], roots[-1] ** 2 / self.freedom

        c = np.append(-beta, 1)
        omega = np.outer(c, c / variance)
        value = (system.log_determinant + self.freedom * (1 + np.log(2 * np.pi * variance))) / 2
        if self.reml:
            value += np.log(roots[:-1]).sum()
            omega[:-1, :-1] += unscaled
        a = self.ztm - (effects.z_t @ (effects.z @ b) if self._ztz is None else self._ztz @ b)
        gradient = system.gradient() - effects.outer(a @ omega, s)
        return LinearEvaluation(
            point, float(value), gradient, system, s @ c, beta, variance, unscaled, a, s
        )

    def check(self, at: LinearEvaluation) -> None:
        pass

    def fixed_information(self, at: LinearEvaluation) -> Floats:
        return np.empty((0, 0))

    def hessian(self, at: LinearEvaluation, steps: Floats) -> Floats | None:
        fixed_root = at.s[:, :-1] @ np.linalg.cholesky(at.unscaled)
        return linear_hessian(
            self.effects, at, steps, fixed_root, self.reml, at.variance, self.freedom
        )

    def satterthwaite(self, at: LinearEvaluation, axes: Floats) -> Satterthwaite:
        """For the variance parameters along `axes`, each of which is a standard error long.

        Var(β) = σ² (X′ V⁻¹ X)⁻¹. σ is profiled out, so a last parameter adds it back, as log σ².
        """
        c, unscaled, jacobians = np.append(-at.beta, 1), at.unscaled, []
        for axis in axes.T:
            half = at.a.T @ self.effects.times(axis, at.s)
            fall = half + half.T  # Of M′ V⁻¹ M.
            jacobians.append(
                at.variance * unscaled @ fall[:-1, :-1] @ unscaled
                - c @ fall @ c / self.freedom * unscaled
            )
        covariance = np.diag([*[1.0] * len(jacobians), 2 / self.freedom])
        return Satterthwaite(np.array([*jacobians, at.variance * unscaled]), covariance)
