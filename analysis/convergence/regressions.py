"""The paper's logistic mixed models of reuse (its section 3.4), and the contrasts read from them.

Conditions are coded as indicators, and each logarithm is centred on its mean over a fit's rows, so
a contrast holds at the mean rule frequency and sizes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd

from cotrial.analysis.mixed import fit
from cotrial.errors import FitError
from cotrial.responses import Row

PERCENTILES = (10, 50, 90)
_SUPPORT = (5, 95)
_CENTRED = ["frequency", "prime_size", "target_size"]

Weights = Mapping[str, float]


@dataclass(frozen=True)
class ReuseRegression:
    """A fit, ready to be made in any process."""

    name: str
    model: str
    rows: pd.DataFrame
    fixed: str
    groups: Sequence[str]
    terms: Mapping[str, Weights]  # The reported ones, by their plain names.
    at_sizes: Mapping[str, float] = field(default_factory=dict)  # For the percentile contrasts.

    def __call__(self) -> tuple[list[Row], Row]:
        """The coefficients, and the diagnostics. A fit that fails has only diagnostics."""
        formula = " + ".join([f"y ~ {self.fixed}", *(f"(1 | {g})" for g in self.groups)])
        labels: Row = {"fit": self.name, "model": self.model}
        diagnostics = labels | {"rows": len(self.rows), "formula": formula}
        try:
            found = fit(formula, self.rows, "binomial")
            coefficients: list[Row] = [
                labels | {"term": term} | found.contrast(weights).columns()
                for term, weights in self.terms.items()
            ]
        except FitError as error:
            return [], diagnostics | {"state": "not estimated", "problem": str(error)}
        for row in coefficients:
            del row["df"]
            row["odds_ratio"] = np.exp(row["estimate"])
            row["rules"] = self.at_sizes.get(row["term"])
        spreads = found.variance_components()
        names = ("sd_" + group.replace(":", "_") for group in spreads["group"])
        outcome = {"state": found.state, "problem": None, "loglik": found.loglik}
        return coefficients, diagnostics | outcome | dict(zip(names, spreads["sd"], strict=True))


def per_model(
    name: str, model: str, conditions: Mapping[str, pd.DataFrame], target_size: bool = False
) -> ReuseRegression:
    """`conditions` are actual and random, and human if there is one. Random is the reference, and
    the contrasts against human follow from the same fit."""
    others = [each for each in ("actual", "human") if each in conditions]
    rows = _stacked(
        [rows.assign(**{o: int(o == own) for o in others}) for own, rows in conditions.items()]
    )
    contrasts: dict[str, Weights] = {"actual-random": {"actual": 1}}
    if "human" in conditions:
        contrasts |= {"actual-human": {"actual": 1, "human": -1}, "random-human": {"human": -1}}
    # The intercept and the slope are the human condition's, as in the paper's equation.
    reference = dict.fromkeys(others[1:], 1)
    sizes = ["prime_size", *["target_size"] * target_size]
    terms: dict[str, Weights] = {
        "intercept": {"(Intercept)": 1, **reference},
        "frequency": {"frequency": 1, **_slopes(reference)},
        **contrasts,
        **{f"{term}:frequency": _slopes(weights) for term, weights in contrasts.items()},
        **{size: {size: 1} for size in sizes},
    }
    fixed = " + ".join([f"({' + '.join(others)}) * frequency", *sizes])
    return ReuseRegression(name, model, rows, fixed, ["position", "rule"], terms)


@dataclass(frozen=True)
class Pooled:
    """The fits over all pairs. Each frame's rows carry `pair`, a number, and `tuning`, 0 or 1."""

    label: str
    actual: Sequence[pd.DataFrame]

    def total(self) -> ReuseRegression:
        return self._regression("pooled_actual", _stacked(self.actual), "tuning * frequency")

    def prime_type(self, random: Sequence[pd.DataFrame]) -> ReuseRegression:
        rows = [r.assign(actual=1) for r in self.actual] + [r.assign(actual=0) for r in random]
        return self._regression("pooled_prime_type", _stacked(rows), "tuning * actual * frequency")

    def target_size(self) -> tuple[ReuseRegression, ReuseRegression, pd.DataFrame]:
        """On all rows, and on the common support; and the responses that the latter retains.

        A response is supported if its size lies in the 5th to 95th percentile range of both models
        of its pair. Both fits have the same centre, and are read at the same sizes: percentiles of
        the supported responses.
        """
        rows = _stacked(self.actual)
        rows["rules"] = np.expm1(np.concatenate([each["target_size"] for each in self.actual]))
        responses = rows.drop_duplicates(["pair", "tuning", "position"])
        sizes = responses.groupby(["pair", "tuning"])["target_size"]
        low, high = (sizes.quantile(percent / 100).groupby("pair") for percent in _SUPPORT)
        least, most = (rows["pair"].map(end) for end in (low.max() - 1e-9, high.min() + 1e-9))
        supported = rows["target_size"].between(least, most)
        responses = responses.assign(retained=supported)
        kept = responses[responses["retained"]]
        at = {
            f"tuning@p{percent}": float(kept["target_size"].quantile(percent / 100))
            for percent in PERCENTILES * bool(len(kept))
        }
        centre = np.log1p(rows["rules"].iloc[0]) - rows["target_size"].iloc[0]
        contrasts = {term: {"tuning": 1, "tuning:target_size": size} for term, size in at.items()}
        counts = {term: float(np.expm1(size + centre)) for term, size in at.items()}
        fixed = "tuning * frequency + tuning * target_size"
        everywhere, common = (
            replace(found, terms={**found.terms, **contrasts}, at_sizes=counts)
            for found in (
                self._regression("pooled_target_size", rows, fixed),
                self._regression("pooled_common_support", rows[supported], fixed),
            )
        )
        return everywhere, common, responses

    def _regression(self, name: str, rows: pd.DataFrame, effects: str) -> ReuseRegression:
        columns = ["prime_size"]
        for product in effects.split(" + "):
            factors = product.split(" * ")
            for count in range(1, len(factors) + 1):
                columns += map(":".join, combinations(factors, count))
        terms = {column.replace("actual", "actual-random"): {column: 1} for column in columns}
        fixed, groups = f"{effects} + prime_size", ["position", "rule"]
        if rows["pair"].nunique() > 1:  # With one pair, its intercepts are the positions'.
            fixed, groups = f"factor(pair) + {fixed}", ["position", "pair:position", "rule"]
        return ReuseRegression(name, self.label, rows, fixed, groups, terms)


def _slopes(weights: Weights) -> dict[str, float]:
    return {f"{name}:frequency": weight for name, weight in weights.items()}


def _stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(frames, ignore_index=True).drop(columns="source")
    rows[_CENTRED] -= rows[_CENTRED].mean()
    return rows
