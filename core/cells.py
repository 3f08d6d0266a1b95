"""What a cell of a user's table means: nothing, a number, or text."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from string import ascii_lowercase
from typing import NamedTuple

# What R, pandas, MATLAB, SPSS, and Excel in its languages write for nothing, also among text.
NOTHING = frozenset(
    {"", "NA", "NaN", "<NA>", "<missing>", "<undefined>", "#NULL!", "\\N"}
    | {"#N/A", "#NV", "#N/B", "#N/D", "#I/T", "#SAKNAS!", "#PUUTTUU!", "#YOK", "#Н/Д"}
)
# Those of Python, JavaScript, E-Prime, Stata and typists, which could also be words.
WORDS_FOR_NOTHING = frozenset({"nan", "None", "null", "undefined", "NULL", ".", "N/A", "n/a"})
_NO_NUMBER = frozenset(
    {word.lower() for word in NOTHING | WORDS_FOR_NOTHING} - {"none"}  # A level: none, 1, 2.
    | {"[]", *(f".{letter}" for letter in ascii_lowercase)}  # Stata has 26 kinds of missing.
)

_PLAIN = re.compile(r"[-+−]?(?:\d+(?:([.,])\d*)?|([.,])\d+)(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(
    r"[-+−]?[1-9]\d{0,2}(?P<grouping>[.,'’ ])\d{3}(?:(?P=grouping)\d{3})*"
    r"(?:(?!(?P=grouping))(?P<decimal>[.,])\d+)?"
)
_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")  # Thousands, or three decimals.
_OTHER_MARK = {".": ",", ",": "."}


def is_missing(cell: str) -> bool:
    """Whether a trimmed cell stands for nothing, where a number is expected."""
    return cell.lower() in _NO_NUMBER or cell == "None"


def is_empty_row(cells: Iterable[str]) -> bool:
    """Tools write their word for nothing into the empty rows that they read from a spreadsheet."""
    filled = []
    for cell in map(str.strip, cells):
        if not is_missing(cell):
            return False
        if cell:
            filled.append(cell)
    return len(filled) != 1 or filled[0] in NOTHING  # A lone `null` is a word.


def is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell) or _GROUPED.fullmatch(cell))


def doubtful_mark(cell: str) -> str:
    """The point of 1.054 and the comma of 1,054, either of which may part thousands."""
    found = _EITHER.fullmatch(cell)
    return found[1] if found else ""


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that cells show beyond doubt, as 2,5 and 1.054,5 do and 1,054 does not."""
    marks = set()
    for cell in cells:
        if cell.isdecimal() or doubtful_mark(cell):
            continue
        if plain := _PLAIN.fullmatch(cell):
            marks.add(plain[1] or plain[2])
        elif grouped := _GROUPED.fullmatch(cell):
            marks.add(grouped["decimal"] or _OTHER_MARK.get(grouped["grouping"], ""))
    return marks & {".", ","}


class FileMark(NamedTuple):
    """The decimal mark that a file as a whole suggests, if any. A workbook's is certain."""

    mark: str = "."
    certain: bool = False


class NumberError(ValueError):
    """Its message goes on from "rt is '1.054', "."""


@dataclass(frozen=True)
class Notation:
    """How one column writes 1.054 and 1,054. With neither mark known, they are refused."""

    decimal: str = ""
    thousands: str = ""

    @classmethod
    def of(cls, column: Iterable[str], file: FileMark) -> "Notation":
        cells = set(column)
        if not any(map(doubtful_mark, cells)):
            return cls()
        if marks := decimal_marks(cells):
            if len(marks) > 1:
                return cls()
            decimal = marks.pop()
            other = _OTHER_MARK[decimal]
            grouped = any(other in c and is_number(c) and not doubtful_mark(c) for c in cells)
            return cls(decimal, other if grouped else "")
        # 1.054 beside 911 is how a spreadsheet shows whole numbers in half of the world.
        beside_whole_numbers = any(cell.lstrip("-+−").isdecimal() for cell in cells)
        return cls(file.mark) if file.certain or not beside_whole_numbers else cls()

    def number(self, cell: str) -> float | None:
        """None for a missing one."""
        mark = doubtful_mark(cell)
        if mark and mark not in (self.decimal, self.thousands):
            raise NumberError(
                f"which is either {cell.replace(mark, '')} or a number with three decimals. Save "
                f"the column without thousands separators or, if it has decimals, write {cell}0."
            )
        if _PLAIN.fullmatch(cell) and not (mark and mark == self.thousands):
            digits = cell
        elif grouped := _GROUPED.fullmatch(cell):
            digits = cell.replace(grouped["grouping"], "")
        elif is_missing(cell):
            return None
        else:
            digits = "nan"
        if not math.isfinite(value := float(digits.replace(",", ".").replace("−", "-"))):
            raise NumberError(
                "which is not a plain number such as 1234.5. Correct it, or empty it."
            )
        return value
