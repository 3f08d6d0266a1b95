"""Factoring a sparse positive definite matrix H many times over, on one pattern of entries.

Most random effects meet few others: a position meets only its own rules. So a set of effects
that do not meet one another is put first, where it forms a diagonal block D,

    H = [ D   B ]        S = C − B′ D⁻¹ B        G = D⁻¹ B
        [ B′  C ]

and is eliminated. The same is done to S, and so on, until what is left is best treated as dense.
Then log|H| = Σ log D + log|S|, and the entries of V = H⁻¹ on H's own pattern follow from those of
S⁻¹ on its pattern (Takahashi's recursion):

    V_C = S⁻¹        V_B = −G S⁻¹        V_D = D⁻¹ − diag(V_B G′)

A matrix is a vector of values for the entries (row ≤ column) of its pattern, whose diagonal is
always present.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from cotrial.analysis.mixed.coding import Floats, Integers
from cotrial.errors import FitError

MAX_DENSE = 5000
_MAX_PRODUCTS = 20_000_000  # Over all stages. Each one is held in memory.
# An indexed product takes as long as this many of the size³ operations on the dense block.
_PRODUCT_COST = 500


@dataclass(frozen=True)
class Pattern:
    size: int
    rows: Integers
    columns: Integers


def pattern_of(size: int, one: Integers, other: Integers) -> tuple[Pattern, Integers]:
    """The pattern that has an entry for each pair of indices, and the entry of each pair."""
    keys = np.minimum(one, other) * size + np.maximum(one, other)
    distinct, entries = np.unique(keys, return_inverse=True)
    return Pattern(size, distinct // size, distinct % size), entries


def _sums(bins: Integers, values: Floats, size: int) -> Floats:
    return np.bincount(bins, values, size).astype(np.float64, copy=False)


class _Stage:
    """Where D, B and C lie among a pattern's entries, and the pattern of S."""

    def __init__(self, pattern: Pattern, eliminated: NDArray[np.bool_]) -> None:
        rows, columns = pattern.rows, pattern.columns
        self.entry_count = len(rows)
        self.pivots, self.others = np.flatnonzero(eliminated), np.flatnonzero(~eliminated)
        # Each index's place among the pivots, or among the others.
        place = np.where(eliminated, eliminated.cumsum(), (~eliminated).cumsum()) - 1

        in_row, in_column = eliminated[rows], eliminated[columns]
        self.d = np.flatnonzero(in_row & in_column)
        self.c = np.flatnonzero(~in_row & ~in_column)
        b = np.flatnonzero(in_row != in_column)
        b_row = place[np.where(in_row, rows, columns)[b]]
        b_column = place[np.where(in_row, columns, rows)[b]]
        by_row = np.argsort(b_row, kind="stable")
        self.b, self.b_row, self.b_column = b[by_row], b_row[by_row], b_column[by_row]

        # B′ D⁻¹ B has a product for each two entries in a row of B, and one for each entry alone.
        each = np.arange(len(b))
        later = np.bincount(self.b_row).cumsum()[self.b_row] - each - 1
        self.left = np.repeat(each, later)
        starts = np.repeat(later.cumsum() - later, later)
        self.right = self.left + 1 + np.arange(len(self.left)) - starts
        self.schur, entries = pattern_of(
            len(self.others),
            np.concatenate([place[rows[self.c]], self.b_column, self.b_column[self.left]]),
            np.concatenate([place[columns[self.c]], self.b_column, self.b_column[self.right]]),
        )
        self.from_c, self.from_one, self.from_two = np.split(
            entries, [len(self.c), len(self.c) + len(b)]
        )

    def eliminate(self, h: Floats) -> tuple[Floats, Floats, Floats]:
        """D, G and S."""
        d, b, count = h[self.d], h[self.b], len(self.schur.rows)
        g = b / d[self.b_row]
        s = -_sums(self.from_two, g[self.left] * b[self.right], count)
        s -= _sums(self.from_one, g * b, count)
        s[self.from_c] += h[self.c]
        return d, g, s

    def invert(self, d: Floats, g: Floats, s_inverse: Floats) -> Floats:
        shared = s_inverse[self.from_two]
        v_b = -g * s_inverse[self.from_one]
        v_b -= _sums(self.left, g[self.right] * shared, len(g))
        v_b -= _sums(self.right, g[self.left] * shared, len(g))
        v = np.empty(self.entry_count)
        v[self.c], v[self.b] = s_inverse[self.from_c], v_b
        v[self.d] = 1 / d - _sums(self.b_row, g * v_b, len(d))
        return v


class Elimination:
    """The order of work for one pattern. It depends on no values, so it is found once."""

    def __init__(self, pattern: Pattern) -> None:
        self.stages: list[_Stage] = []
        budget = _MAX_PRODUCTS
        while True:
            eliminated, products = _pivots(pattern)
            work = products + len(pattern.rows)
            saved = pattern.size**3 - (pattern.size - int(eliminated.sum())) ** 3
            if work > budget or work * _PRODUCT_COST > saved:
                break
            self.stages.append(_Stage(pattern, eliminated))
            pattern, budget = self.stages[-1].schur, budget - work
        self.dense = pattern
        if pattern.size > MAX_DENSE:
            raise FitError(
                f"{pattern.size:,} random effects are crossed too densely to be eliminated, and "
                f"the limit is {MAX_DENSE:,}. Use --engine lme4."
            )


def _pivots(pattern: Pattern) -> tuple[NDArray[np.bool_], int]:
    """Indices with few neighbours, no two of which are neighbours; and the products they cost."""
    size, off_diagonal = pattern.size, pattern.rows != pattern.columns
    one, other = pattern.rows[off_diagonal], pattern.columns[off_diagonal]
    degree = np.bincount(one, minlength=size) + np.bincount(other, minlength=size)
    products = degree * (degree + 1) // 2
    # Ties are broken by a fixed shuffle, so that a chain of neighbours takes few rounds.
    rank = degree * size + np.random.default_rng(0).permutation(size)
    undecided = products * _PRODUCT_COST < 3 * size**2
    undecided[rank.argmax()] = False  # The dense block is never empty.
    chosen = np.zeros(size, dtype=bool)
    while undecided.any():
        rivals = undecided[one] & undecided[other]
        one, other = one[rivals], other[rivals]
        winners = undecided.copy()
        winners[np.where(rank[one] > rank[other], one, other)] = False
        chosen |= winners
        undecided &= ~winners
        undecided[other[winners[one]]] = undecided[one[winners[other]]] = False
    return chosen, int(products[chosen].sum())


class Cholesky:
    """One matrix, factored."""

    def __init__(self, elimination: Elimination, h: Floats) -> None:
        self._dense = dense = elimination.dense
        self._stages: list[tuple[_Stage, Floats, Floats]] = []
        for stage in elimination.stages:
            d, g, h = stage.eliminate(h)
            self._stages.append((stage, d, g))
        block = np.zeros((dense.size, dense.size), order="F")
        block[dense.columns, dense.rows] = h
        self._lower, failed = lapack.dpotrf(block, lower=1, clean=0, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        pivots = sum(np.log(d).sum() for _, d, _ in self._stages)
        self.log_determinant = float(pivots + 2 * np.log(self._lower.diagonal()).sum())

    def solve(self, x: Floats) -> Floats:
        """H⁻¹ x: the second part is S⁻¹ (x₂ − G′ x₁), and the first is D⁻¹ x₁ − G × the second."""
        firsts = []
        for stage, _, g in self._stages:
            firsts.append(first := x[stage.pivots])
            x = x[stage.others] - _sums(stage.b_column, g * first[stage.b_row], len(stage.others))
        x = lapack.dpotrs(self._lower, x, lower=1)[0]
        for stage, d, g in reversed(self._stages):
            whole = np.empty(len(d) + len(x))
            whole[stage.others] = x
            whole[stage.pivots] = firsts.pop() / d - _sums(
                stage.b_row, g * x[stage.b_column], len(d)
            )
            x = whole
        return x

    def inverse(self) -> Floats:
        """The entries of H⁻¹ on H's pattern."""
        v: Floats = lapack.dpotri(self._lower, lower=1)[0][self._dense.columns, self._dense.rows]
        for stage, d, g in reversed(self._stages):
            v = stage.invert(d, g, v)
        return v
