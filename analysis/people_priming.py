"""People's priming, from one mixed model of their target trials.

    measure ~ [splines] + repeat + exposure dummies + lag dummies + random effects

Lag has no meaning at exposure 1, so the dummies are 0 there. Every estimate is a contrast that
weighs exposures and lags equally. The adjusted estimand adds splines for position in the episode
and in the list: a straight line would let a warm-up after each break pass for a lag effect.
"""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline

from cotrial.analysis.mixed import Estimate
from cotrial.analysis.priming import FEWEST_UNITS, Priming, fit_simplifying
from cotrial.errors import FitError
from cotrial.stimuli.paradigms.base import Measure


def people_priming(rows: pd.DataFrame, measure: Measure, estimand: str) -> Priming:
    rows = rows[(rows["role"] == "target") & ((rows["correct"] == 1) | (not measure.correct_only))]
    rows = rows.dropna(subset=measure.column)
    if rows["agent"].nunique() < FEWEST_UNITS:
        raise FitError(f"It needs at least {FEWEST_UNITS} participants.")
    repeat = rows["exposure"] > 1
    exposures = sorted({int(exposure) for exposure in rows.loc[repeat, "exposure"].unique()})
    lags = sorted({int(lag) for lag in rows.loc[repeat, "lag"].unique()})
    if repeat.all() or not repeat.any():
        raise FitError("It needs both first presentations and repeats.")

    # The splines come first: if position and repetition cannot be told apart, the priming column
    # is the one that is dropped, and the estimate fails rather than going unadjusted.
    fixed: dict[str, Any] = {}
    if estimand == "adjusted":
        # On the log scale, the spline bends most where a warm-up does.
        fixed |= _spline("position", np.log(rows["position"].to_numpy(float)), knots=2)
        fixed |= _spline("list_position", rows["list_position"].to_numpy(float), knots=1)
    fixed["repeat"] = repeat
    fixed |= {f"exposure{each}": rows["exposure"] == each for each in exposures[1:]}
    fixed |= {f"lag{each}": repeat & (rows["lag"] == each) for each in lags[1:]}
    slopes = {
        "lag": repeat * (rows["lag"] - fmean(lags)),
        "exposure": repeat * (rows["exposure"] - fmean(exposures)),
    }
    table = pd.DataFrame(fixed | slopes, index=rows.index).astype(float)
    table = table.assign(participant=rows["agent"], word=rows["item"])
    table[measure.name] = rows[measure.column].astype(float)
    effects = ["1", "0 + repeat", *(f"0 + {name}" for name in slopes if table[name].any())]
    model = fit_simplifying(
        f"{measure.name} ~ {' + '.join(fixed)}",
        [f"({effect} | {group})" for effect in effects for group in ("participant", "word")],
        essential=2,
        table=table,
        family="binomial" if measure.binary else "gaussian",
    )

    def contrast(by_exposure: Mapping[int, float], by_lag: Mapping[int, float]) -> Estimate:
        weights: dict[str, float] = defaultdict(float)
        for exposure, one in by_exposure.items():
            for lag, other in by_lag.items():
                for name in {"repeat", f"exposure{exposure}", f"lag{lag}"} & fixed.keys():
                    weights[name] += measure.sign * one * other
        return model.contrast(weights)

    any_exposure, any_lag = _mean_weights(exposures), _mean_weights(lags)
    return Priming(
        mean=contrast(any_exposure, any_lag),
        exposure_slope=contrast(_slope_weights(exposures), any_lag) if exposures[1:] else None,
        lag_slope=contrast(any_exposure, _slope_weights(lags)) if lags[1:] else None,
        by_exposure={exposure: contrast({exposure: 1}, any_lag) for exposure in exposures},
        by_lag={lag: contrast(any_exposure, {lag: 1}) for lag in lags},
        fit=model,
    )


def _mean_weights(levels: list[int]) -> dict[int, float]:
    return dict.fromkeys(levels, 1 / len(levels))


def _slope_weights(levels: list[int]) -> dict[int, float]:
    """The least-squares slope through the levels' means: (x − x̄) / Σ (x − x̄)²."""
    centred = np.array(levels) - np.mean(levels)
    return dict(zip(levels, centred / (centred @ centred), strict=True))


def _spline(name: str, x: Any, knots: int) -> dict[str, Any]:
    """A cubic B-spline basis with knots at quantiles, less the column that the intercept spans."""
    inner = np.quantile(x, np.linspace(0, 1, knots + 2)[1:-1])
    edges = np.concatenate([[x.min()] * 4, inner, [x.max() + 1e-9] * 4])
    basis = BSpline.design_matrix(x, edges, 3).toarray()
    return {f"{name}{index}": basis[:, index] for index in range(1, basis.shape[1])}
