"""A table as a reader sees it. Its columns are declared once, for the page and for LaTeX."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from cotrial.analysis.repetition.models.cohorts import is_unusual
from cotrial.analysis.repetition.priming import ESTIMANDS
from cotrial.analysis.repetition.published import Published
from cotrial.analysis.study.series import IDENTITY
from cotrial.responses import Row

NONE = "–"


class Cell(NamedTuple):
    text: str
    aside: str = ""  # In smaller type.


@dataclass(frozen=True)
class Column:
    title: str
    cell: Callable[[Row], Cell]
    style: str = "number"  # Or text, prose, name, strong or published.
    group: str = ""  # A heading over several columns.


class Display:
    """Columns that are empty throughout are left out, and rows' problems get a column."""

    def __init__(self, caption: str, rows: Sequence[Row], columns: Sequence[Column]) -> None:
        every = [*columns, Column("Not estimated", _problems, "text")]
        cells = [[column.cell(row) for row in rows] for column in every]
        used = [any(cell.text not in ("", NONE) for cell in own) for own in cells]
        self.caption = caption
        self.columns = [column for column, shown in zip(every, used, strict=True) if shown]
        self.rows = list(
            zip(*(c for c, shown in zip(cells, used, strict=True) if shown), strict=True)
        )
        spans = [(name, len(list(run))) for name, run in groupby(c.group for c in self.columns)]
        self.groups = spans if any(name for name, _ in spans) else []


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def number(value: float | None, decimals: int = 2, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return NONE
    text = f"{value:{'+' if signed else ''}z,.{decimals}f}"
    return text.replace("-", "−").replace("inf", "∞")


def p_value(p: float | None) -> str:
    return "< .001" if p is not None and p < 0.001 else number(p, 3).removeprefix("0")


def with_interval(row: Row, prefix: str = "", signed: bool = True) -> Cell:
    """To two digits of the interval's half-width."""
    value, low, high = (row.get(prefix + name, math.nan) for name in ("estimate", "low", "high"))
    if is_missing(value) or is_missing(low):
        return Cell(number(value, 2, signed))
    decimals = min(max(1 - math.floor(math.log10((high - low) / 2 or 0.01)), 0), 4)
    ends = f"[{number(low, decimals)}, {number(high, decimals)}]"
    return Cell(number(value, decimals, signed), ends)


def lag_word(row: Row) -> str:
    """A profile's dependence on lag, as it reads beside its direction."""
    words = {"undetermined": "lag undetermined"}
    if row["direction"] == "interference":
        words |= {"decays": "deepens", "grows": "eases"}
    return words.get(row["lag_dependence"]) or str(row["lag_dependence"])


def direction_and_lag(row: Row) -> str:
    """The direction `none` is no finding of no priming, and never reads as one."""
    if row["direction"] != "none":
        return f"{row['direction']}, {lag_word(row)}"
    crossovers = {
        "decays": "facilitation turns to interference",
        "grows": "interference turns to facilitation",
    }
    return crossovers.get(row["lag_dependence"], "undetermined")


def side_by_side(rows: Sequence[Row], *keys: str) -> list[Row]:
    """One row for each agent and for `keys`, with `raw_` and `adjusted_` before the columns."""
    merged: dict[tuple[object, ...], Row] = {}
    for row in rows:
        if (estimand := row["estimand"]) in ESTIMANDS:
            own = merged.setdefault(tuple(map(row.get, (*IDENTITY, "measure", *keys))), {})
            own |= row | {f"{estimand}_{name}": cell for name, cell in row.items()}
    return list(merged.values())


def _problems(row: Row) -> Cell:
    found = (cell for name, cell in row.items() if name.endswith("problem") and cell)
    return Cell(" ".join(dict.fromkeys(found)))


def _of_whole(row: Row) -> str:
    """`of 40`, for a model that took only some of its schedule's episodes."""
    whole = row["scheduled_episodes"]
    return f"of {whole:,}" if whole is not None and row["episodes"] < whole else ""


class Columns:
    """The kinds of column, by the name of a row's cell."""

    @staticmethod
    def agent(title: str = "Agent", name: str = "agent", with_sample: bool = False) -> Column:
        def cell(row: Row) -> Cell:
            publisher, _, model = row[name].rpartition("/")
            if row["agent_kind"] not in ("base", "instruct"):
                return Cell(row[name])
            notes = [publisher, row["agent_kind"]]
            if row.get("history", "correct") != "correct":
                notes.append(f"{row['history']} history")
            if row.get("wording", "default") != "default":
                notes.append(row["wording"])
            if is_unusual(row):
                notes.append(row["format"])
            if with_sample and (share := _of_whole(row)):
                notes.append(f"{row['episodes']:,} {share} episodes")
            return Cell(model, ", ".join(note for note in notes if note and note not in model))

        return Column(title, cell, "name")

    @staticmethod
    def text(title: str, name: str, aside: str = "", style: str = "text") -> Column:
        return Column(title, lambda row: Cell(str(row.get(name) or ""), row.get(aside, "")), style)

    @staticmethod
    def measure() -> Column:
        names: dict[str, str] = {"rt_ms": "time", "first_key_ms": "first key"}
        return Column(
            "Measure",
            lambda row: Cell(names.get(row["measure"]) or row["measure"], row["unit"]),
            "text",
        )

    @staticmethod
    def number(title: str, name: str, decimals: int = 0, scale: float = 1) -> Column:
        def cell(row: Row) -> Cell:
            return Cell(NONE if is_missing(row.get(name)) else number(scale * row[name], decimals))

        return Column(title, cell)

    @staticmethod
    def percent(title: str, name: str) -> Column:
        return Columns.number(f"{title}, %", name, 1, 100)

    @staticmethod
    def interval(title: str, prefix: str = "", signed: bool = True) -> Column:
        return Column(title, lambda row: with_interval(row, prefix, signed))

    @staticmethod
    def p(title: str = "p", name: str = "p") -> Column:
        return Column(title, lambda row: Cell(p_value(row.get(name))))

    @staticmethod
    def episodes() -> Column:
        return Column("Episodes", lambda row: Cell(number(row["episodes"], 0), _of_whole(row)))

    @staticmethod
    def lag_dependence() -> Column:
        def cell(row: Row) -> Cell:
            if row["problem"]:
                return Cell(NONE)
            notes = {"(small)": row["small_lag_effect"], "(extrapolated)": row.get("extrapolated")}
            return Cell(direction_and_lag(row), " ".join(note for note in notes if notes[note]))

        return Column("Direction and lag", cell, "text")

    @staticmethod
    def published(profiles: Mapping[str, Published], measure: str) -> Column:
        """The paper's profile for that kind of agent; for people, on their first `measure`."""

        def cell(row: Row) -> Cell:
            if row["history"]:
                return Cell(profiles[row["agent_kind"]].profile)
            return (
                Cell(profiles["human"].profile, "people") if row["measure"] == measure else Cell("")
            )

        return Column("Published", cell if profiles else lambda _: Cell(""), "published")

    @staticmethod
    def under(heading: str, *columns: Column) -> list[Column]:
        return [replace(column, group=heading) for column in columns]

    @staticmethod
    def by_estimand(*columns: Column) -> list[Column]:
        """The same columns for the raw and the adjusted half of `side_by_side` rows."""

        def half(column: Column, prefix: str) -> Callable[[Row], Cell]:
            return lambda row: column.cell(
                {k.removeprefix(prefix): v for k, v in row.items() if k.startswith(prefix)}
            )

        return [
            replace(column, cell=half(column, f"{estimand}_"), group=estimand.capitalize())
            for estimand in ESTIMANDS
            for column in columns
        ]
