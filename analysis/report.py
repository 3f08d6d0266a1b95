"""The report: one self-contained page, with its tables and figures as files beside it."""

import base64
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cotrial import __version__
from cotrial.analysis import profiles
from cotrial.analysis.figures import priming_figure, styles
from cotrial.analysis.findings import Findings
from cotrial.analysis.published import PUBLISHED
from cotrial.provenance import atomic_text
from cotrial.responses import Row
from cotrial.stimuli.paradigms import PARADIGMS
from cotrial.stimuli.settings import Settings
from cotrial.tables import write_spreadsheet

_FIGURE_PREFIX = "priming-"


@dataclass(frozen=True)
class _Chart:
    task: str
    layout: str
    history: str
    files: dict[str, bytes]

    @property
    def name(self) -> str:
        return f"{_FIGURE_PREFIX}{self.task}-{self.layout}-{self.history}"

    @property
    def data_url(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.files["svg"]).decode()


def write_report(
    folder: Path, findings: Findings, settings: Settings, runs: Sequence[dict[str, Any]]
) -> Path:
    tables, charts = findings.tables(), list(_charts(findings))
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"number": _number, "p_value": _p_value, "where": _where}
    tasks = dict.fromkeys(series.task for series in findings.series)
    page = environment.get_template("report.html").render(
        settings=settings,
        paradigms=[PARADIGMS[task] for task in tasks],
        tables=tables,
        charts=charts,
        published=PUBLISHED,
        runs=runs,
        rules=profiles,
        version=__version__,
    )

    # Files of an earlier report that this one does not replace would pass for current ones.
    for kind in ("svg", "pdf"):
        for stale in folder.glob(f"{_FIGURE_PREFIX}*.{kind}"):
            stale.unlink()
    for name, rows in tables.items():
        with atomic_text(folder / f"{name}.csv") as file:
            write_spreadsheet(file, dict.fromkeys(column for row in rows for column in row), rows)
    for chart in charts:
        for kind, content in chart.files.items():
            (folder / f"{chart.name}.{kind}").write_bytes(content)
    with atomic_text(folder / "index.html") as file:
        file.write(page)
    return folder / "index.html"


def _charts(findings: Findings) -> Iterator[_Chart]:
    """One for each task, layout and history. People are drawn beside the `correct` history."""
    looks = styles(list(findings.series))
    groups: dict[tuple[str, str, str], list[Any]] = {}
    for result in findings.results:
        series = result.series
        key = series.task, series.layout, series.history or "correct"
        groups.setdefault(key, []).append(result)
    for key, results in sorted(groups.items()):
        if any(result.priming for result in results):
            yield _Chart(*key, priming_figure(results, looks))


def _where(rows: Sequence[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row[name] == value for name, value in wanted.items())]


def _number(value: float | None, decimals: int = 2, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return "–"
    text = f"{value:{'+' if signed else ''}z,.{decimals}f}"
    return text.replace("-", "−").replace("inf", "∞")


def _p_value(p: float) -> str:
    return "< .001" if p < 0.001 else _number(p, 3).removeprefix("0")
