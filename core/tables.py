"""The one reader of users' tables, and the writers of ours."""

import csv
import gzip
import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from cotrial.cells import (
    NOTHING,
    WORDS_FOR_NOTHING,
    FileMark,
    Notation,
    NumberError,
    decimal_marks,
    doubtful_mark,
)
from cotrial.errors import CotrialError
from cotrial.separated import NumberedRow, SeparatedText, below, separators
from cotrial.text import first_few, quoted, trimmed
from cotrial.workbooks import StoredNumber, read_workbook

MAX_CHARACTERS = 200_000_000
MAX_RECORDS = 100_000
_HEADER_WITHIN_ROWS = 20
_SAMPLED_ROWS = 200  # For the decimal mark of the file as a whole.
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # Also full-width.

csv.field_size_limit(MAX_CHARACTERS)  # PsychoPy puts a mouse's whole path in one cell.


class Table(NamedTuple):
    names: list[str]
    rows: Iterator[NumberedRow]
    mark: FileMark


class MissingColumnError(CotrialError):
    def __init__(self, path: Path | str, header: Sequence[str], rows: list[list[str]]) -> None:
        wanted = [name.lower() for name in header]

        def likeness(names: list[str]) -> tuple[int, int]:
            return sum(name.lower() in wanted for name in names), len(names)

        self.names = names = max(rows, key=likeness, default=[])
        missing = next(name for name in header if name.lower() not in map(str.lower, names))
        advice = f"It has: {first_few(filter(None, names))}." if len(names) > 1 else ""
        super().__init__(
            f"{path} has no column '{missing}'. {advice}".strip()
            + f" Its header needs {', '.join(header)}, separated by commas, semicolons or tabs."
        )


@dataclass(frozen=True)
class Record:
    """A row's trimmed cells, by lower-case column name, and where the row stands."""

    path: Path | str
    line: int
    cells: dict[str, str]
    notation: Callable[[str], Notation]  # Of a column.

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def optional(self, column: str) -> str:
        """A cell that may be left empty, as it also is if a tool wrote NA or the like there."""
        cell = self[column]
        return "" if cell in NOTHING or cell in WORDS_FOR_NOTHING else cell

    def error(self, problem: str) -> CotrialError:
        return CotrialError(f"{self.path}, line {self.line}: {problem}")

    def number(self, column: str) -> float | None:
        """A cell as a number of at least 0, or None if it is empty."""
        try:
            value = self.notation(column).number(self[column])
        except NumberError as problem:
            raise self.error(f"{column} is {quoted(self[column])}, {problem}") from None
        if value is not None and value < 0:
            raise self.error(
                f"{column} is {quoted(self[column])}. Write a number of at least 0, or leave the "
                "cell empty."
            )
        return value


def read_text(path: Path, newline: str | None = None) -> str:
    """A user's UTF-8 file, with or without a byte-order mark. A name in .gz is unpacked."""
    opened = gzip.open if path.suffix == ".gz" else open
    try:
        with opened(path, "rt", encoding="utf-8-sig", newline=newline) as file:
            text = file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise CotrialError(
            f"{path} is not UTF-8 text. Save or export it as UTF-8 (in Excel: 'CSV UTF-8')."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise CotrialError(
            f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}."
        ) from None
    if len(text) > MAX_CHARACTERS:
        raise CotrialError(f"{path} is larger than the limit of {MAX_CHARACTERS // 10**6} MB.")
    return text


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers")


def read_rows(path: Path, *headers: Sequence[str]) -> Table:
    """The column names and the rows of a table that has all the columns of one of `headers`.

    The header, in any letter case, decides the separator or the sheet of a workbook. Rows above it
    and empty rows are skipped. Every cell stays text.
    """
    if is_workbook(path):
        return _workbook_rows(path, headers)
    return text_rows(path, read_text(path, newline=""), *headers)


def _workbook_rows(path: Path, headers: Sequence[Sequence[str]]) -> Table:
    candidates: list[list[str]] = []
    tables = {}
    for title, sheet in read_workbook(path).items():
        if names := _header(rows := iter(sheet), headers, candidates):
            texts = (c for _, row in sheet for c in row if not isinstance(c, StoredNumber))
            mark = FileMark(".", certain=not any(map(doubtful_mark, texts)))
            tables[title] = Table(names, below(path, names, rows), mark)
    if len(tables) > 1:
        raise CotrialError(
            f"{path} has such a table on {first_few(tables, ' and ')}. Keep one sheet."
        )
    if not tables:
        raise MissingColumnError(path, headers[0], candidates)
    return tables.popitem()[1]


def text_rows(path: Path | str, text: str, *headers: Sequence[str]) -> Table:
    """`read_rows`, for a text that is at hand. `path` names it in messages."""
    candidates: list[list[str]] = []
    for separator in separators(text):
        lines = SeparatedText(path, text, separator)
        rows, names = lines.rows(), None
        with suppress(CotrialError):  # With the wrong separator, quotes do not close properly.
            names = _header(rows, headers, candidates)
        if names:
            names, rows = lines.aligned(names, rows)
            sample = list(islice(rows := below(path, names, rows), _SAMPLED_ROWS))
            return Table(names, chain(sample, rows), _file_mark(separator, sample))
    raise MissingColumnError(path, headers[0], candidates)


def _header(
    rows: Iterator[NumberedRow], headers: Sequence[Sequence[str]], candidates: list[list[str]]
) -> list[str] | None:
    """Takes rows up to the header. Those that were tried are added to `candidates`."""
    wanted = [{name.lower() for name in header} for header in headers]
    for _, row in islice(rows, _HEADER_WITHIN_ROWS):
        candidates.append(names := [trimmed(cell) for cell in row])
        if any(header <= {name.lower() for name in names} for header in wanted):
            return names
    return None


def _file_mark(separator: str, rows: list[NumberedRow]) -> FileMark:
    """Semicolons are what spreadsheets separate with where the comma is the decimal mark."""
    marks = decimal_marks({cell.strip() for _, row in rows for cell in row})
    if marks == {","}:
        return FileMark("" if separator == "," else ",")
    return FileMark("" if separator == ";" and marks != {"."} else ".")


def read_table(path: Path, *headers: Sequence[str], limit: int = MAX_RECORDS) -> list[Record]:
    """`read_rows`, as records."""
    return _records(path, read_rows(path, *headers), limit)


def table_records(
    path: Path | str, text: str, *headers: Sequence[str], limit: int = MAX_RECORDS
) -> list[Record]:
    """`text_rows`, as records."""
    return _records(path, text_rows(path, text, *headers), limit)


def _records(path: Path | str, table: Table, limit: int) -> list[Record]:
    names = [name.lower() for name in table.names]
    if doubled := [name for name, count in Counter(names).items() if name and count > 1]:
        raise CotrialError(f"{path} has two columns named {quoted(doubled[0])}. Remove one.")

    @cache
    def notation(column: str) -> Notation:
        return Notation.of((record[column] for record in records), table.mark)

    records: list[Record] = [
        Record(path, line, dict(zip(names, map(trimmed, row), strict=True)), notation)
        for line, row in islice(table.rows, limit + 1)
    ]
    if not 0 < len(records) <= limit:
        raise CotrialError(f"{path} needs between 1 and {limit:,} rows below its header.")
    return records


def write_table(file: TextIO, columns: Iterable[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write CSV that cotrial will read again: every cell is exactly as given."""
    columns = list(columns)
    sparing = csv.writer(file, lineterminator="\n")
    quoting = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
    sparing.writerow(columns)
    for row in rows:
        cells = list(map(row.get, columns))
        # csv leaves these unquoted: a carriage return would end the row, and a first space be lost.
        fragile = any("\r" in cell or cell[:1] == " " for cell in cells if isinstance(cell, str))
        (quoting if fragile else sparing).writerow(cells)


def write_spreadsheet(
    file: TextIO, columns: Iterable[str], rows: Iterable[Mapping[str, object]]
) -> None:
    """Write CSV in which no text can run as a formula.

    Text that starts like one, or with an apostrophe, gains a leading apostrophe: dropping one
    leading apostrophe from any cell gives the original.
    """
    inert = ({name: _inert(cell) for name, cell in row.items()} for row in rows)
    write_table(file, columns, inert)


def _inert(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith((*_FORMULA_STARTS, "'")):
        return f"'{cell}"
    return None if isinstance(cell, float) and math.isnan(cell) else cell
