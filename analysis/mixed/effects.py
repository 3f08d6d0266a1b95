"""The random effects b = Λ u, u ~ N(0, I), and the one matrix that every family has to factor:

    H = I + Λ′ Z′ W Z Λ

W holds a weight for each row, which is 1 in a linear model. All levels of a grouping factor g share
one small square matrix Λ_g, so that the covariance of a level's effects is Λ_g Λ_g′.

Z′ W Z has a block C for each cell, that is, for each two levels that meet in some row, such as a
subject and an item. A level also meets itself. With V the same block of H⁻¹,

    the cell's block of H − I  =  Λ_g′ C Λ_h
    ∂ (log|H| / 2) / ∂Λ_g      =  Σ C Λ_h V′        over all cells of g's levels

So only the blocks of H⁻¹ at the cells are ever needed, and `cholesky.py` finds just those.

Three kinds of flat vector are passed around:

    effects    for each group, [effect, level]                      b, u, Z′ y
    factors    for each group, [effect, effect]                     Λ, and gradients in Λ
    entries    for each pair of groups, [effect, effect, cell]      Z′ W Z, H, H⁻¹
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import sparse

from cotrial.analysis.mixed.cholesky import Cholesky, Elimination
from cotrial.analysis.mixed.coding import Floats, Integers
from cotrial.analysis.mixed.design import RandomBlock
from cotrial.errors import FitError

MAX_WIDTH = 50  # Effects of one level.
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class Group:
    """A grouping factor, with the effects of all its random terms side by side."""

    name: str
    levels: int
    width: int
    codes: Integers  # [row]
    z: Floats  # [effect, row]
    terms: dict[int, slice]  # Each term's effects, by its place in the design. Λ_g is 0 elsewhere.
    in_effects: slice
    in_factors: slice

    @cached_property
    def ztz(self) -> Floats:
        """[effect, effect], over all rows."""
        return self.z @ self.z.T

    def factor(self, factors: Floats) -> Floats:
        """Λ_g, as a view."""
        return factors[self.in_factors].reshape(self.width, self.width)

    def part(self, effects: Floats) -> Floats:
        """[effect, level]. The columns of a matrix of effects lie side by side."""
        return effects[self.in_effects].reshape(self.width, -1)

    def indices(self, levels: Integers) -> Integers:
        """[effect, level]: where these levels' effects lie among all."""
        firsts = np.arange(self.in_effects.start, self.in_effects.stop, self.levels, dtype=np.intp)
        return firsts[:, None] + levels


@dataclass(frozen=True)
class _Pair:
    """The cells of two groups, or of one group with itself."""

    one: Group
    other: Group
    cell_of_row: Integers
    cells: int
    in_entries: slice

    def blocks(self, entries: Floats) -> Floats:
        return entries[self.in_entries].reshape(self.one.width, self.other.width, self.cells)


class Effects:
    """What follows from the design alone, and is worked out once."""

    def __init__(self, random: list[RandomBlock]) -> None:
        self.groups = groups = _groups(random)
        self.size, self.factor_size = groups[-1].in_effects.stop, groups[-1].in_factors.stop
        self.z = _row_wise(
            np.concatenate([group.z for group in groups]),
            np.concatenate([group.indices(group.codes) for group in groups]),
            self.size,
        )
        self.z_t = self.z.T

        self.pairs: list[_Pair] = []
        rows, columns, start = [], [], 0
        for one, other in combinations_with_replacement(groups, 2):
            if one is other:
                cell_of_row, cells = one.codes, np.arange(one.levels) * (one.levels + 1)
            else:
                cell_of_row, cells = pd.factorize(one.codes * other.levels + other.codes, sort=True)
            stop = start + one.width * other.width * len(cells)
            self.pairs.append(_Pair(one, other, cell_of_row, len(cells), slice(start, stop)))
            shape, start = (one.width, other.width, len(cells)), stop
            rows.append(np.broadcast_to(one.indices(cells // other.levels)[:, None], shape))
            columns.append(np.broadcast_to(other.indices(cells % other.levels), shape))
        row, column = np.concatenate(rows, axis=None), np.concatenate(columns, axis=None)
        self.entry_count, self.diagonal = start, np.flatnonzero(row == column)
        self.products_per_row = sum(pair.one.width * pair.other.width for pair in self.pairs)

        largest = max(groups, key=lambda group: group.levels * group.width)
        blocks = largest.indices(np.arange(largest.levels)).T
        self.elimination = Elimination(self.size, row, column, blocks)

    def products(self, rows: slice = slice(None)) -> sparse.csr_array:
        """[row, entry]. Z′ W Z is linear in the weights: its entries are `products.T @ w`."""
        values, columns = [], []
        for pair in self.pairs:
            count, cells = pair.one.width * pair.other.width, pair.cell_of_row[rows]
            values.append((pair.one.z[:, None, rows] * pair.other.z[:, rows]).reshape(count, -1))
            columns.append(pair.in_entries.start + pair.cells * np.arange(count)[:, None] + cells)
        return _row_wise(np.concatenate(values), np.concatenate(columns), self.entry_count)

    @cached_property
    def ztz(self) -> Floats:
        """The entries of Z′ Z."""
        entries = np.zeros(self.entry_count)
        for start in range(0, self.z.shape[0], _ROWS_AT_ONCE):
            products = self.products(slice(start, start + _ROWS_AT_ONCE))
            entries += products.T @ np.ones(products.shape[0])
        return entries

    def times(self, factors: Floats, effects: Floats, transposed: bool = False) -> Floats:
        """Λ x, or Λ′ x."""
        result = np.empty(effects.shape)
        for group in self.groups:
            factor = group.factor(factors)
            np.dot(factor.T if transposed else factor, group.part(effects), out=group.part(result))
        return result

    def outer(self, one: Floats, other: Floats) -> Floats:
        """The gradient of x′ Λ y in Λ: for each group, Σ x y′ over its levels."""
        return np.concatenate([g.part(one) @ g.part(other).T for g in self.groups], axis=None)


class System:
    """H for one Λ and one Z′ W Z, factored."""

    def __init__(self, effects: Effects, factors: Floats, ztwz: Floats) -> None:
        self._effects, self._factors, self._ztwz = effects, factors, ztwz
        self._right = []  # C Λ_h
        h = np.empty(effects.entry_count)
        for pair in effects.pairs:
            right = _on_second(pair.other.factor(factors).T, pair.blocks(ztwz))
            _on_first(pair.one.factor(factors).T, right, out=pair.blocks(h))
            self._right.append(right)
        h[effects.diagonal] += 1
        self._cholesky = Cholesky(effects.elimination, h)
        self.log_determinant, self.solve = self._cholesky.log_determinant, self._cholesky.solve

    @cached_property
    def _inverse(self) -> Floats:
        return self._cholesky.inverse()

    def inverse_root(self) -> Floats:
        return self._cholesky.inverse_root()

    def gradient(self) -> Floats:
        """∂ (log|H| / 2) / ∂Λ, with W held fixed."""
        gradient = np.zeros(self._effects.factor_size)
        for pair, right in zip(self._effects.pairs, self._right, strict=True):
            one, other, v = pair.one, pair.other, pair.blocks(self._inverse)
            one.factor(gradient)[:] += right.reshape(one.width, -1) @ v.reshape(one.width, -1).T
            if one is not other:  # The same cells, seen from the other group.
                left = _on_first(one.factor(self._factors), v)
                other.factor(gradient)[:] += (pair.blocks(self._ztwz) @ left.mT).sum(axis=0)
        return gradient

    def uncertainty(self) -> Floats:
        """The entries of Λ H⁻¹ Λ′, the covariance of b given the data. Those between two groups
        are doubled, as each stands for two, so `products @ uncertainty` is diag(Z Λ H⁻¹ Λ′ Z′)."""
        entries = np.empty(self._effects.entry_count)
        for pair in self._effects.pairs:
            times = 1 if pair.one is pair.other else 2
            right = _on_second(pair.other.factor(self._factors), pair.blocks(self._inverse))
            _on_first(times * pair.one.factor(self._factors), right, out=pair.blocks(entries))
        return entries

    def own_blocks(self) -> list[Floats]:
        """For each group, [effect, effect, level]: the diagonal blocks of H⁻¹."""
        pairs = self._effects.pairs
        return [pair.blocks(self._inverse) for pair in pairs if pair.one is pair.other]


def _on_first(matrix: Floats, blocks: Floats, out: Floats | None = None) -> Floats:
    """M B for each block B of [effect, effect, cell]."""
    out = np.empty(blocks.shape) if out is None else out
    np.dot(matrix, blocks.reshape(len(blocks), -1), out=out.reshape(len(blocks), -1))
    return out


def _on_second(matrix: Floats, blocks: Floats) -> Floats:
    """B M′ for each block B. NumPy is slow to multiply a stack by a 1 × 1 matrix."""
    return matrix * blocks if len(matrix) == 1 else matrix @ blocks


def _groups(random: list[RandomBlock]) -> list[Group]:
    groups, effects, factors = [], 0, 0
    for name in dict.fromkeys(block.group for block in random):
        own = {place: block for place, block in enumerate(random) if block.group == name}
        terms, width = {}, 0
        for place, block in own.items():
            terms[place] = slice(width, width := width + len(block.names))
        if width > MAX_WIDTH:
            raise FitError(
                f"Each level of {name} has {width} random effects, and the limit is {MAX_WIDTH}. "
                f"For a factor with many levels, write (1 | {name}:factor) in place of its slope."
            )
        first, z = random[min(own)], np.concatenate([block.z.T for block in own.values()])
        in_effects = slice(effects, effects := effects + width * first.levels)
        in_factors = slice(factors, factors := factors + width**2)
        groups.append(
            Group(name, first.levels, width, first.codes, z, terms, in_effects, in_factors)
        )
    return groups


def _row_wise(values: Floats, columns: Integers, width: int) -> sparse.csr_array:
    """A sparse matrix from [entry, row] arrays."""
    starts = np.arange(0, values.size + 1, len(values), dtype=np.int32)
    indices = columns.T.astype(np.int32, order="C").ravel()
    return sparse.csr_array((values.T.ravel(), indices, starts), shape=(values.shape[1], width))
