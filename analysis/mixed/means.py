"""Marginal means and their pairwise contrasts, as emmeans makes them.

The model's prediction for a typical participant and item is taken at every combination of the
factors' levels, with each covariate at its mean. That is the *grid*. A marginal mean is the plain
average of the grid's cells over the factors that are not asked for.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from cotrial.analysis.inference.fit_options import Adjustment
from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.design import ModelFrame, thresholds_from_gaps
from cotrial.analysis.mixed.estimate import Estimate, checked_level
from cotrial.analysis.mixed.expressions import (
    FACTOR_FUNCTIONS,
    Call,
    ColumnName,
    columns_of,
    level_name,
    parts,
)
from cotrial.analysis.mixed.predictions import (
    cumulative,
    fixed_rows,
    has_response_scale,
    response,
    scores,
)
from cotrial.analysis.mixed.solution import Solution
from cotrial.analysis.mixed.variables import as_factor
from cotrial.errors import FitError, suggestion

At = Mapping[str, float | str | Sequence[float | str]]

MAX_GRID, MAX_COMPARED = 100_000, 30
_RESULTS = ("contrast", "estimate", "se", "df", "p", "low", "high")
_RESPONSES = ("response", "response_low", "response_high")


class Means:
    """`wanted` names columns, as in `a * b`. Those after a bar, as in `a | b`, part the means into
    sets, within which pairs are compared."""

    def __init__(self, design: ModelFrame, solution: Solution, wanted: str, at: At) -> None:
        self._design, self._solution = design, solution
        columns = columns_of(*design.formula.fixed.variables())
        compared, _, by = wanted.partition("|")
        self._compared, self._by = _names(compared), _names(by)
        named = self._compared + self._by
        for name in (*named, *at):
            if name not in columns:
                advice = suggestion(name, columns) if columns else "It has none."
                raise FitError(f"'{name}' is not a column of the model's fixed part. {advice}")
        if len(set(named)) < len(named):
            raise FitError(f"'{wanted}' names a column twice. Write it as 'a * b' or 'a | b'.")

        # The first column changes fastest, and those to average over come last.
        order = named + [name for name in columns if name not in named]
        points = {name: _points(design, name, at.get(name)) for name in order}
        sizes = [len(each) for each in points.values()]
        if (size := prod(sizes)) > MAX_GRID:
            raise FitError(
                f"The factors have {size:,} combinations, and the limit for means is {MAX_GRID:,}. "
                "Hold some at one level, with --at."
            )
        places = np.unravel_index(np.arange(size), sizes, order="F") if sizes else ()
        taken = zip(points.items(), places, strict=True)
        grid = pd.DataFrame({name: each.array.take(p) for (name, each), p in taken}, range(size))
        count = prod(sizes[: len(named)])
        self._set_size = prod(sizes[: len(self._compared)])
        self._labels = grid[named][:count]
        q = fixed_rows(design, grid, np.ones(size, dtype=bool))
        self._cells = q.reshape(size // count, count, -1)  # [cell averaged over, mean, column]
        self._weights = self._cells.mean(axis=0)

    def table(self, level: float) -> pd.DataFrame:
        estimates = [self._solution.estimate(weights) for weights in self._weights]
        found = pd.DataFrame([each.columns(level) for each in estimates]).drop(columns="p")
        if self._design.categories:
            ratings = [self._rating(cells) for cells in self._cells.swapaxes(0, 1)]
            values = scores(self._design)
            ends = np.clip([each.interval(level) for each in ratings], values.min(), values.max())
            found[list(_RESPONSES)] = np.column_stack([[each.value for each in ratings], ends])
        elif has_response_scale(self._design):
            middle, low, high = (
                response(self._design, self._solution, found[name].to_numpy())
                for name in ("estimate", "low", "high")
            )
            ends = np.sort(np.column_stack([low, high]))
            # An interval of -1000/rt that crosses 0 has no counterpart in milliseconds.
            ends[(middle < ends[:, 0]) | (middle > ends[:, 1])] = np.nan
            found[list(_RESPONSES)] = np.column_stack([middle, ends])
        return _beside(self._labels, found)

    def _rating(self, cells: Floats) -> Estimate:
        """The expected rating, averaged over some cells, and its error by the delta method."""
        design, solution, values = self._design, self._solution, scores(self._design)
        below = cumulative(design, solution, cells @ solution.fixed[: cells.shape[1]])
        inner = below[:, 1:-1]
        slopes = inner * (1 - inner) * np.diff(values) / len(cells)  # In η, for each threshold.
        by_gaps = -slopes.sum(axis=0) @ thresholds_from_gaps(len(values))
        linear = solution.estimate(np.concatenate([slopes.sum(axis=1) @ cells, by_gaps]))
        return Estimate(float((np.diff(below) @ values).mean()), linear.se, linear.df)

    def pairs(self, adjust: Adjustment, level: float) -> pd.DataFrame:
        size = self._set_size
        if size < 2:
            raise FitError(
                "Pairs need two means or more. Name a factor, or give a covariate's values by --at."
            )
        if size > MAX_COMPARED:
            raise FitError(
                f"{size} means are too many to compare in pairs: the limit is {MAX_COMPARED}. "
                "Compare them within the levels of one factor, as in 'a | b'."
            )
        names = [
            " ".join(map(self._level_label, self._compared, row))
            for row in self._labels[self._compared].itertuples(index=False)
        ]
        rows, firsts = [], []
        for start in range(0, len(names), size):
            pairs = list(combinations(range(start, start + size), 2))
            estimates = [
                self._solution.estimate(self._weights[i] - self._weights[j]) for i, j in pairs
            ]
            means = int(np.isfinite(self._weights[start : start + size, 0]).sum())
            for (i, j), columns in zip(
                pairs, _adjusted(estimates, means, adjust, level), strict=True
            ):
                rows.append({"contrast": f"{names[i]} - {names[j]}"} | columns)
                firsts.append(i)
        return _beside(self._labels[self._by].iloc[firsts], pd.DataFrame(rows))

    def _level_label(self, column: str, level: object) -> str:
        """A bare number would not say what it is a level of."""
        is_number = pd.api.types.is_any_real_numeric_dtype(self._labels[column])
        return f"{column}={level:.6g}" if is_number else level_name(level)


def is_categorical(design: ModelFrame, name: str) -> bool:
    """As in emmeans, so is a covariate with two values, such as a factor coded ±0.5."""
    column = design.table[name][design.rows]
    inside = (part for each in design.formula.fixed.variables() for part in parts(each))
    return (
        not pd.api.types.is_any_real_numeric_dtype(column)
        or column.nunique() <= 2
        or any(
            part.function in (*FACTOR_FUNCTIONS, "relevel", "C")
            and isinstance(part.operands[0], ColumnName)
            and part.operands[0].name == name
            for part in inside
            if isinstance(part, Call)
        )
    )


def _names(text: str) -> list[str]:
    found = re.findall(r"`([^`]+)`|([^`*:+,~]+)", text)
    return [name for quoted, plain in found if (name := quoted or plain.strip())]


def _points(design: ModelFrame, name: str, given: Any) -> "pd.Series[Any]":
    """A column's values in the grid."""
    column = design.table[name][design.rows]
    if given is not None:
        points = pd.Series([given] if np.ndim(given) == 0 else list(given))
        if pd.api.types.is_any_real_numeric_dtype(column):
            points = pd.to_numeric(points, errors="coerce")
        if points.empty or points.isna().any():
            raise FitError(f"{name} cannot be held at {given}. Give values like the column's own.")
        return points.drop_duplicates()
    if not is_categorical(design, name):
        return pd.Series([column.mean()])
    return column.iloc[np.unique(as_factor(column).codes, return_index=True)[1]]


def _beside(labels: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """A factor that has the name of a result gives way."""
    clashes = {name: f"{name}_level" for name in (*_RESULTS, *_RESPONSES)}
    return pd.concat([labels.rename(columns=clashes).reset_index(drop=True), results], axis=1)


def _adjusted(
    estimates: list[Estimate], means: int, adjust: Adjustment, level: float
) -> list[dict[str, float]]:
    """For all pairs of one set of means. Holm's method has no intervals, and gets Bonferroni's."""
    tests = means * (means - 1) // 2
    if adjust == "none" or tests <= 1:
        return [each.columns(level) for each in estimates]
    if adjust == "tukey":
        return [each.columns() | _by_tukey(each, means, level) for each in estimates]
    rows = [each.columns(1 - (1 - checked_level(level)) / tests) for each in estimates]
    made = sorted((row for row in rows if not np.isnan(row["p"])), key=lambda row: row["p"])
    largest = 0.0
    for smaller, row in enumerate(made):
        largest = max(largest, row["p"] * (tests - smaller if adjust == "holm" else tests))
        row["p"] = min(1.0, largest)
    return rows


def _by_tukey(pair: Estimate, means: int, level: float) -> dict[str, float]:
    from scipy.stats import studentized_range  # Half a second to import.

    if np.isnan(pair.value):
        return {}
    p = float(studentized_range.sf(np.sqrt(2) * abs(pair.value) / pair.se, means, pair.df))
    half = pair.se * _critical_range(checked_level(level), means, float(f"{pair.df:.4g}"))
    # The integral is good to about 1e-10. The true p lies between the plain one and Bonferroni's.
    p = min(max(p, pair.p), pair.p * means * (means - 1) / 2)
    return {"p": p, "low": pair.value - half, "high": pair.value + half}


@cache
def _critical_range(level: float, means: int, df: float) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(level, means, df) / np.sqrt(2))
