"""The dialogue report's figures. Colour and marker both tell people, base and instruct apart."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cotrial.analysis.convergence.excess import LAST_PLACE, group_label
from cotrial.analysis.convergence.findings import REPAIRED, WITHOUT_ECHOES, ConvergenceFindings
from cotrial.analysis.convergence.published import POOLED_TERMS
from cotrial.analysis.report.drawing import COLOURS, ZERO_LINE, Files, drawn
from cotrial.responses import Row, where
from cotrial.stimuli.dialogues.corpus import POOLED

_LOOKS: dict[str, dict[str, Any]] = {
    kind: {"color": COLOURS[kind][0], "marker": marker}
    for kind, marker in (("human", "D"), ("base", "o"), ("instruct", "s"), ("model", "^"))
}
_KIND_NAMES = {"human": "People", "base": "Base", "instruct": "Instruct", "model": "Model"}
_ESTIMANDS = [
    ("pooled_actual", "tuning"),
    ("pooled_prime_type", "tuning"),
    ("pooled_prime_type", "tuning:actual-random"),
    ("pooled_target_size", "tuning"),
    ("pooled_common_support", "tuning"),
]
_TRENDS = {
    "partner": ("Prime in the partner's turns", "Turns back"),
    "own": ("Prime in the responder's own turns", "Turns back"),
    "place": ("Along the dialogue", "Response"),
}
_LOG_ODDS = "Log-odds of reuse"

Kinds = Mapping[str, str]  # Of each responder, in the report's order.
Panels = Mapping[str, Sequence[Row]]  # Rows with an estimate, by the title of their panel.


def figures(findings: ConvergenceFindings) -> Iterator[tuple[str, Files]]:
    tables = findings.tables
    kinds = {each.name: each.kind for each in findings.responders}
    main = tables.get("coefficients", [])
    own = [row for row in main if row["fit"] in ("primary", "human_baseline")]
    panels = {
        "Actual − random": where(own, term="actual-random"),
        "Actual − human": where(own, term="actual-human"),
        "Actual − human, given response size": where(main, fit="target_size", term="actual-human"),
    }
    if own:
        yield "reuse", drawn(_forest, panels, kinds, _LOG_ODDS)
    if pooled := [r for f, t in _ESTIMANDS for r in where(main, fit=f, term=t, model=POOLED)]:
        yield "tuning", drawn(_tuning, pooled)
    if own and tables.get("checks"):
        yield "checks", drawn(_checks, own, tables["checks"], kinds)
    if tables.get("trends"):
        yield "trends", drawn(_trends, tables["trends"], kinds)
    if tests := tables.get("similarity"):
        contrast = tests[0]["contrast"].replace("-", " − ").capitalize()
        panels = {f"{r['measure'].capitalize()}": where(tests, measure=r["measure"]) for r in tests}
        yield "similarity", drawn(_forest, panels, kinds, f"{contrast}, cosine with the prime")


def _forest(panels: Panels, kinds: Kinds, unit: str) -> Figure:
    panels = {title: rows for title, rows in panels.items() if rows}
    shown = {row["model"] for rows in panels.values() for row in rows}
    figure, grid, heights = _responder_axes([n for n in kinds if n in shown], list(panels), unit)
    for axes, rows in zip(grid, panels.values(), strict=True):
        for row in rows:
            _interval(axes, row, heights[row["model"]], _LOOKS[kinds[row["model"]]])
    _legend(figure, [kinds[name] for name in heights])
    return figure


def _tuning(rows: Sequence[Row]) -> Figure:
    figure = Figure((10, 0.32 * len(rows) + 0.9))
    axes = figure.subplots()
    for height, row in enumerate(rows):
        _interval(axes, row, height, {"color": "black", "marker": "o"})
    axes.set_yticks(range(len(rows)), [POOLED_TERMS[row["fit"], row["term"]][0] for row in rows])
    axes.set(xlabel="Instruct − base, log-odds of reuse", ylim=(len(rows) - 0.5, -0.5))
    axes.axvline(0, **ZERO_LINE)
    return figure


def _checks(main: Sequence[Row], checks: Sequence[Row], kinds: Kinds) -> Figure:
    terms = [term for term in ("actual-random", "actual-human") if where(main, term=term)]
    titles = [term.replace("-", " − ").capitalize() for term in terms]
    figure, grid, heights = _responder_axes(list(kinds), titles, _LOG_ODDS)
    looks: dict[str, dict[str, Any]] = {
        "Other draws of the unrelated primes": {"marker": "|", "color": "#777777"},
        "Punctuation repaired": {"marker": "^", "color": "#009E73", "fillstyle": "none"},
        "Without verbatim echoes": {"marker": "x", "color": "#CC79A7"},
        "Main analysis": {"marker": "o", "color": "black", "markersize": 4},
    }
    draws, mended, fresh, first = looks
    handles = {}
    for axes, term in zip(grid, terms, strict=True):
        for row in [*where(checks, term=term), *where(main, term=term)]:
            if row["model"] in heights:
                names = {REPAIRED: mended, WITHOUT_ECHOES: fresh, None: first}
                name = names.get(row.get("variant"), draws)
                point = row["estimate"], heights[row["model"]]
                [handles[name]] = axes.plot(*point, linestyle="none", **looks[name])
    labels = [name for name in reversed(looks) if name in handles]
    figure.legend([handles[name] for name in labels], labels, loc="outside lower center", ncols=4)
    return figure


def _trends(rows: Sequence[Row], kinds: Kinds) -> Figure:
    panels = [by for by in _TRENDS if where(rows, by=by)]
    figure = Figure((10, 3.3))
    grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    groups = {group_label(k): k for k in _LOOKS if where(rows, model=group_label(k))}
    for axes, by in zip(grid, panels, strict=True):
        for name, kind in {**kinds, **groups}.items():
            own = where(rows, by=by, model=name)
            levels, excess = [r["level"] for r in own], [100 * r["estimate"] for r in own]
            if name in kinds and kind in groups.values():
                axes.plot(levels, excess, color=_LOOKS[kind]["color"], linewidth=0.6, alpha=0.35)
            elif own:
                errors = [100 * (row["high"] - row["estimate"]) for row in own]
                axes.errorbar(levels, excess, errors, markersize=4, elinewidth=0.9, **_LOOKS[kind])
        ticks = sorted({row["level"] for row in where(rows, by=by)})
        axes.set_xticks(
            ticks, [f"{t}+" if (by, t) == ("place", LAST_PLACE) else str(t) for t in ticks]
        )
        axes.set(title=_TRENDS[by][0], xlabel=_TRENDS[by][1])
        axes.axhline(0, **ZERO_LINE)
    grid[0].set_ylabel("Reuse beyond chance\n(percentage points)")
    _legend(figure, list(kinds.values()))
    return figure


def _responder_axes(
    names: list[str], titles: list[str], unit: str
) -> tuple[Figure, list[Axes], dict[str, int]]:
    """Panels side by side, with a row for each responder."""
    figure = Figure((10, 0.22 * len(names) + 1.3))
    grid = list(figure.subplots(1, len(titles), sharey=True, sharex=True, squeeze=False)[0])
    for axes, title in zip(grid, titles, strict=True):
        axes.set(title=title, xlabel=unit, ylim=(len(names) - 0.4, -0.6))
        axes.axvline(0, **ZERO_LINE)
        axes.grid(axis="y", color="#eeeeee")
        axes.set_axisbelow(True)
    grid[0].set_yticks(range(len(names)), [name[-45:] for name in names])
    return figure, grid, {name: height for height, name in enumerate(names)}


def _interval(axes: Axes, row: Row, height: int, look: dict[str, Any]) -> None:
    half = row["high"] - row["estimate"]
    axes.errorbar(row["estimate"], height, xerr=half, markersize=4, elinewidth=1, **look)


def _legend(figure: Figure, kinds: Sequence[str]) -> None:
    shown = [kind for kind in _LOOKS if kind in kinds]
    handles = [Line2D([], [], markersize=4, linewidth=1, **_LOOKS[kind]) for kind in shown]
    figure.legend(handles, [_KIND_NAMES[k] for k in shown], loc="outside lower center", ncols=4)
