"""Logistic mixed models: minimising the Laplace objective, and the curvature at its minimum."""

from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.design import Design
from cotrial.analysis.mixed.laplace import LaplaceObjective, binomial_loss, probabilities
from cotrial.analysis.mixed.results import Solution
from cotrial.errors import FitError

MAX_PRODUCTS = 50_000_000  # Rows × pairs of random terms. Each one is held in memory.
_STARTING_SDS = (0.7, 4)
_PLAIN_STEPS = 25
_RESTARTS = 4
# These three are in standard errors, roughly.
_SEARCH_TOLERANCE = 1e-3
_DIFFERENCE_STEP = 1e-3
_CONVERGED_WITHIN = 1e-2


def fit_logistic(design: Design) -> Solution:
    """Standard errors come from the full Hessian in (β, σ), as glmer's do."""
    if block := next((block for block in design.random if len(block.names) > 1), None):
        raise FitError(
            f"The effects of {block.group} ({', '.join(block.names)}) are correlated. A logistic "
            "model takes uncorrelated numeric slopes, as in (1 + x || group), or --engine lme4."
        )
    rows, terms = len(design.y), len(design.random)
    if rows * terms * (terms + 1) // 2 > MAX_PRODUCTS:
        raise FitError(f"{terms} random terms are too many for {rows:,} rows. Use --engine lme4.")
    beta, objective = plain_logistic(design), LaplaceObjective(design)
    count, minima, failures = len(beta), [], []
    for sd in _STARTING_SDS[: 2 if design.may_have_two_maxima() else 1]:
        try:
            minima.append(_minimum(objective, np.concatenate([beta, np.full(terms, sd)])))
        except np.linalg.LinAlgError as error:
            failures.append(str(error))
    if not minima:
        unknown = [np.full((1, 1), np.nan)] * terms
        return Solution(beta, np.eye(count), unknown, None, np.nan, False, notes=(failures[0],))
    parameters, value, covariance = min(minima, key=lambda minimum: minimum[1])
    variances = [np.array([[sigma**2]]) for sigma in parameters[count:]]
    return Solution(parameters[:count], covariance[:count, :count], variances, None, -value, True)


def plain_logistic(design: Design) -> Floats:
    """β without random effects, by Newton's method. It has no limit exactly when the data are
    separated, and then neither has the mixed model's."""
    x, y = design.q, design.y
    beta, eta, loss = np.zeros(x.shape[1]), np.zeros(len(y)), np.inf
    for _ in range(_PLAIN_STEPS):
        mu = probabilities(eta)
        step = np.linalg.lstsq(x.T * (mu * (1 - mu)) @ x, (y - mu) @ x, rcond=1e-15)[0]
        eta_step = x @ step
        if np.abs(eta_step).max() < 1e-3:
            return beta + step
        while (new_loss := binomial_loss(eta + eta_step, y)) > loss + 1e-9:
            step, eta_step = step / 2, eta_step / 2
        beta, eta, loss = beta + step, eta + eta_step, new_loss
    # How far each coefficient is still moving η.
    drift = np.abs(design.r_inverse @ step) * np.linalg.norm(
        np.linalg.inv(design.r_inverse), axis=0
    )
    names = [
        name for name, size in zip(design.names, drift, strict=True) if size > drift.max() / 20
    ]
    raise FitError(
        f"The outcome is perfectly predicted in some rows (separation), so the estimates of "
        f"{', '.join(names)} are infinite. Merge or leave out the levels, or the predictor."
    )


def _minimum(objective: LaplaceObjective, start: Floats) -> tuple[Floats, float, Floats]:
    """The parameters, the objective and its inverse Hessian.

    BFGS searches in coordinates in which the Hessian is about the identity, so that it needs few
    steps. The real Hessian, by differences of the exact gradient, then checks the minimum and
    gives a last Newton step.
    """
    for_beta, for_sigma = objective.information(start)
    axes = np.linalg.inv(np.linalg.cholesky(block_diag(for_beta, np.diag(for_sigma)))).T

    def whitened(point: Floats) -> tuple[float, Floats]:
        value, gradient = objective(start + axes @ point)
        return value, gradient @ axes

    point = np.zeros(len(start))
    for _ in range(_RESTARTS):
        options: Any = {"gtol": _SEARCH_TOLERANCE, "ftol": 0, "maxcor": 50, "maxfun": 500}
        found = minimize(whitened, point, jac=True, method="L-BFGS-B", options=options)
        point, gradient = found.x, found.jac
        steps = _DIFFERENCE_STEP * np.eye(len(point))
        hessian = np.array([whitened(point + step)[1] - gradient for step in steps])
        curvatures, directions = np.linalg.eigh((hessian + hessian.T) / (2 * _DIFFERENCE_STEP))
        if curvatures[0] <= 0:  # A saddle, such as σ = 0 where the data want more.
            point = point + directions[:, 0]
            continue
        inverse = directions / curvatures @ directions.T
        newton = -inverse @ gradient
        point, distance_squared = point + newton, -gradient @ newton
        if distance_squared < _CONVERGED_WITHIN**2:
            return start + axes @ point, found.fun - distance_squared / 2, axes @ inverse @ axes.T
    raise np.linalg.LinAlgError("The likelihood has no clear maximum.")
