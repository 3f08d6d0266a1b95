"""Logistic and ordinal outcomes, given the random effects.

An outcome falls in one of J ordered categories, and with F the logistic function,

    P(y = j) = F(τ_j − η) − F(τ_{j−1} − η)        τ_0 = −∞,  τ_J = ∞

For this F, the difference is also a product:

    P(y = j) = F(η − τ_{j−1}) · [1 − F(η − τ_j)] · [1 − exp(−(τ_j − τ_{j−1}))]

So a row counts as two logistic observations, its *sides*: it passed the threshold below it, and it
did not pass the one above. The third factor depends only on the gap between the two.

The fixed parameters φ are β, with its intercept, and the J − 2 gaps. The thresholds have mean 0.
A logistic model is the case J = 2: its one threshold is 0, and each row has one side.
"""

import numpy as np

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.design import ModelFrame, thresholds_from_gaps
from cotrial.errors import FitError

_FAR = 1e6  # Stands for an infinite threshold.
_PLAIN_STEPS = 25


def probabilities(eta: Floats) -> Floats:
    """The logistic function, in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(eta / 2)


class Logits:
    """Arrays are [side, row]. A side's predictor, η − τ, is `x` φ + `offset` + Z b."""

    def __init__(self, design: ModelFrame) -> None:
        category = design.y.astype(np.intp)
        self.counts = np.bincount(category)
        self.gaps = slice(design.q.shape[1], None)  # Of φ.
        if len(self.counts) == 2:
            self.passed, self.x = design.y[None], design.q[None]
            self.offset = np.zeros((1, 1))
        else:
            self.passed = np.array([[1.0], [0.0]])
            threshold = np.array([category, category + 1])
            by_gaps = np.pad(thresholds_from_gaps(len(self.counts)), ((1, 1), (0, 0)))
            self.x = np.concatenate([[design.q] * 2, -by_gaps[threshold]], axis=2)
            self.offset = np.array([_FAR, *[0.0] * (len(self.counts) - 1), -_FAR])[threshold]

    def predictors(self, fixed: Floats) -> Floats:
        return self.x @ fixed + self.offset

    def loss(self, eta: Floats) -> float:
        """The sides' negative log-likelihood, Σ [log(1 + exp η) − passed · η]."""
        return float(
            (np.maximum(eta, 0) - self.passed * eta + np.log1p(np.exp(-np.abs(eta)))).sum()
        )

    def gap_loss(self, fixed: Floats) -> float:
        """−Σ log[1 − exp(−gap)] over the rows of the inner categories."""
        if (fixed[self.gaps] <= 0).any():
            return np.inf
        return -float(self.counts[1:-1] @ np.log(-np.expm1(-fixed[self.gaps])))

    def gradient(self, fixed: Floats, residuals: Floats) -> Floats:
        """In φ, where `residuals` are the gradient in the predictors, negated."""
        gradient: Floats = -(residuals[:, None] @ self.x).sum(axis=(0, 1))
        gradient[self.gaps] -= self.counts[1:-1] * self._gap_slopes(fixed)
        return gradient

    def information(self, fixed: Floats, weights: Floats) -> Floats:
        """The Hessian in φ, with the random effects held fixed."""
        information: Floats = (self.x.mT * weights[:, None] @ self.x).sum(axis=0)
        slopes = self._gap_slopes(fixed)
        curvatures = self.counts[1:-1] * slopes * (1 + slopes)
        information[self.gaps, self.gaps] += np.diag(curvatures)
        return information

    def _gap_slopes(self, fixed: Floats) -> Floats:
        """1 / (exp(gap) − 1), in a form that cannot overflow."""
        return np.exp(-fixed[self.gaps]) / -np.expm1(-fixed[self.gaps])


def plain_fit(design: ModelFrame, logits: Logits) -> Floats:
    """φ without random effects, by Newton's method. It has no limit exactly when the data are
    separated, and then neither has the mixed model's."""
    below = logits.counts.cumsum()[:-1] / len(design.y)
    fixed = np.concatenate([np.zeros(design.q.shape[1]), np.diff(np.log(below / (1 - below)))])
    eta, loss = logits.predictors(fixed), np.inf
    for _ in range(_PLAIN_STEPS):
        mu = probabilities(eta)
        information = logits.information(fixed, mu * (1 - mu))
        gradient = logits.gradient(fixed, logits.passed - mu)
        step = -np.linalg.lstsq(information, gradient, rcond=1e-15)[0]
        eta_step = logits.x @ step
        if np.abs(eta_step).max() < 1e-3:
            return fixed + step
        while (new := logits.loss(eta + eta_step) + logits.gap_loss(fixed + step)) > loss + 1e-9:
            step, eta_step = step / 2, eta_step / 2
        fixed, eta, loss = fixed + step, eta + eta_step, new
    # How far each coefficient is still moving the predictors.
    drift = np.abs(design.reported @ step) * np.linalg.norm(np.linalg.inv(design.reported), axis=0)
    names = [
        name for name, size in zip(design.names, drift, strict=True) if size > drift.max() / 20
    ]
    raise FitError(
        f"The outcome is perfectly predicted in some rows (separation), so the estimates of "
        f"{', '.join(names)} are infinite. Merge or leave out the levels, or the predictor."
    )
