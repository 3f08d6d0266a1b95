"""The ways to code a factor's k levels as k − 1 columns, with R's names for the columns.

| Coding     | The intercept is       | A coefficient is                                  |
|------------|------------------------|---------------------------------------------------|
| treatment  | The first level        | A level less the first                            |
| sum        | The mean of the levels | A level less that mean; the last has none         |
| centred    | The mean of the levels | A level less the first. Two levels get ±0.5       |
| successive | The mean of the levels | A level less the one before it                    |
| helmert    | The mean of the levels | A level less the mean of those before, over j + 1 |
| polynomial | The mean of the levels | A linear, quadratic, … trend over the levels      |
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cotrial.errors import FitError, suggestion

_R_NAMES = {
    "contr.treatment": "treatment",
    "contr.sum": "sum",
    "contr.sdif": "successive",
    "contr.helmert": "helmert",
    "contr.poly": "polynomial",
}
_NAMES = (
    _R_NAMES | {name: name for name in ("centred", *_R_NAMES.values())} | {"poly": "polynomial"}
)


def contrast_named(name: str) -> str:
    if name not in _NAMES:
        raise FitError(f"There is no coding '{name}'. {suggestion(name, _NAMES)}")
    return _NAMES[name]


def contrast_matrix(coding: str, levels: list[str]) -> tuple[NDArray[np.float64], list[str]]:
    """[level, column], and what each column adds to the variable's name."""
    count = len(levels)
    identity, numbers = np.eye(count), [str(number) for number in range(1, count)]
    match coding:
        case "treatment":
            return identity[:, 1:], levels[1:]
        case "centred":
            return identity[:, 1:] - 1 / count, levels[1:]
        case "sum":
            return identity[:, :-1] - identity[:, -1:], numbers
        case "successive":
            reached = np.tri(count, count - 1, -1)
            names = [f"{later}-{earlier}" for earlier, later in pairwise(levels)]
            return reached - reached.mean(axis=0), names
        case "helmert":
            return (identity * np.arange(count) - np.tri(count, k=-1).T)[:, 1:], numbers
    places = np.arange(count, dtype=np.float64)
    names = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count))]
    return Polynomials(places, count - 1).at(places), names[: count - 1]


class Polynomials:
    """Orthonormal over some points, as R's poly() makes them, by the three-term recurrence

    p₀ = 1        p_{j+1} = (x − a_j) p_j − (n_j / n_{j−1}) p_{j−1}        n_j = Σ p_j²
    """

    def __init__(self, points: NDArray[np.float64], degree: int) -> None:
        self._steps: list[tuple[float, float]] = []
        self._norms: list[float] = []
        before, last, norm_before = np.zeros(len(points)), np.ones(len(points)), 1.0
        for _ in range(degree):
            norm = float(last @ last)
            centre, ratio = float(points @ last**2) / norm, norm / norm_before
            before, last, norm_before = last, (points - centre) * last - ratio * before, norm
            self._steps.append((centre, ratio))
            self._norms.append(float(last @ last))

    def at(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        """[row, degree]"""
        columns = [np.zeros(len(x)), np.ones(len(x))]
        for centre, ratio in self._steps:
            columns.append((x - centre) * columns[-1] - ratio * columns[-2])
        return np.column_stack(columns[2:]) / np.sqrt(self._norms)
