"""The shape of a deviance around an optimum θ, by central differences.

A standard error raises a deviance by 1, so steps are measured in standard errors. They must be
short, since the deviance is far from quadratic near a variance of 0, and yet rise well above its
rounding noise, which grows with the rows and with θ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cotrial.analysis.mixed.coding import Floats
from cotrial.errors import FitError

_SHORTEST_STEP, _LONGEST_STEP = 1e-3, 0.05
_NOISE_SHARE = 1e-3  # Of the rise over one step.
_FLAT = 1e-4  # A well-measured direction has a curvature of 2.
_TURNS = 3
_LOOKS = np.array([-1, -0.1, -0.01, 0.01, 0.1, 1])


@dataclass(frozen=True)
class Shape:
    """In coordinates whose axes are `steps`, each of which has the length `length`."""

    steps: Floats
    length: float
    covariance: Floats  # 2 × the inverse Hessian, over the directions that curve up.
    flat: bool  # In some direction, the deviance does not change at all.
    fall: float  # How much lower it gets nearby: about the squared distance in standard errors.
    lower: Floats | None  # Where, if it is worth going there.


def measure_shape(deviance: Callable[[Floats], float], theta: Floats) -> Shape:
    centre, sizes = deviance(theta), np.maximum(1, np.abs(theta))

    def along(step: Floats) -> tuple[float, float]:
        """The first and the second difference."""
        ahead, behind = deviance(theta + step), deviance(theta - step)
        return (ahead - behind) / 2, ahead + behind - 2 * centre

    noise = max(abs(along(tiny * sizes)[1]) for tiny in (1e-10, 3e-10, 7e-10))
    length = max(_SHORTEST_STEP, float(np.sqrt(noise / _NOISE_SHARE)))
    if not length <= _LONGEST_STEP:
        raise FitError(
            "The outcome hardly varies within the groups, so the residual variance is lost in "
            "rounding. Fit one row for each group instead."
        )

    axes = np.eye(len(theta))
    for _ in range(_TURNS):
        # A trial step gives each standard error, √(2 / curvature), if it is below the size of θ.
        trial = length * axes / np.abs(axes / sizes).max(axis=1, keepdims=True)
        rises = np.array([along(step)[1] for step in trial])
        steps = trial / np.sqrt(np.maximum(1, rises / (2 * length**2)))[:, None]

        slopes, rises = np.array([along(step) for step in steps]).T
        hessian = np.diag(rises)
        for i, j in combinations(range(len(theta)), 2):
            both = along(steps[i] + steps[j])[1]
            hessian[i, j] = hessian[j, i] = (both - rises[i] - rises[j]) / 2
        curvatures, directions = np.linalg.eigh(hessian / length**2)
        if curvatures[0] > rises.min() / length**2 / 20:
            break
        axes = directions.T @ steps  # The parameters trade off: measure along the valley itself.
    curved = curvatures > max(_FLAT, 5 * noise / length**2)
    covariance = 2 * directions[:, curved] / curvatures[curved] @ directions[:, curved].T

    # A Newton step, and a look along any direction that does not curve up. The gradient is 0
    # wherever a variance is 0, so an optimiser can stop there even if the data want more.
    moves = [-covariance @ slopes / (2 * length)]
    moves += [size * direction for direction in directions.T[~curved] for size in _LOOKS]
    points = [theta + move @ steps / length for move in moves]
    falls = [centre - deviance(point) for point in points]
    lower = points[np.argmax(falls)] if max(falls) > max(1e-6, 5 * noise) else None
    near = np.reshape(falls[1:], (-1, len(_LOOKS)))[:, np.abs(_LOOKS) < 1]
    flat = bool((np.abs(near) < _FLAT).all(axis=1).any())
    return Shape(steps, length, covariance, flat, max(falls), lower)
