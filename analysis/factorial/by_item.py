"""The default analysis of a model's scores, in which items are the random factor.

A model gives an item one score in each condition, or the mean of several if it took whole lists.
Each item so has its own effect of each term that varies within items. Those effects are averaged,
or regressed on the factors between items, by least squares. This is the mixed model with every
slope by item, solved exactly: for two conditions it is the paired t test.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cotrial.analysis.factorial.conditions import CONSTANT, Conditions, name_of
from cotrial.analysis.factorial.maximal import RandomEffects, written_formula
from cotrial.analysis.factorial.regression import Regression
from cotrial.analysis.mixed import Estimate
from cotrial.analysis.mixed.coding import Floats, Integers
from cotrial.analysis.report.prose import counted
from cotrial.errors import FitError
from cotrial.stimuli.designs.latin_square.terms import Term
from cotrial.stimuli.paradigms.base import Measure

_ROUNDING = 1e-9  # Of the scores' size. An effect that varies less is the same in every item.


@dataclass(frozen=True)
class ItemGrid:
    """Where each row lies among the items and their conditions."""

    items: "pd.Index[str]"
    within: Conditions
    places: Integers

    @classmethod
    def of(cls, rows: pd.DataFrame, within: Conditions) -> "ItemGrid":
        numbers, items = pd.factorize(rows["item"], sort=True)
        return cls(pd.Index(items), within, numbers * within.count + within.cell_of(rows))

    def means(self, values: Floats, weights: Floats | None = None) -> Floats:
        """[item, condition], with NaN where there is no row."""
        weights = np.ones(len(values)) if weights is None else weights
        size = len(self.items) * self.within.count
        sums, counts = (np.bincount(self.places, own, size) for own in (values * weights, weights))
        with np.errstate(invalid="ignore"):
            return (sums / counts).reshape(len(self.items), -1)

    def effects(self, means: Floats) -> Floats:
        """[item, term], with NaN for an item that lacks a condition."""
        return means @ np.linalg.inv(self.within.codes).T


def by_item_regression(rows: pd.DataFrame, conditions: Conditions, measure: Measure) -> Regression:
    within = conditions.of(conditions.within_items(rows))
    between = conditions.of([name for name in conditions.factors if name not in within.factors])
    grid = ItemGrid.of(rows, within)
    effects = grid.effects(grid.means(rows[measure.column].to_numpy()))
    whole = ~np.isnan(effects.sum(axis=1))
    items = rows.drop_duplicates("item").set_index("item").loc[grid.items[whole]]
    if (df := len(items) - between.count) < 1:
        raise FitError(
            f"{len(items)} items have a score in every condition, which is too few. If the model "
            "took only some episodes, run the rest."
        )
    between.refuse_empty(items)

    x, effects = between.codes[between.cell_of(items)], effects[whole]
    unscaled = np.linalg.inv(x.T @ x)
    coefficients = unscaled @ x.T @ effects  # [term between, term within]
    residuals = effects - x @ coefficients
    noise = _ROUNDING * np.abs(effects).max()
    residuals[:, np.abs(residuals).max(axis=0) <= noise] = 0
    joined = [_product(conditions, one, other) for one in between.terms for other in within.terms]
    names = list(map(name_of, conditions.terms))
    values = pd.Series(coefficients.ravel(), joined)
    covariance = pd.DataFrame(np.kron(unscaled, residuals.T @ residuals / df), joined, joined)
    covariance = covariance.loc[names, names]
    errors = np.sqrt(covariance.to_numpy().diagonal()).tolist()
    slopes = {"item": [term for term in within.terms if term != CONSTANT]}
    notes = []
    if left_out := int((~whole).sum()):
        verb = "was" if left_out == 1 else "were"
        notes.append(
            f"{counted(left_out, 'item')} without a score in every condition {verb} left out."
        )
    return Regression(
        outcome=measure.column,
        family="gaussian",
        formula=written_formula(measure.column, conditions, RandomEffects(slopes)),
        observations=int(whole[grid.places // within.count].sum()),
        estimates={
            name: Estimate(float(values[name]), se, df)
            for name, se in zip(names, errors, strict=True)
        },
        covariance=covariance,
        state="exact",
        notes=notes,
    )


def _product(conditions: Conditions, one: Term, other: Term) -> str:
    both = (*one.contrasts, *other.contrasts)
    return name_of(Term(tuple(sorted(both, key=lambda c: conditions.factors.index(c.factor)))))
