"""What a regression of one measure gives, whichever way it was fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import cosh, nan, sinh
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cotrial.analysis.inference.fit_options import Family
from cotrial.analysis.mixed import Estimate
from cotrial.stimuli.paradigms.base import Measure


def is_time(measure: Measure) -> bool:
    return measure.unit == "ms"


def family_of(measure: Measure) -> Family:
    if measure.ordinal:
        return "ordinal"
    return "binomial" if measure.binary else "gaussian"


def outcome_of(measure: Measure) -> str:
    """As the left side of a formula."""
    return f"log({measure.column})" if is_time(measure) else measure.column


def measured(rows: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """The rows that count for a measure. Where no answer is the right one, none is wrong."""
    kept = rows[measure.column].notna()
    if measure.correct_only:
        kept &= rows["correct"] != 0
    if is_time(measure):
        kept &= rows[measure.column] > 0
    return rows[kept]


class Spread(NamedTuple):
    """The standard deviation of a random effect, or of the residuals."""

    group: str
    term: str
    sd: float


@dataclass(frozen=True)
class JointTest:
    f: float
    df1: int
    df2: float

    @property
    def p(self) -> float:
        return float(special.fdtrc(self.df1, self.df2, self.f))


@dataclass(frozen=True)
class Regression:
    outcome: str
    family: str
    formula: str  # As a reader sees it.
    observations: int
    estimates: dict[str, Estimate] = field(default_factory=dict)  # By term.
    covariance: pd.DataFrame = field(default_factory=pd.DataFrame)
    state: str = "not estimated"
    dropped: str = ""  # What the rule for simplifying took from the maximal model.
    lacks_slopes: bool = False
    notes: Sequence[str] = ()
    problem: str = ""  # Why there are no estimates.
    coded_formula: str = ""  # For R. In a default model it is over x1, x2, …: the terms in order.
    spreads: Sequence[Spread] = ()  # Of a mixed model.
    direction: int = 1  # −1 if the outcome falls as the measure rises, as 1000/rt_ms does.

    def joint_test(self, terms: Sequence[str], varying: int) -> JointTest | None:
        """Hotelling's test that all the terms' effects are 0. With W Wald's statistic, q terms, ν
        their least degrees of freedom, and v of them `varying` within an item or a participant,

            F = W / q × (ν − v + 1) / ν   on q and ν − v + 1 degrees of freedom
        """
        own = [self.estimates[term] for term in terms]
        values, df = np.array([each.value for each in own]), min(each.df for each in own)
        covariance = self.covariance.loc[list(terms), list(terms)].to_numpy()
        df2 = df - max(varying, 1) + 1
        if not df2 > 0 or np.linalg.matrix_rank(covariance) < len(own):
            return None
        wald = float(values @ np.linalg.solve(covariance, values))
        return JointTest(wald / len(own) * df2 / df, len(own), df2)


def in_milliseconds(effect: Estimate, typical_ms: float) -> dict[str, float]:
    """An effect b on log time, as the gap between two times whose ratio is exp(b) and whose
    geometric mean is the typical time: 2 × typical × sinh(b / 2). The test stays the same."""

    def gap_ms(value: float) -> float:
        return 2 * typical_ms * sinh(value / 2) if abs(value) < 100 else nan

    own = effect.columns()
    scaled = {name: gap_ms(own[name]) for name in ("estimate", "low", "high")}
    return own | scaled | {"se": typical_ms * cosh(effect.value / 2) * effect.se}
