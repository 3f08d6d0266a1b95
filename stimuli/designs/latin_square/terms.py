"""The terms of a factorial model, named and coded alike by the simulation and the analysis.

A factor of k levels has a contrast for each level but its first: that level less the first. It is
coded 1 − 1/k at that level and −1/k at the others, which is ±0.5 for two levels. A term is a
product of contrasts, so its coefficient is a difference, or a difference of differences, averaged
over the levels of the factors that it lacks.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

from cotrial.responses import Cells

FactorLevels = Mapping[str, Sequence[str]]  # By factor, with the level of reference first.


@dataclass(frozen=True)
class Contrast:
    factor: str
    level: str
    reference: str
    level_count: int

    @property
    def name(self) -> str:
        return self.factor if self.level_count == 2 else f"{self.factor}[{self.level}]"

    def code(self, level: object) -> float:
        return (level == self.level) - 1 / self.level_count


@dataclass(frozen=True)
class Term:
    contrasts: tuple[Contrast, ...]

    @property
    def name(self) -> str:
        return ":".join(contrast.name for contrast in self.contrasts)

    @property
    def factors(self) -> tuple[str, ...]:
        return tuple(contrast.factor for contrast in self.contrasts)

    def code(self, levels: Cells) -> float:
        return prod(contrast.code(levels[contrast.factor]) for contrast in self.contrasts)

    def lacks(self, factors: Iterable[str]) -> bool:
        return set(self.factors).isdisjoint(factors)


def contrasts_of(factor: str, levels: Sequence[str]) -> list[Contrast]:
    return [Contrast(factor, level, levels[0], len(levels)) for level in levels[1:]]


def terms_of(levels: FactorLevels) -> list[Term]:
    """The main effects, and then all interactions, from the lowest order."""
    return [
        Term(contrasts)
        for order in range(1, len(levels) + 1)
        for factors in combinations(levels, order)
        for contrasts in product(*(contrasts_of(factor, levels[factor]) for factor in factors))
    ]
