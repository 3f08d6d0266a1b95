"""The directions in which a group's Λ is varied, and a guess at the curvature along them.

Only Σ = Λ Λ′ matters, so a term with k effects has k (k + 1) / 2 directions. lme4 varies a lower
triangle in the order in which the effects were written. That fails near a singular Σ, where a whole
column can turn at no cost. Here the triangle is taken along Σ's principal axes, largest first:

    Λ = B D R        dΛ = B e_i e_j′ R        for i ≥ j

D is diagonal and R is a rotation. B is scaled so that an average level's B′ Z′ Z B is I, which
makes D the effects' sizes in their own standard errors, whatever the coding and the units.

No direction has a bound. A variance of 0 or a correlation of ±1 is a 0 at the end of D, and f is
even in it. So a singular fit is an ordinary minimum, and a false one is a saddle that the Hessian
shows.

In these axes, with T = Z′ V⁻¹ Z for one level and G = ∂f/∂Σ, the expected Hessian is about

    D_j D_l Σ (T_ik T_jl + T_il T_jk)  +  2 G_ik [j = l]        for the directions (i, j) and (k, l)

where the sum is over the levels. This treats the levels as independent, so it is only a guess.
"""

from dataclasses import dataclass

import numpy as np

from cotrial.analysis.mixed.coding import Floats, Integers
from cotrial.analysis.mixed.effects import Group

_SMALLEST_SIZE = 1e-5  # T and G are found by dividing by D.
_RIDGE = 0.01  # Of a direction's usual curvature. It keeps the guess positive definite.
_LEAST_SHARE = 0.05  # Of its variance, that a step of scoring leaves to any direction.


class Covariance:
    """What does not change in a group's directions."""

    def __init__(self, group: Group) -> None:
        self.group, self.terms = group, list(group.terms.values())
        self.together = np.zeros((group.width, group.width), dtype=bool)  # In one term.
        for term in self.terms:
            self.together[term, term] = True
        self.i, self.j = np.nonzero(np.tril(self.together))
        average = np.where(self.together, group.ztz / group.levels, 0)
        average += 1e-10 * np.diag(average.diagonal())  # A slope may follow from the others.
        self.whitening = np.linalg.cholesky(average).T
        self.unit = np.linalg.inv(self.whitening)  # The Λ whose D is I.

    def axes(self, factors: Floats) -> "Axes":
        whitened = self.whitening @ self.group.factor(factors)
        left, sizes = np.eye(len(whitened)), np.abs(whitened.diagonal())
        right = np.diag(np.copysign(1, whitened.diagonal()))
        for term in self.terms:
            if term.stop - term.start > 1:
                left[term, term], sizes[term], right[term, term] = np.linalg.svd(
                    whitened[term, term]
                )
        return Axes(self, self.unit @ left, sizes, right)


@dataclass(frozen=True)
class Curvature:
    """Of f along a group's directions."""

    expected: Floats  # The guess's first term.
    guess: Floats
    usual: Floats  # [direction]: what it would be if no other direction could stand in for this.


@dataclass(frozen=True)
class Axes:
    covariance: Covariance
    b: Floats
    d: Floats
    r: Floats

    @property
    def is_too_small(self) -> bool:
        return bool(self.d.min() < _SMALLEST_SIZE / 2)

    def lifted(self) -> Floats:
        """Λ, moved just far enough from the boundary for its curvature to be guessed."""
        return self.b * np.maximum(self.d, _SMALLEST_SIZE) @ self.r

    def directions(self) -> Floats:
        """[entry of Λ, direction]"""
        i, j = self.covariance.i, self.covariance.j
        return (self.b[:, None, i] * self.r.T[:, j]).reshape(-1, len(i))

    def curvature(self, gradient: Floats, own_blocks: Floats) -> Curvature:
        """From ∂f/∂Λ, and the levels' blocks of H⁻¹, which are I − Λ′ T Λ."""
        covariance, d, width = self.covariance, self.d, len(self.d)
        i, j, back = covariance.i, covariance.j, self.r / d[:, None]
        learned = np.eye(width)[:, :, None] - own_blocks
        t = back @ (back @ learned.reshape(width, -1)).reshape(learned.shape)
        t = t.reshape(width**2, -1)
        sums = (t @ t.T).reshape((width,) * 4)
        expected = np.outer(d[j], d[j]) * (_at(sums, i, i, j, j) + _at(sums, i, j, j, i))

        twice_g = np.where(covariance.together, self.b.T @ gradient @ back.T, 0)
        # G is symmetric, and its lower half was divided by the larger sizes.
        values, vectors = np.linalg.eigh(twice_g, UPLO="L")
        pull = (vectors * np.abs(values) @ vectors.T)[i[:, None], i] * (j[:, None] == j)
        # Where a variance is 0, G is about as large as its own standard error.
        at_zero = np.sqrt(sums[i, i, i, i]) + _RIDGE
        guess = expected + pull + _RIDGE * np.diag(expected.diagonal() + at_zero)
        return Curvature(expected, guess, expected.diagonal() + at_zero)

    def scored(self, gradient: Floats, curvature: Curvature) -> Floats:
        """Λ after a step of Fisher's scoring, which is taken in Σ and kept positive definite."""
        i, j, expected = self.covariance.i, self.covariance.j, curvature.expected
        step = np.zeros_like(self.b)
        step[i, j] = -np.linalg.solve(
            expected + _RIDGE * np.diag(expected.diagonal() + 1e-9),
            (self.b.T @ gradient @ self.r.T)[i, j],
        )
        relative = step / self.d[:, None]
        shares, vectors = np.linalg.eigh(np.eye(len(step)) + relative + relative.T)
        root = vectors * np.sqrt(np.maximum(shares, _LEAST_SHARE)) @ vectors.T
        return np.where(self.covariance.together, self.b * self.d @ root @ self.r, 0)


def _at(sums: Floats, a: Integers, b: Integers, c: Integers, d: Integers) -> Floats:
    """Σ T_ab T_cd, where a and c go with one direction, and b and d with the other."""
    return sums[a[:, None], b, c[:, None], d]
