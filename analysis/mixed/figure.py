"""One figure of a fit: its means, and what would show that the model does not suit the data."""

from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.design import ModelFrame
from cotrial.analysis.mixed.expressions import columns_of, level_name
from cotrial.analysis.mixed.means import At, Means, is_categorical
from cotrial.analysis.mixed.predictions import fitted_eta, residuals
from cotrial.analysis.mixed.solution import Solution
from cotrial.analysis.mixed.variances import random_effects
from cotrial.analysis.report.drawing import MARKERS, STYLE, ZERO_LINE
from cotrial.errors import CotrialError

_SUFFIXES = (".pdf", ".png", ".svg")
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's.
_MOST_POINTS = 4000  # In a panel. More would only make the file large.
_MOST_GROUPS = 3
_BINS = 20


def checked_path(path: Path) -> Path:
    if path.suffix.lower() not in _SUFFIXES:
        raise CotrialError(f"A figure's name ends in {', '.join(_SUFFIXES)}, unlike {path}.")
    if not path.parent.is_dir():
        raise CotrialError(f"There is no folder {path.parent} for the figure. Make it first.")
    return path


def draw(
    design: ModelFrame, solution: Solution, means: str | None, at: At, path: Path | None
) -> Figure:
    if means is None:
        means, at = _usual_means(design, at)
    effects = random_effects(design, solution)
    groups = list(effects["group"].unique()[:_MOST_GROUPS])
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(10, 6.2))
        top, bottom = figure.subfigures(2, squeeze=False)[:, 0]
        left, middle, right = top.subplots(1, 3, width_ratios=(1.3, 1, 1))
        _means(left, design, Means(design, solution, means, at).table(0.95))
        quantiles = residuals(design, solution, "quantile")
        _against_fitted(middle, design, fitted_eta(design, solution), quantiles)
        _against_normal(right, design, quantiles)
        for axes, group in zip(
            bottom.subplots(1, len(groups), squeeze=False)[0], groups, strict=True
        ):
            _effects(axes, group, effects[effects["group"] == group])
        if path:
            figure.savefig(checked_path(path), dpi=200)
    return figure


def _usual_means(design: ModelFrame, at: At) -> tuple[str, At]:
    """The first two factors or, without any, the range of the first covariate."""
    columns = columns_of(*design.formula.fixed.variables())
    chosen = [name for name in columns if is_categorical(design, name)][:2]
    if columns and not chosen:
        chosen, values = columns[:1], design.table[columns[0]][design.rows]
        at = {columns[0]: values.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).tolist(), **at}
    return " * ".join(f"`{name}`" for name in chosen), at


def _means(axes: Axes, design: ModelFrame, table: pd.DataFrame) -> None:
    factors = list(table.columns[: list(table.columns).index("estimate")])
    outcome = design.formula.response
    shown, label = ["estimate", "low", "high"], outcome.label
    if "response" in table:
        shown = ["response", "response_low", "response_high"]
        label = {
            "gaussian": columns_of(outcome)[0],
            "binomial": f"Probability ({outcome.label})",
            "ordinal": f"Expected {columns_of(outcome)[0]}",
        }[design.family]
    first = table[factors[0]] if factors else pd.Series(["All rows"])
    codes, levels = pd.factorize(first)
    if factors and factors[0] in design.table and not is_categorical(design, factors[0]):
        places, width = first.to_numpy(np.float64), np.ptp(levels) / len(levels)
    else:
        places, width = codes.astype(np.float64), 1.0
        axes.set_xticks(range(len(levels)), [_text(level) for level in levels])
        axes.set_xlim(-0.5, len(levels) - 0.5)
        if sum(len(_text(level)) for level in levels) > 36:
            axes.tick_params("x", labelrotation=90)

    lines = len(table) // len(levels)
    for line, colour, marker in zip(range(lines), cycle(_COLOURS), cycle(MARKERS), strict=False):
        own = slice(line * len(levels), (line + 1) * len(levels))
        middle, low, high = table[shown][own].to_numpy().T
        name = ", ".join(_text(table[factor][own.start]) for factor in factors[1:])
        x = places[own] + width * 0.3 * (line - (lines - 1) / 2) / lines
        axes.vlines(x, low, high, color=colour, linewidth=1)
        axes.plot(x, middle, color=colour, marker=marker, markersize=4, linewidth=1, label=name)
    if lines > 1:
        axes.legend(title=", ".join(factors[1:]), loc="upper left", bbox_to_anchor=(1, 1))
    axes.set(title="Means, with 95% intervals", xlabel=", ".join(factors[:1]), ylabel=label)


def _text(level: object) -> str:
    return f"{level:.4g}" if isinstance(level, float) else level_name(level)


def _residual_label(design: ModelFrame) -> str:
    return "Residual, in SDs" if design.family == "gaussian" else "Quantile residual"


def _against_fitted(axes: Axes, design: ModelFrame, eta: Floats, quantiles: Floats) -> None:
    some = np.random.default_rng(0).permutation(len(eta))[:_MOST_POINTS]
    size = 2.5 if len(eta) > 500 else 6
    axes.plot(eta[some], quantiles[some], ".", color="#666666", markersize=size, alpha=0.5, mew=0)
    bins = np.array_split(np.argsort(eta), np.clip(len(eta) // 25, 2, _BINS))
    centres = [eta[rows].mean() for rows in bins]
    axes.plot(centres, [quantiles[rows].mean() for rows in bins], color=_COLOURS[1], label="Mean")
    axes.axhline(0, **ZERO_LINE)
    axes.legend(loc="upper right")
    scale = design.formula.response.label if design.family == "gaussian" else "log-odds"
    axes.set(title="Residuals: is the cloud level and even?", ylabel=_residual_label(design))
    axes.set_xlabel(f"Fitted {scale}")


def _against_normal(axes: Axes, design: ModelFrame, quantiles: Floats) -> None:
    expected = special.ndtri((np.arange(len(quantiles)) + 0.5) / len(quantiles))
    # Evenly spaced along the axis, so that every point of the tails is kept.
    some = np.unique(
        np.searchsorted(expected, np.linspace(expected[0], expected[-1], _MOST_POINTS // 4))
    )
    axes.plot(expected[some], np.sort(quantiles)[some], ".", color=_COLOURS[0], markersize=3)
    low, high = np.quantile(quantiles, [0.25, 0.75])  # As R's qqline, through the quartiles.
    axes.axline((special.ndtri(0.25), low), (special.ndtri(0.75), high), **ZERO_LINE)
    axes.set(title="Residuals: are they on the line?", ylabel=_residual_label(design))
    axes.set_xlabel("Normal quantile")


def _effects(axes: Axes, group: str, effects: pd.DataFrame) -> None:
    """Each term's effects in rising order, side by side."""
    terms: Any = list(effects.groupby("term", sort=False))
    for place, (_, rows) in enumerate(terms):
        rows = rows.sort_values("estimate")
        kept = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_POINTS // 20)).round()
        rows = rows.iloc[kept.astype(np.intp)]
        x, half = place + np.linspace(-0.4, 0.4, len(rows)), 1.96 * rows["sd"]
        axes.vlines(x, rows["estimate"] - half, rows["estimate"] + half, "#BBBBBB", linewidth=0.6)
        axes.plot(x, rows["estimate"], ".", color=_COLOURS[place % len(_COLOURS)], markersize=4)
    axes.axhline(0, **ZERO_LINE)
    names = [name.replace(":", ":\n") for name, _ in terms]
    axes.set_xticks(range(len(terms)), names, rotation=90 if len(terms) > 4 else 0)
    axes.set(title=f"Random effects of {group}, with 95% intervals", ylabel="Effect")
