"""How well a model predicts which items people's answers favour, and which show an effect most.

People's item means are noisy, so even a perfect prediction correlates with them at less than 1.
The ceiling is the square root of their reliability. That is the correlation between two random
halves of the participants, averaged over many splits, and stepped up by Spearman and Brown's
2r / (1 + r).
"""

from dataclasses import dataclass
from functools import cached_property
from math import atanh, nan, sqrt, tanh
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cotrial.analysis.factorial.by_item import ItemGrid
from cotrial.analysis.factorial.conditions import Conditions
from cotrial.analysis.factorial.regression import is_time
from cotrial.analysis.mixed.coding import Floats
from cotrial.stimuli.paradigms.base import Measure

SPLITS = 100
FEWEST_ITEMS = 4
EACH_TEXT = "(Each text)"  # The items' means in each condition, in the place of a term's effects.


class Agreement(NamedTuple):
    items: int
    r: float
    low: float
    high: float
    reliability: float
    ceiling: float


@dataclass(frozen=True)
class ItemEffects:
    """Of one measure, on the items that people had."""

    grid: ItemGrid
    rows: pd.DataFrame
    measure: Measure

    @classmethod
    def of(cls, rows: pd.DataFrame, within: Conditions, measure: Measure) -> "ItemEffects":
        return cls(ItemGrid.of(rows, within), rows, measure)

    @cached_property
    def people(self) -> dict[str, Floats]:
        """By term, a value for each item. EACH_TEXT has one for each item in each condition."""
        return self._of_people(np.ones(len(self.rows)))

    def of_model(self, rows: pd.DataFrame, measure: Measure) -> dict[str, Floats]:
        """In the same places. A text that was edited between the two is not the same item."""
        keys = ["item", *self.grid.within.factors]
        if self.rows["text"].notna().all():
            keys.append("text")
        scores = rows.groupby(keys)[measure.column].mean().rename("score")
        matched = self.rows[keys].join(scores, on=keys)["score"].to_numpy()
        means = self.grid.means(matched)
        return self._by_term(means, means)

    def agreement(self, term: str, predicted: Floats) -> Agreement | None:
        shared = ~np.isnan(self.people[term] + predicted)
        if (count := int(shared.sum())) < FEWEST_ITEMS:
            return None
        r = _correlation(self.people[term][shared], predicted[shared])
        halves = [_correlation(one[term][shared], two[term][shared]) for one, two in self._halves]
        half = float(np.mean(known)) if (known := [r for r in halves if not np.isnan(r)]) else nan
        reliability = 2 * half / (1 + half) if half > 0 else min(half, 0.0)
        ceiling = sqrt(reliability) if reliability > 0 else nan
        # An item's conditions are alike, so only the items count as independent.
        items = len(np.unique(np.flatnonzero(shared) // (len(shared) // len(self.grid.items))))
        return Agreement(count, r, *_interval(r, items), reliability, ceiling)

    @cached_property
    def _values(self) -> tuple[Floats, Floats]:
        """As they are, and less their participant's mean. An item's conditions are seen by
        different participants, whose generosity or speed would otherwise pass for its effect."""
        values = self.rows[self.measure.column]
        if is_time(self.measure):
            values = values.apply(np.log)
        by_participant = values.groupby(self.rows["agent"])
        centred = values - by_participant.transform("mean")
        has_several = (by_participant.size() > 1).all()
        return values.to_numpy(), (centred if has_several else values).to_numpy()

    @cached_property
    def _halves(self) -> list[tuple[dict[str, Floats], dict[str, Floats]]]:
        """Those who had the same trials are dealt evenly into the two halves."""
        people, _ = pd.factorize(self.rows["agent"], sort=True)
        trials = pd.Series(self.grid.places).groupby(people).agg(frozenset)
        lists, rng, halves = pd.factorize(trials)[0], np.random.default_rng(0), []
        for _ in range(SPLITS):
            order = np.lexsort((rng.random(len(lists)), rng.permutation(lists.max() + 1)[lists]))
            first = (np.argsort(order) % 2)[people].astype(float)
            halves.append((self._of_people(first), self._of_people(1 - first)))
        return halves

    def _of_people(self, weights: Floats) -> dict[str, Floats]:
        plain, centred = (self.grid.means(own, weights) for own in self._values)
        return self._by_term(plain, centred)

    def _by_term(self, plain: Floats, for_effects: Floats) -> dict[str, Floats]:
        effects = zip(self.grid.within.terms[1:], self.grid.effects(for_effects).T[1:], strict=True)
        return {EACH_TEXT: plain.ravel()} | {term.name: own for term, own in effects}


def _correlation(one: Floats, other: Floats) -> float:
    both = ~np.isnan(one + other)
    if both.sum() < FEWEST_ITEMS or min(np.ptp(one[both]), np.ptp(other[both])) < 1e-9:
        return nan
    return float(np.corrcoef(one[both], other[both])[0, 1])


def _interval(r: float, items: int) -> tuple[float, float]:
    """Fisher's."""
    if items < FEWEST_ITEMS or not abs(r) < 1:
        return nan, nan
    half = float(special.ndtri(0.975)) / sqrt(items - 3)
    return tanh(atanh(r) - half), tanh(atanh(r) + half)
