"""A model's priming, from the difference between each repeat and its baseline.

Scores have no trial-to-trial noise, so the intervals describe how priming varies over words.
Differences are averaged over lists within each word, lag and exposure, and then

    priming ~ exposure + lag + (1 | word) + (1 | word:lag) + uncorrelated slopes

In the adjusted estimand a control cycle stands in for the word. Within a whole cycle each item is
both a repeat and a control, so how easy the items are cancels out.
"""

import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cotrial.analysis.mixed import Estimate
from cotrial.analysis.priming import FEWEST_UNITS, Priming, fit_simplifying
from cotrial.errors import FitError
from cotrial.stimuli.paradigms.base import Measure


def model_priming(rows: pd.DataFrame, measure: Measure, estimand: str) -> Priming:
    unit = "cycle" if estimand == "adjusted" else "word"
    differences = _differences(rows, measure.column, estimand)
    cells = differences.groupby([unit, "lag", "exposure"], as_index=False)[["priming"]].mean()
    cells["priming"] *= measure.sign
    if cells[unit].nunique() < FEWEST_UNITS:
        raise FitError(f"It needs at least {FEWEST_UNITS} {unit}s: run more episodes.")

    varied = [name for name in ("exposure", "lag") if cells[name].nunique() > 1]
    lags_per_unit = cells.groupby(unit)["lag"].nunique().max()
    random = [f"(1 | {unit})"]
    if lags_per_unit > 1 and "exposure" in varied:
        random.append(f"(1 | {unit}:lag)")
    if lags_per_unit > 2:
        random.append(f"(0 + lag | {unit})")
    if cells["exposure"].nunique() > 2:
        random.append(f"(0 + exposure | {unit})")
    centred = cells.assign(**{name: cells[name] - cells[name].unique().mean() for name in varied})
    model = fit_simplifying(" + ".join(["priming ~ 1", *varied]), random, 1, centred, "gaussian")

    def by(level: str) -> dict[int, Estimate]:
        """t intervals over units, since the spread differs from one level to the next."""
        summary = cells.groupby([level, unit])["priming"].mean().groupby(level)
        means, errors, counts = summary.mean(), summary.sem(), summary.size()
        return {int(i): Estimate(means[i], errors[i], counts[i] - 1) for i in means.index}

    return Priming(
        mean=model.contrast({"(Intercept)": 1}),
        exposure_slope=model.contrast({"exposure": 1}) if "exposure" in varied else None,
        lag_slope=model.contrast({"lag": 1}) if "lag" in varied else None,
        by_exposure=by("exposure"),
        by_lag=by("lag"),
        fit=model,
    )


def _differences(rows: pd.DataFrame, column: str, estimand: str) -> pd.DataFrame:
    targets = rows[rows["role"] == "target"]
    repeats = targets[targets["exposure"] > 1].assign(word=lambda rows: rows["item"])
    if estimand == "isolated":
        return repeats.assign(priming=repeats[column] - repeats[f"{column}_isolated"])
    if estimand == "raw":
        baselines, keys = targets[targets["exposure"] == 1], ["list", "episode", "item"]
    else:
        baselines, keys = rows[rows["role"] == "control"], ["list", "episode", "position"]
    pairs = repeats.merge(baselines, on=keys, suffixes=("", "_baseline"), validate="many_to_one")
    pairs["priming"] = pairs[column] - pairs[f"{column}_baseline"]
    if estimand == "adjusted":
        codes, items = pd.factorize(pd.concat([pairs["item"], pairs["item_baseline"]]))
        own, control = codes.reshape(2, -1)
        graph = coo_array(([1] * len(own), (own, control)), shape=(len(items), len(items)))
        pairs["cycle"] = connected_components(graph, directed=False)[1][own]
    return pairs
