"""The one reader of users' tables, and the writers of ours."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO
from unicodedata import normalize

from cotrial.errors import CotrialError

MAX_BYTES = 50_000_000
_HEADER_WITHIN_ROWS = 20


@dataclass(frozen=True)
class Record:
    """A row's trimmed cells, by lower-case column name, and where the row stands."""

    path: Path
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, problem: str) -> CotrialError:
        return CotrialError(f"{self.path}, line {self.line}: {problem}")

    def number(self, column: str) -> float | None:
        """A cell as a number of at least 0, or None if it is empty."""
        if not self[column]:
            return None
        try:
            value = float(self[column])
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise self.error(
                f"{column} is '{self[column]}'. Write a plain number of at least 0, "
                "such as 1234.5, or leave the cell empty."
            )
        return value


def read_text(path: Path) -> str:
    """A user's UTF-8 file, with or without a byte-order mark."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise CotrialError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CotrialError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8')."
        ) from None
    except OSError as error:
        raise CotrialError(f"Cannot read {path}: {error.strerror}.") from None


def read_table(path: Path, *headers: Sequence[str]) -> list[Record]:
    """Read a table whose header has all the columns of one of `headers`.

    The header decides the separator (comma, semicolon or tab). Rows above it and empty rows are
    skipped, and every cell stays text.
    """
    text = read_text(path)
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            for _, row in zip(range(_HEADER_WITHIN_ROWS), reader, strict=False):
                names = [_trimmed(cell).lower() for cell in row]
                if any(set(header) <= set(names) for header in headers):
                    return _records(path, names, ((reader.line_num, row) for row in reader))
        except csv.Error as error:
            raise CotrialError(f"{path}, line {reader.line_num}: {error}.") from None
    raise CotrialError(
        f"{path} needs a header row with the columns {' and '.join(headers[0])}, "
        "separated by commas, semicolons or tabs."
    )


def _trimmed(cell: str) -> str:
    return normalize("NFC", " ".join(cell.split()))


def _records(path: Path, names: list[str], rows: Iterable[tuple[int, list[str]]]) -> list[Record]:
    if doubled := {name for name in names if name and names.count(name) > 1}:
        raise CotrialError(f"{path} has two columns named '{min(doubled)}'. Remove one.")
    records = []
    for line, row in rows:
        cells = [_trimmed(cell) for cell in row]
        record = Record(path, line, dict(zip(names, cells, strict=False)))
        if any(cells[len(names) :]):
            raise record.error("more cells than the header. Put text with a separator in quotes.")
        if any(cells):
            records.append(record)
    if not records:
        raise CotrialError(f"{path} has no rows below its header.")
    return records


def write_table(file: TextIO, columns: Iterable[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write CSV that cotrial will read again: every cell is exactly as given."""
    writer = csv.DictWriter(file, list(columns), extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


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
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@", "'")):
        return f"'{cell}"
    return None if isinstance(cell, float) and math.isnan(cell) else cell
