"""Power against the number of participants: what a design is given and gives back, and the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cotrial.analysis.report.charts import Panel, lines, looks_of
from cotrial.analysis.report.displays import Columns
from cotrial.analysis.report.drawing import drawn
from cotrial.analysis.report.pages import write_page
from cotrial.responses import Row
from cotrial.stimuli.settings import Settings
from cotrial.stimuli.study import Task

ENOUGH = 0.8


@dataclass(frozen=True, eq=False)
class PowerTask:
    """Both frames are of the response table, before any exclusion."""

    task: Task
    lists: pd.DataFrame  # The trials of each list, as one participant who gave no responses.
    sample: pd.DataFrame  # A pilot's people, or else simulated participants.
    is_pilot: bool


@dataclass(frozen=True)
class Aim:
    """Something that a study should find."""

    column: str
    label: str  # Within a sentence, and in the legend.
    heading: str = ""  # In the table, in the place of the label.
    truth: str = ""  # What there is to find, in brackets after the label.
    exists: bool = True  # If not, its "power" is the rate of false alarms.


@dataclass(frozen=True)
class PowerCurve:
    task: str
    rows: list[Row]  # Each has `agent_kind`, `task`, `participants`, and a share for each aim.
    aims: Sequence[Aim]
    subject: str  # It follows "Power for".
    tests: str  # A sentence that says what the aims are, and how they are tested.
    units: str = "items"  # What else a study could have more of.


def write_power(
    folder: Path, curves: Sequence[PowerCurve], settings: Settings, pilot: bool
) -> list[str]:
    """Gives its conclusions. The rows also have their `cost` and `currency`."""
    aims = {aim.column: aim for curve in curves for aim in curve.aims}.values()
    looks = looks_of(aim.label for aim in aims)
    sentences = [sentence for curve in curves for sentence in _conclusions(curve)]
    write_page(
        folder,
        "plans/power.html",
        {"power": [row for curve in curves for row in curve.rows]},
        {"power": drawn(lines, [list(map(_panel, curves))], "aim", looks, True, True)},
        settings=settings,
        pilot=pilot,
        sentences=sentences,
        curves=curves,
        shares=[Columns.percent(aim.heading or aim.label.capitalize(), aim.column) for aim in aims],
    )
    return sentences


def _panel(curve: PowerCurve) -> Panel:
    points = [
        row | {"aim": aim.label, "estimate": 100 * row[aim.column]}
        for aim in curve.aims
        for row in curve.rows
    ]
    along = "participants", "Simulated participants"
    return Panel(curve.task.capitalize(), points, "Power (%)", "", *along, 100 * ENOUGH)


def _conclusions(curve: PowerCurve) -> Iterator[str]:
    for aim in curve.aims:
        truth = f" ({aim.truth})" if aim.truth else ""
        opening = f"{curve.task.capitalize()}, {aim.label}{truth}:"
        if not aim.exists:
            yield f"{opening} there is none to find."
        elif row := next((row for row in curve.rows if row[aim.column] >= ENOUGH), None):
            yield (
                f"{opening} {row['participants']} participants give {row[aim.column]:.0%} power, "
                f"for {row['cost']:,.0f} {row['currency']}."
            )
        else:
            most, power = curve.rows[-1]["participants"], curve.rows[-1][aim.column]
            advice = f"Try more, or more {curve.units}."
            yield f"{opening} {most} participants give only {power:.0%}. {advice}"
