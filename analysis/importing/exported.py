"""cotrial's own export, read back cell for cell."""

import re

from cotrial.analysis.importing.sheets import Sheet
from cotrial.analysis.importing.values import numbers, time_notation
from cotrial.cells import NOTHING, Notation
from cotrial.errors import CotrialError
from cotrial.responses import COLUMNS, NUMERIC_COLUMNS, Row
from cotrial.stimuli.sections import IDENTIFIER
from cotrial.tables import is_workbook
from cotrial.text import quoted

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


def by_agent_and_task(sheet: Sheet) -> list[list[Row]]:
    escape = "" if is_workbook(sheet.path) else "'"
    found: dict[tuple[str, str], list[Row]] = {}
    numeric = {name: _numbers(sheet, name) for name in sheet.names if name in NUMERIC_COLUMNS}
    for index, (where, cells, _) in enumerate(sheet.rows):
        row: Row = {}
        for name, cell in zip(sheet.names, cells, strict=True):
            if name in numeric:
                row[name] = numeric[name][index]
            elif name in _NEVER_WORDS and cell in NOTHING:
                row[name] = None
            elif name in COLUMNS:
                row[name] = cell.removeprefix(escape) if cell or name == "response" else None
        if row["agent_kind"] != "human":
            raise CotrialError(
                f"{where}: the agent_kind is {quoted(row['agent_kind'] or '')}. "
                "Only people's data can be imported."
            )
        named = row["agent"] and row["schedule"] and re.fullmatch(IDENTIFIER, row["task"] or "")
        if not named or row["layout"] != "interleaved":
            raise CotrialError(f"{where}: the agent, schedule, task or layout has been changed.")
        found.setdefault((row["agent"], row["task"]), []).append(row)
    return list(found.values())


def _numbers(sheet: Sheet, name: str) -> list[float | None]:
    cells = sheet.column(name)
    is_time = name.endswith("_ms")
    notation = time_notation(sheet, cells, "ms") if is_time else Notation.of(cells, sheet.mark)
    found = numbers(sheet, name, cells, notation)
    if NUMERIC_COLUMNS[name] == "int64" and None in found:
        raise sheet.refusal(found.index(None), name, "Fill it in on every row.")
    return [int(value) if value is not None and value % 1 == 0 else value for value in found]
