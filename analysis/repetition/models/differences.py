"""A model's priming, from the difference between each repeat and its baseline.

Scores have no trial-to-trial noise, so the intervals describe how priming varies over words.
Differences are averaged over lists within each word, lag and exposure, and then

    priming ~ exposure + lag + (1 | word) + (1 | word:lag) + uncorrelated slopes

In the adjusted estimand a control cycle stands in for the word. Within a whole cycle each item is
both a repeat and a control, so how easy the items are cancels out.
"""

import numpy as np
import pandas as pd

from cotrial.analysis.mixed import Estimate
from cotrial.analysis.repetition.models.cycles import PLACE, cycles
from cotrial.analysis.repetition.priming import FEWEST_UNITS, Priming, fit_simplifying
from cotrial.errors import FitError
from cotrial.stimuli.paradigms.base import Measure

_MEAN = "(Intercept)"


def model_priming(rows: pd.DataFrame, measure: Measure, estimand: str) -> Priming:
    return priming_of(priming_cells(rows, measure, estimand))


def priming_cells(rows: pd.DataFrame, measure: Measure, estimand: str) -> "pd.Series[float]":
    """By word or cycle, lag and exposure. Cells of runs on the same episodes can be subtracted."""
    column, keys = measure.column, ["list", "episode", "item"] if estimand == "raw" else PLACE
    isolated = [f"{column}_isolated"] if estimand == "isolated" else []
    rows = rows[[*PLACE, "item", "role", "exposure", "lag", column, *isolated]]
    targets = rows[rows["role"] == "target"]
    pairs = targets[targets["exposure"] > 1]
    if isolated:
        pairs = pairs.assign(baseline=pairs[isolated[0]])
    else:
        firsts, controls = targets[targets["exposure"] == 1], rows[rows["role"] == "control"]
        baselines = (firsts if estimand == "raw" else controls).set_index(keys)[column]
        pairs = pairs.join(baselines.rename("baseline"), on=keys, validate="many_to_one")
    unit = pairs["item"].rename("word")
    if estimand == "adjusted":
        unit = unit.map(cycles(rows)).rename("cycle")
    differences = measure.sign * (pairs[column] - pairs["baseline"])
    return differences.groupby([unit, pairs["lag"], pairs["exposure"]]).mean().rename("priming")


def priming_of(differences: "pd.Series[float]") -> Priming:
    unit, cells = str(differences.index.names[0]), differences.rename("priming").reset_index()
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
    fixed = " + ".join(["priming ~ 1", *varied])
    if cells[unit].is_unique:
        model, effects = None, _least_squares(levels_centred(cells), varied)
    else:
        model = fit_simplifying(fixed, random, 1, levels_centred(cells), "gaussian")
        effects = {term: model.contrast({term: 1}) for term in (_MEAN, *varied)}

    def by(level: str) -> dict[int, Estimate]:
        """t intervals over units, since the spread differs from one level to the next."""
        summary = cells.groupby([level, unit])["priming"].mean().groupby(level)
        means, errors, counts = summary.mean(), summary.sem(), summary.size()
        return {int(i): Estimate(means[i], errors[i], counts[i] - 1) for i in means.index}

    return Priming(
        mean=effects[_MEAN],
        exposure_slope=effects.get("exposure"),
        lag_slope=effects.get("lag"),
        by_exposure=by("exposure"),
        by_lag=by("lag"),
        fit=model,
    )


def _least_squares(cells: pd.DataFrame, varied: list[str]) -> dict[str, Estimate]:
    """With one difference for each word, the words' variance is the residual one."""
    x, y = np.column_stack([np.ones(len(cells)), cells[varied]]), cells["priming"].to_numpy()
    df = len(y) - x.shape[1]
    if df < 1 or np.linalg.matrix_rank(x) < x.shape[1]:
        raise FitError("It needs more words at each lag: run more episodes.")
    beta = np.linalg.lstsq(x, y)[0]
    errors = np.sqrt(((y - x @ beta) ** 2).sum() / df * np.linalg.inv(x.T @ x).diagonal())
    terms = zip((_MEAN, *varied), beta, errors, strict=True)
    return {term: Estimate(float(value), float(se), df) for term, value, se in terms}


def levels_centred(cells: pd.DataFrame) -> pd.DataFrame:
    """Lag and exposure less the mean of their levels."""
    names = [name for name in ("lag", "exposure") if name in cells]
    return cells.assign(**{name: cells[name] - cells[name].unique().mean() for name in names})


def summarised(cells: "pd.Series[float]", prefix: str = "") -> dict[str, object]:
    """Mean priming and its lag slope as columns, or why there are none."""
    try:
        return priming_of(cells).columns(prefix)
    except FitError as error:
        return {f"{prefix}estimate": cells.mean(), f"{prefix}problem": str(error)}
