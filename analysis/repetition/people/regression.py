"""People's priming, from one mixed model of their target trials.

    measure ~ [adjustments] + repeat + exposure dummies + lag dummies + random effects

Lag has no meaning at exposure 1, so the dummies are 0 there. Every estimate is a contrast that
weighs exposures and lags equally. Where lags are many, as in a free order, lag is one straight
line instead. The adjusted estimand adds splines for position in the episode and in the list: a
straight line would let a warm-up after each break pass for a lag effect. In times, each
participant also has slopes for both. Without them, differences in warming up would pass for
differences in priming, and widen its interval. It also adds the covariates of `preceding.py`, and
in times a slope for the last two keys by participant, for the same reason.
"""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline

from cotrial.analysis.mixed import Estimate, Fit
from cotrial.analysis.repetition.people.preceding import preceding_covariates
from cotrial.analysis.repetition.priming import FEWEST_UNITS, Priming, fit_simplifying
from cotrial.errors import FitError
from cotrial.stimuli.paradigms.base import Measure

MOST_LAG_LEVELS = 8
_DRIFTS = {"warm_up": "position", "practice": "list_position"}
_OWN_KEY_EFFECTS = ("same_key1", "same_key2")

_Weights = Mapping[Any, float]


def measured_targets(rows: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Where it is not known which answer is right, every time counts."""
    rows = rows[(rows["role"] == "target") & ((rows["correct"] != 0) | (not measure.correct_only))]
    return rows.dropna(subset=measure.column)


def adjustments(rows: pd.DataFrame, measure: Measure) -> dict[str, Any]:
    """The columns of the adjusted model that the raw one lacks. On the log scale, the first spline
    bends most where a warm-up does."""
    in_episode = _spline("position", np.log(rows["position"].to_numpy(float)), knots=2)
    in_list = _spline("list_position", rows["list_position"].to_numpy(float), knots=1)
    return in_episode | in_list | preceding_covariates(rows, measure)


class PeopleModel:
    def __init__(self, rows: pd.DataFrame, measure: Measure, estimand: str) -> None:
        self.rows = rows = measured_targets(rows, measure)
        self.measure = measure
        if rows["agent"].nunique() < FEWEST_UNITS:
            raise FitError(f"It needs at least {FEWEST_UNITS} participants.")
        repeat = rows["exposure"] > 1
        if repeat.all() or not repeat.any():
            raise FitError("It needs both first presentations and repeats.")
        self.exposures = sorted(map(int, rows.loc[repeat, "exposure"].unique()))
        self.lags = lags = sorted(map(int, rows.loc[repeat, "lag"].unique()))
        self._straight = len(lags) > MOST_LAG_LEVELS
        self._mean_lag = float(rows.loc[repeat, "lag"].mean()) if self._straight else fmean(lags)
        self.slopes = {
            "lag": (rows["lag"] - self._mean_lag).where(repeat, 0),
            "exposure": (rows["exposure"] - fmean(self.exposures)).where(repeat, 0),
        }
        # The adjustments come first: if they and repetition cannot be told apart, the priming
        # column is the one that is dropped, and the estimate fails rather than going unadjusted.
        self.fixed = adjustments(rows, measure) if estimand == "adjusted" else {}
        self.fixed["repeat"] = repeat
        timed = estimand == "adjusted" and not measure.binary
        logs = {name: np.log(rows[column]) for name, column in _DRIFTS.items() if timed}
        self.drifts = {name: x - x.mean() for name, x in logs.items() if x.nunique() > 1}
        if rows["position"].equals(rows["list_position"]):  # There was one episode.
            self.drifts.pop("practice", None)
        self.fixed |= {f"exposure{each}": rows["exposure"] == each for each in self.exposures[1:]}
        if self._straight:
            self.fixed["lag"] = self.slopes["lag"]
            self.lags = sorted({lags[round(i * (len(lags) - 1) / 3)] for i in range(4)})
        else:
            self.fixed |= {f"lag{each}": repeat & (rows["lag"] == each) for each in lags[1:]}

    def table(self) -> pd.DataFrame:
        rows = self.rows
        table = pd.DataFrame(self.fixed | self.slopes | self.drifts, index=rows.index).astype(float)
        if self.measure.binary:
            # Uncentred, its random slopes would add variance to repeats alone. In log-odds that
            # moves their mean, so that chance variation would pass for priming.
            table["repeat"] -= table["repeat"].mean()
        table[self.measure.name] = rows[self.measure.column].astype(float)
        return table.assign(participant=rows["agent"], word=rows["item"])

    def fit(self, table: pd.DataFrame | None = None) -> Fit:
        """Times get no more random effects than there are rows left to tell them from the noise."""
        table = self.table() if table is None else table
        effects = ["1", "0 + repeat", *(f"0 + {n}" for n, x in self.slopes.items() if x.any())]
        terms = [(effect, group) for effect in effects for group in ("participant", "word")]
        terms += [(f"0 + {name}", "participant") for name in self.drifts]
        if not self.measure.binary:
            own = [name for name in _OWN_KEY_EFFECTS if name in self.fixed]
            terms += [(f"0 + {name}", "participant") for name in own]
        levels = {group: table[group].nunique() for group in ("participant", "word")}
        room = len(table) - len(self.fixed) > np.cumsum([levels[group] for _, group in terms])
        return fit_simplifying(
            f"{self.measure.name} ~ {' + '.join(self.fixed)}",
            [f"({effect} | {group})" for effect, group in terms],
            essential=2,
            table=table,
            family="binomial" if self.measure.binary else "gaussian",
            most=None if self.measure.binary else max(int(room.sum()), 2),
        )

    def weights(self, exposures: _Weights | None = None, lags: _Weights | None = None) -> _Weights:
        """Of the coefficients, for a weighted sum of priming. By default, for its mean."""
        any_lag = {self._mean_lag: 1.0} if self._straight else _mean_weights(self.lags)
        weights: dict[str, float] = defaultdict(float)
        for exposure, one in (exposures or _mean_weights(self.exposures)).items():
            for lag, other in (lags or any_lag).items():
                cell = dict.fromkeys(["repeat", f"exposure{exposure}", f"lag{lag}"], 1.0)
                for name, value in (cell | {"lag": lag - self._mean_lag}).items():
                    if name in self.fixed:
                        weights[name] += self.measure.sign * one * other * value
        return weights

    def priming(self, model: Fit) -> Priming:
        def contrast(exposures: _Weights | None = None, lags: _Weights | None = None) -> Estimate:
            return model.contrast(self.weights(exposures, lags))

        if self.weights().keys() - set(model.covariance.columns) and "position1" in self.fixed:
            raise FitError(
                "In this order of trials, repetition, exposure or lag follows from the position or "
                "from the keys before it. No model can tell them apart."
            )
        exposures, lags, mean = self.exposures, self.lags, contrast()
        at_lags = pd.DataFrame([self.weights(lags={lag: 1}) for lag in lags]).fillna(0)
        covariance = model.covariance.loc[at_lags.columns, at_lags.columns]
        return Priming(
            mean=mean,
            exposure_slope=contrast(slope_weights(exposures)) if exposures[1:] else None,
            lag_slope=contrast(lags=slope_weights(lags)) if lags[1:] else None,
            by_exposure={exposure: contrast({exposure: 1}) for exposure in exposures},
            by_lag={lag: contrast(lags={lag: 1}) for lag in lags},
            fit=model,
            lag_covariance=(at_lags @ covariance @ at_lags.T).to_numpy(),
        )


def people_priming(rows: pd.DataFrame, measure: Measure, estimand: str) -> Priming:
    model = PeopleModel(rows, measure, estimand)
    return model.priming(model.fit())


def _mean_weights(levels: list[int]) -> dict[int, float]:
    return dict.fromkeys(levels, 1 / len(levels))


def slope_weights(levels: list[int]) -> dict[int, float]:
    """The least-squares slope through the levels' means: (x − x̄) / Σ (x − x̄)²."""
    centred = np.array(levels) - np.mean(levels)
    return dict(zip(levels, centred / (centred @ centred), strict=True))


def _spline(name: str, x: Any, knots: int) -> dict[str, Any]:
    """A cubic B-spline basis with knots at quantiles, less the column that the intercept spans."""
    inner = np.quantile(x, np.linspace(0, 1, knots + 2)[1:-1])
    edges = np.concatenate([[x.min()] * 4, inner, [x.max() + 1e-9] * 4])
    basis = BSpline.design_matrix(x, edges, 3).toarray()
    return {f"{name}{index}": basis[:, index] for index in range(1, basis.shape[1])}
