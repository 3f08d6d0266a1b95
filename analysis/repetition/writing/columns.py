"""How priming and profiles read in the report's tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from cotrial.analysis.repetition.priming import ESTIMANDS
from cotrial.analysis.repetition.published import Published
from cotrial.analysis.report.displays import NONE, Cell, Column, Columns
from cotrial.analysis.study.series import IDENTITY
from cotrial.responses import Row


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


class PrimingColumns(Columns):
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
