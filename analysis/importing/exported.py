"""cotrial's own export, read back cell for cell."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import cast

from cotrial.analysis.importing.further import could_identify
from cotrial.analysis.importing.sequences import Session
from cotrial.analysis.importing.sheets import Sheet
from cotrial.analysis.importing.values import numbers, time_notation
from cotrial.cells import NOTHING, Notation, is_number
from cotrial.errors import CotrialError
from cotrial.responses import COLUMNS, NUMERIC_COLUMNS, Cell, Response
from cotrial.stimuli.sections import IDENTIFIER
from cotrial.tables import is_workbook
from cotrial.text import first_few, quoted

HEADER = (
    "agent",
    "agent_kind",
    "schedule",
    "task",
    "layout",
    "list",
    "episode",
    "position",
    "item",
)
_NEVER_WORDS = ("key", "history", "run", "wording", "format")  # Where R's NA can only be nothing.
_DESCRIPTION = "dataset_description.json"


def is_export(sheet: Sheet) -> bool:
    return set(sheet.names) >= set(HEADER)


def described_columns(sheet: Sheet) -> dict[str, str]:
    """The meanings that the data set gives, if the file is still in it."""
    folder = sheet.path.parent if is_workbook(sheet.path) else sheet.path.resolve().parent.parent
    with suppress(OSError, ValueError, KeyError, TypeError):
        variables = json.loads((folder / _DESCRIPTION).read_bytes())["variableMeasured"]
        return {str(each["name"]): str(each["description"]) for each in variables}
    return {}


def sessions_in(
    sheet: Sheet, known: Collection[str], holds_numbers: Callable[[str, str], bool]
) -> tuple[list[Session], list[str]]:
    """With a note, if a column that is not `known` was added and could identify a person.

    A further column is text, so that 007 stays 007, unless it `holds_numbers` in that task.
    """
    agents, tasks = sheet.column("agent"), sheet.column("task")
    names = [name for name in dict.fromkeys(sheet.names) if name]
    added = [name for name in names if name not in COLUMNS and name not in known]
    personal = [name for name in added if could_identify(name, sheet.column(name), agents)]
    columns = {
        name: _cells(sheet, name, tasks, holds_numbers) for name in names if name not in personal
    }
    found: dict[tuple[Cell, Cell], Session] = {}
    for (where, _, _), cells in zip(sheet.rows, zip(*columns.values(), strict=True), strict=True):
        row = dict(zip(columns, cells, strict=True))
        if row["agent_kind"] != "human":
            raise CotrialError(
                f"{where}: the agent_kind is {quoted(str(row['agent_kind'] or ''))}. "
                "Only people's data can be imported."
            )
        named = row["agent"] and row["schedule"] and re.fullmatch(IDENTIFIER, row["task"] or "")
        if not named or row["layout"] != "interleaved":
            raise CotrialError(f"{where}: the agent, schedule, task or layout has been changed.")
        found.setdefault((row["agent"], row["task"]), []).append(cast(Response, row))
    note = f"Not kept, since they could identify a person: {first_few(personal)}."
    return list(found.values()), [note] if personal else []


def _cells(
    sheet: Sheet, name: str, tasks: list[str], holds_numbers: Callable[[str, str], bool]
) -> list[Cell]:
    if name in NUMERIC_COLUMNS:
        return list(_numbers(sheet, name))
    nothing = _nothing(sheet, name)
    escape, place = "" if is_workbook(sheet.path) else "'", sheet.names.index(name)
    written = (row.cells[place] for row in sheet.rows)
    cells: list[Cell] = [None if cell in nothing else cell.removeprefix(escape) for cell in written]
    for task in dict.fromkeys(tasks) if name not in COLUMNS else ():
        places = [place for place, own in enumerate(tasks) if own == task]
        own = sheet.only([each == task for each in tasks])
        if holds_numbers(task, name) and any(map(is_number, own.column(name))):
            for place, value in zip(places, _numbers(own, name), strict=True):
                cells[place] = value
    return cells


def _nothing(sheet: Sheet, name: str) -> Collection[str]:
    """In a further column NA is a word, unless R has also written it where people have nothing."""
    if name in _NEVER_WORDS:
        return NOTHING
    if name == "response":
        return ()
    if name in COLUMNS or "logprob" not in sheet.names:
        return ("",)
    return {"", *NOTHING.intersection(sheet.column("logprob"))}


def _numbers(sheet: Sheet, name: str) -> list[float | None]:
    cells = sheet.column(name)
    is_time = name.endswith("_ms")
    notation = time_notation(sheet, cells, "ms") if is_time else Notation.of(cells, sheet.mark)
    found = numbers(sheet, name, cells, notation)
    if NUMERIC_COLUMNS.get(name) == "int64" and None in found:
        raise sheet.refusal(found.index(None), name, "Fill it in on every row.")
    return [int(value) if value is not None and value % 1 == 0 else value for value in found]
