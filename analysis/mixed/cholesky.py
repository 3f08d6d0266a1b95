"""Factoring a sparse positive definite matrix H many times over, on one pattern of entries.

Most random effects meet few others: a position meets only its own rules. So a set of effects
that do not meet one another is put first, where it forms a diagonal block D,

    H = [ D   B ]        S = C − B′ D⁻¹ B        G = D⁻¹ B
        [ B′  C ]

and is eliminated. The same is done to S, and so on, until what is left is best treated as dense.
Then log|H| = Σ log D + log|S|, and the entries of V = H⁻¹ on H's own pattern follow from those of
S⁻¹ on its pattern (Takahashi's recursion):

    V_C = S⁻¹        V_B = −G S⁻¹        V_D = D⁻¹ − diag(V_B G′)

When participants all see the same words, B is full and no such set is cheap. The last step then
takes each participant's (or each word's) few effects as one block of D, with dense arithmetic.

A matrix is a vector of values for the entries of its pattern, whose diagonal is always present.
"""

from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack

from cotrial.analysis.mixed.coding import Floats, Integers
from cotrial.errors import FitError

MAX_DENSE = 5000
_MAX_BORDER = 100_000_000  # Entries of a dense B.
_MAX_PRODUCTS = 20_000_000  # Over all stages. Each one is held in memory.
# An indexed product takes as long as this many of the size³ operations on the dense block.
_PRODUCT_COST = 500
_STAGE_COST = 4000  # In products: what a stage takes however small it is.
_WELL_FILLED = 0.25  # Of a dense B. With so many entries, no other order is worth looking for.


@dataclass(frozen=True)
class Pattern:
    size: int
    rows: Integers
    columns: Integers


def pattern_of(size: int, one: Integers, other: Integers) -> tuple[Pattern, Integers]:
    """The pattern that has an entry for each pair of indices, and the entry of each pair."""
    keys = np.minimum(one, other) * size + np.maximum(one, other)
    entries, distinct = pd.factorize(keys, sort=True)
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
        row_starts = np.searchsorted(self.b_row, np.arange(len(self.pivots) + 1))
        shape = len(self.pivots), len(self.others)
        self._matrix = sparse.csr_array((np.ones(len(b)), self.b_column, row_starts), shape=shape)
        self._transpose = self._matrix.T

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

    def matrices(self, g: Floats) -> tuple[sparse.csr_array, sparse.csc_array]:
        """G and G′. Making a sparse matrix anew takes longer than using it."""
        matrix, transpose = copy(self._matrix), copy(self._transpose)
        matrix.data = transpose.data = g
        return matrix, transpose

    def invert(self, d: Floats, g: Floats, s_inverse: Floats) -> Floats:
        shared = s_inverse[self.from_two]
        v_b = -g * s_inverse[self.from_one]
        v_b -= _sums(self.left, g[self.right] * shared, len(g))
        v_b -= _sums(self.right, g[self.left] * shared, len(g))
        v = np.empty(self.entry_count)
        v[self.c], v[self.b] = s_inverse[self.from_c], v_b
        v[self.d] = 1 / d - _sums(self.b_row, g * v_b, len(d))
        return v


class _Last:
    """Where a pattern's entries lie in one array of D's blocks, B and the upper half of C."""

    def __init__(self, pattern: Pattern, blocks: Integers) -> None:
        self.levels, self.width = blocks.shape
        self.pivots, self.others = blocks.ravel(), np.setdiff1d(np.arange(pattern.size), blocks)
        count, rest = len(self.pivots), len(self.others)
        self.b_start = count * self.width
        self.c_start = self.b_start + count * rest
        self.size = self.c_start + rest**2
        place = np.argsort(np.concatenate([self.pivots, self.others]))
        ends = place[pattern.rows], place[pattern.columns]
        low, high = np.minimum(*ends), np.maximum(*ends)
        # B and the upper half of C are the last columns of the whole matrix.
        self.places = self.b_start - count + low * rest + high
        in_d = np.flatnonzero(high < count)
        self.places[in_d] = high[in_d] * self.width + low[in_d] % self.width

    def parts(self, whole: Floats) -> tuple[Floats, Floats, Floats]:
        """As views of the array: D [block, effect, effect], B [block, effect, other], and C."""
        rest, shape = len(self.others), (self.levels, self.width)
        d, b, c = whole[: self.b_start], whole[self.b_start : self.c_start], whole[self.c_start :]
        return d.reshape(*shape, self.width), b.reshape(*shape, rest), c.reshape(rest, rest)


class Elimination:
    """The order of work for one pattern. It depends on no values, so it is found once.

    An entry may be listed as (row, column), as (column, row) or as both. Each row of `blocks` holds
    indices that meet those of no other row.
    """

    def __init__(self, size: int, rows: Integers, columns: Integers, blocks: Integers) -> None:
        if blocks.size == size:
            blocks = blocks[1:]  # The dense block is never empty.
        rest = size - blocks.size
        border = blocks.size * rest
        self.stages: list[_Stage] = []
        self.distinct: Integers | None = None  # Each entry's place in the first stage's pattern.
        pattern = Pattern(size, rows, columns)
        by_blocks = (4 * border + rest**2) * rest if border <= _MAX_BORDER else np.inf
        is_sparse = len(rows) < _WELL_FILLED * border or border > _MAX_BORDER
        if is_sparse and by_blocks > _STAGE_COST * _PRODUCT_COST:
            upper, distinct = pattern_of(size, rows, columns)
            stages, left, cost = _stages(upper)
            if cost < by_blocks:
                self.stages, self.distinct, pattern = stages, distinct, left
                blocks, rest = np.empty((0, 1), dtype=np.intp), left.size
        if rest > MAX_DENSE:
            raise FitError(
                f"{rest:,} random effects are crossed too densely to be eliminated, and "
                f"the limit is {MAX_DENSE:,}. Use --engine lme4."
            )
        self.last = _Last(pattern, blocks)


def _stages(pattern: Pattern) -> tuple[list[_Stage], Pattern, int]:
    """The stages that save work, the pattern that they leave, and the work that remains."""
    stages: list[_Stage] = []
    budget = _MAX_PRODUCTS
    while True:
        eliminated, products = _pivots(pattern)
        work = products + len(pattern.rows) + _STAGE_COST
        saved = pattern.size**3 - (pattern.size - int(eliminated.sum())) ** 3
        if work > budget or work * _PRODUCT_COST > saved:
            return stages, pattern, (_MAX_PRODUCTS - budget) * _PRODUCT_COST + pattern.size**3
        stages.append(_Stage(pattern, eliminated))
        pattern, budget = stages[-1].schur, budget - work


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
        self._last, self._distinct = elimination.last, elimination.distinct
        if self._distinct is not None:
            listed, h = h, np.empty(self._distinct.max() + 1)
            h[self._distinct] = listed
        self._stages: list[tuple[_Stage, Floats, Floats, sparse.csr_array, sparse.csc_array]] = []
        for stage in elimination.stages:
            d, g, h = stage.eliminate(h)
            self._stages.append((stage, d, g, *stage.matrices(g)))
        whole = np.zeros(self._last.size)
        whole[self._last.places] = h
        blocks, b, s = self._last.parts(whole)
        roots = np.linalg.cholesky(blocks)
        # With D = L L′, this keeps L⁻¹ and L⁻¹ B, from which S = C − (L⁻¹ B)′ (L⁻¹ B).
        self._root_inverse = np.linalg.inv(roots)
        self._border = (self._root_inverse @ b).reshape(-1, len(s))
        if len(blocks):
            s -= self._border.T @ self._border
        self._lower, failed = lapack.dpotrf(s.T, lower=1, clean=1, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        diagonals = np.concatenate([self._lower.diagonal(), roots.diagonal(0, 1, 2).ravel()])
        pivots = sum(np.log(d).sum() for _, d, *_ in self._stages)
        self.log_determinant = float(pivots + 2 * np.log(diagonals).sum())

    def solve(self, right: Floats) -> Floats:
        """H⁻¹ x: the second part is S⁻¹ (x₂ − G′ x₁), and the first is D⁻¹ x₁ − G × the second."""
        x, firsts, last = right.reshape(len(right), -1), [], self._last
        for stage, *_, g_t in self._stages:
            firsts.append(first := x[stage.pivots])
            x = x[stage.others] - g_t @ first
        shape = last.levels, last.width, x.shape[1]
        first = (self._root_inverse @ x[last.pivots].reshape(shape)).reshape(-1, shape[2])
        second = lapack.dpotrs(self._lower, x[last.others] - self._border.T @ first, lower=1)[0]
        first = self._root_inverse.mT @ (first - self._border @ second).reshape(shape)
        x = _joined(last, first.reshape(-1, shape[2]), second)
        for stage, d, _, g, _ in reversed(self._stages):
            x = _joined(stage, firsts.pop() / d[:, None] - g @ x, x)
        return x.reshape(right.shape)

    def inverse(self) -> Floats:
        """The entries of H⁻¹ on H's pattern."""
        whole = np.empty(self._last.size)
        v_d, v_b, v_c = self._last.parts(whole)
        v_c[:] = lapack.dpotri(self._lower, lower=1)[0].T
        if len(v_d):
            g = self._root_inverse.mT @ self._border.reshape(v_b.shape)
            flat = self._border.shape
            np.dot(g.reshape(flat), -v_c - np.triu(v_c, 1).T, out=v_b.reshape(flat))
            v_d[:] = self._root_inverse.mT @ self._root_inverse - v_b @ g.mT
        v: Floats = whole[self._last.places]
        for stage, d, g, *_ in reversed(self._stages):
            v = stage.invert(d, g, v)
        return v if self._distinct is None else v[self._distinct]

    def inverse_root(self) -> Floats:
        """Without stages, H⁻¹ is D⁻¹, padded with zeros, plus F F′. This is F = [−G; I] √(S⁻¹)."""
        last, root = self._last, lapack.dtrtri(self._lower, lower=1)[0].T
        shape = last.levels, last.width, len(root)
        first = self._root_inverse.mT @ (self._border @ -root).reshape(shape)
        return _joined(last, first.reshape(-1, len(root)), root)


def _joined(step: _Stage | _Last, first: Floats, second: Floats) -> Floats:
    whole = np.empty((len(first) + len(second), second.shape[1]))
    whole[step.pivots], whole[step.others] = first, second
    return whole
