"""Linear mixed models, by mixedlm. It is pinned, and this is the only module that knows it.

mixedlm finds θ, the random effects' Cholesky factors relative to the residual σ. The curvature of
its deviance at θ is measured here, with steps that suit each parameter: mixedlm's own fixed steps
give far too many degrees of freedom when one variance dwarfs another. The same curvature shows
whether the optimiser stopped at a real minimum.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from mixedlm.inference.ddf import _deviance_evaluator, _vcov_from_theta
from mixedlm.models.control import LmerControl
from mixedlm.models.lmer import LmerMod
from scipy.linalg import block_diag

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.design import Design
from cotrial.analysis.mixed.results import Satterthwaite, Solution
from cotrial.errors import FitError

# The design has been checked already, and a fit reports its own state.
_CONTROL = LmerControl(
    check_conv=False,
    check_singular=False,
    check_nlev_gtreq_5="ignore",
    check_rankX="ignore",
    check_scaleX="ignore",
    ftol=1e-14,
    gtol=1e-6,
)
_STEP = 1e-3  # In standard errors of θ.
_POLISHED_WITHIN, _CONVERGED_WITHIN = 1e-3, 0.05  # Likewise.
_LOOKS = (-1, -0.1, -0.01, 0.01, 0.1, 1)
_RESTARTS = 5
_LARGE_START = 5
_FLAT = 1e-4  # A standard error raises the deviance by 1, and a curvature is about 2.
_TURNS = 3
_LARGEST_THETA = 1e5


def fit_linear(design: Design, reml: bool) -> Solution:
    rows, columns = design.q.shape
    # mixedlm works on cross-products, which lose digits if the outcome has a large mean.
    least_squares = design.q.T @ design.y / rows
    residuals = design.y - design.q @ least_squares
    if np.abs(residuals).max() <= 1e-12 * np.abs(design.y).max():
        raise FitError("The fixed effects give the outcome exactly, so no variance is left.")
    formula, table = replace(design, y=residuals).flat()
    model = LmerMod(formula, table, REML=reml, control=_CONTROL)
    result: Any = model.fit()
    if design.may_have_two_maxima():
        large = [_LARGE_START * np.eye(len(block.names)) for block in design.random]
        start = np.concatenate([factor[np.tril_indices(len(factor))] for factor in large])
        result = min(result, model.fit(start=start), key=lambda each: each.deviance)
    evaluator = _deviance_evaluator(result)
    for restarts_left in range(_RESTARTS, -1, -1):
        if not np.abs(result.theta).max() < _LARGEST_THETA:
            raise FitError(
                "The outcome does not vary within the groups, so there is no residual variance. "
                "Fit one row for each group instead."
            )
        shape = _shape(evaluator.objective, result.theta)
        if shape.lower is None or not restarts_left:
            break
        result = model.fit(start=_with_positive_diagonals(shape.lower, design))

    covariance = result.vcov()
    jacobians = [
        (
            _vcov_from_theta(result, result.theta + step, evaluator)
            - _vcov_from_theta(result, result.theta - step, evaluator)
        )
        / (2 * _STEP)
        for step in shape.steps
    ]
    # σ is profiled out of the deviance. The last parameter adds it back, as log σ².
    satterthwaite = Satterthwaite(
        np.array([*jacobians, covariance]),
        block_diag(shape.covariance, 2 / (rows - columns if reml else rows)),
    )
    # On the boundary, a flat direction only turns the factor of a variance that is 0.
    identified = not shape.flat or result.isSingular()
    return Solution(
        beta=least_squares + result.beta,
        covariance=covariance,
        random=[block.cov for block in result.VarCorr().groups.values()],
        residual_sd=float(result.sigma),
        loglik=-float(result.deviance) / 2,
        converged=bool(identified and shape.fall < _CONVERGED_WITHIN**2),
        satterthwaite=satterthwaite,
        notes=() if identified else ("The data cannot tell its variances from its other terms.",),
    )


@dataclass(frozen=True)
class _Shape:
    """The deviance around θ, in coordinates where each of `steps` has the length _STEP."""

    steps: Floats
    covariance: Floats  # 2 × the inverse Hessian, over the directions that are not flat.
    flat: bool  # In some direction, it does not change at all.
    fall: float  # How much lower it gets nearby: about the squared distance in standard errors.
    lower: Floats | None  # Where, if it is worth going there.


def _shape(deviance: Callable[[Floats], float], theta: Floats) -> _Shape:
    centre = deviance(theta)

    def along(step: Floats) -> tuple[float, float]:
        """Central first and second differences."""
        ahead, behind = deviance(theta + step), deviance(theta - step)
        return (ahead - behind) / 2, ahead + behind - 2 * centre

    largest = _STEP * np.maximum(1, np.abs(theta))
    axes = np.eye(len(theta))
    for _ in range(_TURNS):
        # A trial step gives each standard error, √(2 / curvature), if it is below the size of θ.
        trial = axes / np.abs(axes / largest).max(axis=1, keepdims=True)
        rises = np.array([along(step)[1] for step in trial])
        steps = trial / np.sqrt(np.maximum(1, rises / (2 * _STEP**2)))[:, None]

        slopes, rises = np.array([along(step) for step in steps]).T
        hessian = np.diag(rises)
        for i, j in combinations(range(len(theta)), 2):
            both = along(steps[i] + steps[j])[1]
            hessian[i, j] = hessian[j, i] = (both - rises[i] - rises[j]) / 2
        curvatures, directions = np.linalg.eigh(hessian / _STEP**2)
        if curvatures[0] > rises.min() / _STEP**2 / 20:
            break
        axes = directions.T @ steps  # The parameters trade off: measure along the valley itself.
    curved = curvatures > _FLAT
    covariance = 2 * directions[:, curved] / curvatures[curved] @ directions[:, curved].T
    score = slopes / (2 * _STEP)

    # A Newton step, and a look along any direction that does not curve up. The gradient is 0
    # wherever a variance is 0, so the optimiser can stop there even if the data want more.
    moves = [-covariance @ score]
    moves += [size * direction for direction in directions.T[~curved] for size in _LOOKS]
    points = [theta + move @ steps / _STEP for move in moves]
    falls = [centre - deviance(point) for point in points]
    lower = points[np.argmax(falls)] if max(falls) > _POLISHED_WITHIN**2 else None
    looks = np.reshape(falls[1:], (-1, len(_LOOKS)))
    flat = bool((np.abs(looks) < _FLAT)[:, np.abs(_LOOKS) < 1].all(axis=1).any())
    return _Shape(steps, covariance, flat, max(falls), lower)


def _with_positive_diagonals(theta: Floats, design: Design) -> Floats:
    """The same covariances, within mixedlm's bounds: a column's sign makes no difference."""
    parts = []
    for block in design.random:
        size = len(block.names)
        lower = np.tril_indices(size)
        factor = np.zeros((size, size))
        factor[lower], theta = np.split(theta, [len(lower[0])])
        parts.append((factor * np.where(factor.diagonal() < 0, -1, 1))[lower])
    return np.concatenate(parts)
