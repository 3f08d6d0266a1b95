"""The minimum of a negative log-likelihood with an exact gradient, and the curvature there.

1. A few steps of Fisher's scoring bring the variances to about the right size.
2. BFGS goes on, in coordinates in which a guess at the Hessian is the identity. Distances are then
   roughly in standard errors, and few steps are needed.
3. The real Hessian, exact or by differences of the gradient, checks the minimum and gives a last
   Newton step. From a saddle, or from too far away, the search goes back to 2.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic

import numpy as np

from cotrial.analysis.mixed.axes import Axes, Covariance, Curvature
from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.objective import E, Evaluation, NoMaximumError, Objective

_SCORING_STEPS = 30
_WORTH_SCORING = 0.5  # The gain in log-likelihood of the last step, for each direction.
_ROUNDS = 30
_STEPS_IN_A_ROUND = 30  # After so many, the axes are out of date.
_LONGEST_STEP = 10
_TRIALS = 20  # Of a step's length.
_ROUNDING = 1e-6  # Of the objective.
_CONVERGED_WITHIN = 1e-2  # Standard errors.
_SADDLE, _FLATTEST = -1e-2, 1e-6  # Of the guessed curvature.
_POORLY_KNOWN = 30  # Times a direction's usual variance.


@dataclass(frozen=True)
class Minimum(Generic[E]):
    at: E
    spread: Floats  # [entry of the point, direction]. The inverse Hessian is spread × spread′.
    is_flat: bool  # Some variance can move far at almost no cost.


@dataclass(frozen=True)
class _Map(Generic[E]):
    """The surroundings of a point."""

    at: E
    axes: list[Axes]
    curvatures: list[Curvature]
    fixed_information: Floats

    def directions(self) -> tuple[Floats, Floats]:
        """The directions themselves, and the mixtures of them in which the guess is I."""
        guess = _diagonal([*(each.guess for each in self.curvatures), self.fixed_information])
        fixed = np.eye(len(self.fixed_information))
        directions = _diagonal([*(each.directions() for each in self.axes), fixed])
        return directions, np.linalg.inv(np.linalg.cholesky(guess)).T

    def is_flat(self, variances: Floats) -> bool:
        """Whether some direction of Λ, whose estimate has that variance, is hardly known."""
        usual = np.concatenate([each.usual for each in self.curvatures])
        return bool((variances[: len(usual)] * usual > _POORLY_KNOWN).any())


def _overshoots(at: Evaluation, new: Evaluation, step: Floats) -> bool:
    """Near the minimum, the slope is known more exactly than the value."""
    if at.value <= new.value <= at.value + _ROUNDING:
        return bool(new.gradient @ step > -0.9 * at.gradient @ step)
    return not new.value < at.value


def _diagonal(blocks: list[Floats]) -> Floats:
    """SciPy's block_diag, which takes as long as a small model's likelihood."""
    whole = np.zeros((sum(len(each) for each in blocks), sum(each.shape[1] for each in blocks)))
    row = column = 0
    for block in blocks:
        whole[row : row + len(block), column : column + block.shape[1]] = block
        row, column = row + len(block), column + block.shape[1]
    return whole


class Search(Generic[E]):
    """`report` is told after each evaluation what share of the work is done."""

    def __init__(
        self,
        objective: Objective[E],
        covariances: list[Covariance],
        report: Callable[[float], None],
    ) -> None:
        self._objective, self._covariances, self._report = objective, covariances, report
        self._done = 0.0

    def minimum(self, start: Floats) -> Minimum[E]:
        """Raises NoMaximumError if there is none."""
        self._done = 0.0
        with suppress(np.linalg.LinAlgError):
            if found := self._from(self._scored(self._mapped(self._at(start)))):
                return found
        raise NoMaximumError("The likelihood has no clear maximum.")

    def _from(self, here: _Map[E]) -> Minimum[E] | None:
        for _ in range(_ROUNDS):
            directions, mixtures = here.directions()
            at, has_arrived = self._descended(here.at, directions @ mixtures)
            here = self._mapped(at)
            if not has_arrived:
                continue
            at, (directions, mixtures) = here.at, here.directions()
            axes = directions @ mixtures
            hessian = self._hessian(at, axes)
            curvatures, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
            if curvatures[0] < _SADDLE:  # Such as a variance of 0 where the data want more.
                lower = self._lower_along(at, axes @ vectors[:, 0])
                if lower is not None:
                    here = self._mapped(lower)
                    continue
            root = vectors / np.sqrt(np.maximum(np.abs(curvatures), _FLATTEST))
            spread, is_flat = axes @ root, here.is_flat(((mixtures @ root) ** 2).sum(axis=1))

            newton = -at.gradient @ spread
            last = self._stepped(at, spread @ newton) or at
            is_stuck = is_flat and at.value - last.value < _ROUNDING
            if np.linalg.norm(newton) < _CONVERGED_WITHIN or is_stuck:
                return Minimum(last, spread, is_flat)
            here = self._mapped(last)
        return None

    def _at(self, point: Floats) -> E:
        self._report(self._done)
        return self._objective(point)

    def _hessian(self, at: E, axes: Floats) -> Floats:
        if (exact := self._objective.hessian(at, axes)) is not None:
            return exact
        step, changes = self._objective.precision, []
        for count, axis in enumerate(axes.T):
            self._done = max(self._done, 0.5 + count / axes.shape[1] / 2)
            changes.append(self._at(at.point + step * axis).gradient - at.gradient)
        return np.array(changes) @ axes / step

    def _mapped(self, at: E) -> _Map[E]:
        self._objective.check(at)
        axes = [each.axes(at.point) for each in self._covariances]
        if any(each.is_too_small for each in axes):
            fixed = at.point[self._objective.effects.factor_size :]
            at = self._at(np.concatenate([*(each.lifted() for each in axes), fixed], axis=None))
            axes = [each.covariance.axes(at.point) for each in axes]
        curvatures = [
            each.curvature(each.covariance.group.factor(at.gradient), blocks)
            for each, blocks in zip(axes, at.system.own_blocks(), strict=True)
        ]
        return _Map(at, axes, curvatures, self._objective.fixed_information(at))

    def _scored(self, here: _Map[E]) -> _Map[E]:
        start = self._objective.effects.factor_size
        enough = _WORTH_SCORING * sum(len(each.i) for each in self._covariances)
        for _ in range(_SCORING_STEPS):
            at = here.at
            factors = [
                axes.scored(axes.covariance.group.factor(at.gradient), curvature)
                for axes, curvature in zip(here.axes, here.curvatures, strict=True)
            ]
            fixed = at.point[start:] - np.linalg.solve(here.fixed_information, at.gradient[start:])
            new = self._tried(np.concatenate([*factors, fixed], axis=None))
            if new is None or new.value >= at.value:
                break
            here = self._mapped(new)
            if at.value - new.value < enough:
                break
        return here

    def _descended(self, at: E, axes: Floats) -> tuple[E, bool]:
        """BFGS, and whether it came to rest. SciPy's would spoil the guess with a first step and a
        scale of its own, and take half as many evaluations again."""
        precision, inverse = self._objective.precision, np.eye(axes.shape[1])
        gradient = at.gradient @ axes
        for _ in range(_STEPS_IN_A_ROUND):
            step = -inverse @ gradient
            length = float(np.linalg.norm(step))
            if length < precision:
                return at, True
            self._done = max(self._done, np.log(length) / np.log(precision) / 2)
            step *= min(1, _LONGEST_STEP / length)
            found = self._line_search(at, axes @ step)
            if found is None:
                return at, True
            at, step = found[0], found[1] * step
            self._objective.check(at)
            change = at.gradient @ axes - gradient
            gradient = gradient + change
            if (curvature := step @ change) > 0:
                turn = np.eye(len(step)) - np.outer(step, change) / curvature
                inverse = turn @ inverse @ turn.T + np.outer(step, step) / curvature
        return at, False

    def _line_search(self, at: E, step: Floats) -> tuple[E, float] | None:
        """A lower point where the slope has eased (Wolfe's conditions), and its share of `step`."""
        slope, best = at.gradient @ step, None
        low, high, share = 0.0, np.inf, 1.0
        for _ in range(_TRIALS):
            new = self._tried(at.point + share * step)
            if new is None or _overshoots(at, new, step):
                high = share
            elif new.gradient @ step < 0.9 * slope:
                low, best = share, (new, share)
            else:
                return new, share
            share = 3 * share if high == np.inf else low + (high - low) / 3
        return best if best and best[0].value < at.value else None

    def _stepped(self, at: E, step: Floats) -> E | None:
        found = self._line_search(at, step)
        return found and found[0]

    def _lower_along(self, at: E, direction: Floats) -> E | None:
        for size in (1, -1, 0.2, -0.2, 0.03, -0.03):
            new = self._tried(at.point + size * direction)
            if new is not None and new.value < at.value - _ROUNDING:
                return new
        return None

    def _tried(self, point: Floats) -> E | None:
        with suppress(np.linalg.LinAlgError):
            return self._at(point)
        return None
