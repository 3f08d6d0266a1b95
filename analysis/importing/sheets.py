"""A file of trials from any tool, as named columns of text."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from cotrial.cells import FileMark
from cotrial.errors import CotrialError
from cotrial.records import is_json, json_records
from cotrial.tables import is_workbook, read_rows, read_text, text_rows
from cotrial.text import first_few, quoted, shortened, trimmed

JSPSYCH, PSYCHOPY, EPRIME, TABLE = "jsPsych", "PsychoPy", "E-Prime", "a table"
_BOOKKEEPING = re.compile(r"\.(x|y|\w+button|clicked_name|this\w+|ran|started|stopped)$")


def listed_columns(names: list[str]) -> str:
    """Without PsychoPy's many columns of bookkeeping, and with the user's own before its others."""
    shown = [name for name in names if name and not _BOOKKEEPING.search(name.lower())]
    return first_few(sorted(shown, key=lambda name: "." in name))


class SheetRow(NamedTuple):
    where: str
    cells: list[str]
    session: int = 0  # From 1, in a file that holds the results of several runs of jsPsych.


@dataclass(frozen=True)
class Sheet:
    path: Path
    names: list[str]  # In lower case.
    rows: list[SheetRow]
    mark: FileMark

    @property
    def tool(self) -> str:
        names = set(self.names)
        if names >= {"trial_type", "trial_index"}:
            return JSPSYCH
        if names >= {"experimentname", "subject"}:
            return EPRIME
        return PSYCHOPY if names & {"psychopyversion", "expname"} else TABLE

    def column(self, name: str) -> list[str]:
        if (count := self.names.count(name)) != 1:
            advice = "Rename one." if count else f"It has: {listed_columns(self.names)}."
            raise CotrialError(
                f"{self.path} has {count or 'no'} columns named {quoted(name)}. {advice}"
            )
        place = self.names.index(name)
        return [trimmed(row.cells[place]) for row in self.rows]

    def only(self, kept: Sequence[object]) -> "Sheet":
        return replace(self, rows=[row for row, keep in zip(self.rows, kept, strict=True) if keep])

    def refusal(self, index: int, column: str, advice: str) -> CotrialError:
        return CotrialError(f"{self.described(index, column)}. {advice}")

    def described(self, index: int, column: str) -> str:
        where, cells, _ = self.rows[index]
        return f"{where}: {shortened(column)} is {quoted(trimmed(cells[self.names.index(column)]))}"


def read_sheet(path: Path, *headers: Sequence[str]) -> Sheet:
    """A table needs one of the `headers`, by which its header row is found."""
    if is_workbook(path):
        table = read_rows(path, *headers)
    elif is_json(text := read_text(path, newline="")) or path.suffix.lower() in (".json", ".jsonl"):
        return _json_sheet(path, text)
    else:
        table = text_rows(path, text, *headers)
    rows = [SheetRow(f"{path}, line {line}", cells) for line, cells in table.rows]
    return Sheet(path, [name.lower() for name in table.names], rows, table.mark)


def _json_sheet(path: Path, text: str) -> Sheet:
    """JATOS puts what each participant sent on a line of its own."""
    trials, session = [], 0
    for value, where in json_records(path, text):
        value = value.get("trials", value) if isinstance(value, dict) else value
        for trial in value if isinstance(value, list) else [value]:
            if not isinstance(trial, dict):
                raise CotrialError(f"{where}: this should be a trial, with named fields.")
            if isinstance(value, list) and trial is value[0] and trial.get("trial_index") == 0:
                session += 1
            trials.append((where, {name.lower(): cell for name, cell in trial.items()}, session))
    if not trials:
        raise CotrialError(f"{path} has no trials.")
    names = list(dict.fromkeys(name for _, trial, _ in trials for name in trial))
    rows = [
        SheetRow(where, [_text(trial.get(name)) for name in names], own if session > 1 else 0)
        for where, trial, own in trials
    ]
    return Sheet(path, names, rows, FileMark(".", certain=True))


def survey_answer(cell: str) -> str:
    """In jsPsych's CSV, a survey's answers are JSON inside the cell."""
    try:
        return trimmed(_text(json.loads(cell))) if cell.startswith('{"') else cell
    except (ValueError, RecursionError):
        return cell


def _text(value: Any) -> str:
    if isinstance(value, dict) and len(value) == 1:  # A survey with one question.
        [value] = value.values()
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can hold half a character.
    return "" if value is None else json.dumps(value)
