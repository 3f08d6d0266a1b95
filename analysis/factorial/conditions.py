"""A set of trials' factors: their levels, their terms, and where each term varies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from cotrial.analysis.mixed.coding import MAX_COLUMNS, Floats, Integers
from cotrial.errors import FitError
from cotrial.stimuli.designs.latin_square.terms import FactorLevels, Term, terms_of

CONSTANT = Term(())  # The product of no contrasts: the mean of the conditions.
INTERCEPT = "(Intercept)"


def name_of(term: Term) -> str:
    return term.name or INTERCEPT


@dataclass(frozen=True)
class Conditions:
    levels: FactorLevels

    @classmethod
    def met_in(cls, rows: pd.DataFrame, declared: FactorLevels) -> "Conditions":
        """The levels that the rows have: the declared ones in their order, and then any others.
        A factor that does not vary in the rows is left out."""
        levels = {}
        for factor, known in declared.items():
            met = set(rows[factor].dropna().unique()) if factor in rows else set()
            others = sorted(met - set(known), key=lambda level: (level.casefold(), level))
            if len(met) > 1:
                levels[factor] = (*(level for level in known if level in met), *others)
        return cls(levels)

    @property
    def factors(self) -> list[str]:
        return list(self.levels)

    @property
    def count(self) -> int:
        return prod(map(len, self.levels.values()))

    @property
    def can_be_crossed(self) -> bool:
        return self.count <= MAX_COLUMNS

    @cached_property
    def terms(self) -> list[Term]:
        """With CONSTANT first."""
        if not self.can_be_crossed:
            raise FitError(
                f"The factors make {self.count:,} conditions, and a model takes at most "
                f"{MAX_COLUMNS}. Set a `formula` with fewer terms."
            )
        return [CONSTANT, *terms_of(self.levels)]

    @cached_property
    def cells(self) -> list[dict[str, str]]:
        """Each combination of levels."""
        return [dict(zip(self.levels, own, strict=True)) for own in product(*self.levels.values())]

    @cached_property
    def codes(self) -> Floats:
        """[cell, term]. Its inverse takes the cells' means to the terms' effects."""
        return np.array([[term.code(cell) for term in self.terms] for cell in self.cells], float)

    def of(self, factors: Sequence[str]) -> "Conditions":
        return Conditions({name: own for name, own in self.levels.items() if name in factors})

    def cell_of(self, rows: pd.DataFrame) -> Integers:
        """Each row's place in `cells`."""
        places = np.zeros(len(rows), dtype=np.intp)
        for factor, levels in self.levels.items():
            places = places * len(levels) + pd.Index(list(levels)).get_indexer(
                pd.Index(rows[factor])
            )
        return places

    def within_items(self, rows: pd.DataFrame) -> list[str]:
        by_item = rows.groupby("item")
        return [factor for factor in self.levels if by_item[factor].nunique().max() > 1]

    def estimable_within(self, rows: pd.DataFrame, group: str) -> list[Term]:
        """The terms whose effect can be told from noise in most participants, or most items: those
        have met each combination of the term's levels, and some combination more than once."""
        members = pd.factorize(rows[group])[0]
        trials, allowed = np.bincount(members), {}
        for factors in dict.fromkeys(term.factors for term in self.terms):
            own = self.of(factors)
            met = np.bincount(np.unique(members * own.count + own.cell_of(rows)) // own.count)
            allowed[factors] = np.mean((met == own.count) & (trials > own.count)) > 0.5
        return [term for term in self.terms if allowed[term.factors]]

    def refuse_empty(self, rows: pd.DataFrame) -> None:
        """Without one of the conditions, the coefficients would not mean what their names say."""
        if empty := sorted(set(range(self.count)) - set(self.cell_of(rows).tolist())):
            raise FitError(
                f"There are no trials with {described(self.cells[empty[0]])}, and the effects need "
                "every condition. If the factors are not meant to be crossed, set a `formula`."
            )


def described(cell: dict[str, str]) -> str:
    return " and ".join(f"{factor} = {level}" for factor, level in cell.items())
