"""The columns that a formula needs, read from a file as numbers or as text."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from cotrial.analysis.mixed.formula import Formula
from cotrial.cells import (
    NOTHING,
    WORDS_FOR_NOTHING,
    FileMark,
    Notation,
    NumberError,
    is_missing,
    is_number,
)
from cotrial.errors import CotrialError
from cotrial.tables import read_rows
from cotrial.text import folded, quoted, trimmed

_SUMMARIES = frozenset(
    {"total", "totals", "grand total", "sum", "mean", "average"}
    | {"summe", "gesamt", "ergebnis", "mittelwert", "somme", "moyenne", "totaal", "totale"}
)
# Probably a number, but not one that can be read without a guess: 12% or 530 ms.
_FORMATTED = re.compile(r"[-−+(]?[$€£]?\s?\d[\d\s,.'’]*\s?([%€)]|ms|s|sec|min)?")
_MISSING_CODES = (-99, -999, -9999, -99999, 999, 9999, 99999)  # As users of SPSS declare them.
_WHOLE = re.compile(r"0*(\d+)(\.0)?")  # Spreadsheets turn the id 001 into 1, and pandas into 1.0.
_EXACT_BELOW = 2**53


def read_columns(path: Path, formula: Formula) -> pd.DataFrame:
    """Indexed by line, so that a later error can name one."""
    wanted = formula.columns()
    names, rows, mark = read_rows(path, wanted)
    places = [_place(path, name, names) for name in wanted]
    lines, cells = [], []
    for line, row in rows:
        lines.append(line)
        cells += [row[place] for place in places]

    measured, declared = formula.measured_columns(), formula.factor_columns()
    columns = [
        _Column(path, name, lines, cells[offset :: len(wanted)], name in declared)
        for offset, name in enumerate(wanted)
    ]
    for column in columns:
        column.refuse_totals()
    # Grouping columns stay text, so that the items 1.1 and 1.10 are two.
    numbers = {c.name: c.numbers(mark) if c.name in measured else None for c in columns}
    for_nothing = {t for c in columns if numbers[c.name] is not None for t in c.words_for_nothing}
    table = {}
    for column in columns:
        values = numbers[column.name]
        table[column.name] = (
            (column.levels() if values is None else values).take(column.codes).array
        )
    frame = pd.DataFrame(table, pd.Index(lines, name="line"))
    for column in columns:
        if numbers[column.name] is None and (doubtful := for_nothing & column.words_for_nothing):
            column.refuse_among(frame.dropna()[column.name], doubtful)
    return frame


class _Column:
    """Works on the distinct cells. Unless it is declared a factor, what only looks like a set of
    categories is refused."""

    def __init__(
        self, path: Path, name: str, lines: list[int], cells: list[str], declared: bool
    ) -> None:
        self.path, self.name, self.lines, self.declared = path, name, lines, declared
        self.codes, distinct = pd.factorize(np.array(cells, dtype=object))
        self.texts = [trimmed(cell) for cell in distinct]
        self.words_for_nothing = WORDS_FOR_NOTHING.intersection(self.texts)

    def numbers(self, mark: FileMark) -> "pd.Series[float] | pd.Series[int] | None":
        """None for a column of categories."""
        words = [text for text in self.texts if not is_number(text) and text not in NOTHING]
        if not self.declared:
            words = [text for text in words if not is_missing(text)]
        if words and (self.declared or not any(map(is_number, self.texts))):
            if not self.declared and (formatted := list(filter(_FORMATTED.fullmatch, words))):
                raise self._error(formatted[0], "is not a plain number such as 1234.5")
            return None
        if words:
            raise self._error(words[0], "is not a plain number such as 1234.5")

        notation, values = Notation.of(self.texts, mark), []
        for text in self.texts:
            try:
                values.append(notation.number(text))
            except NumberError as problem:
                if self.declared:
                    return None
                raise CotrialError(f"{self._where(text)}, {problem}") from None
        numbers = pd.Series(values, dtype=float)
        exact = not (numbers.abs() >= _EXACT_BELOW).any()
        if not self.declared:
            self._refuse_missing_codes(numbers)
        elif not exact:
            return None
        return numbers.astype(int) if exact and (numbers % 1 == 0).all() else numbers

    def _refuse_missing_codes(self, numbers: "pd.Series[float]") -> None:
        coded = numbers.isin(_MISSING_CODES) & np.array(["e" not in text for text in self.texts])
        others = numbers[~coded].dropna()
        if len(others) < 2:
            return
        apart = (numbers.abs() > 3 * others.abs().max()) | ((numbers < 0) & (others.min() >= 0))
        if (coded & apart).any():
            code = int((coded & apart).argmax())
            raise CotrialError(
                f"{self._where(self.texts[code])}, which looks like a code for a missing value. "
                f"Empty such cells or, if it is a real value, write {numbers[code]:g}e0."
            )

    def levels(self) -> "pd.Series[str]":
        nothing = set(NOTHING)
        if not self.declared:
            if all(is_number(text) or is_missing(text) for text in self.texts):
                nothing.update(filter(is_missing, self.texts))
            self._refuse_other_spellings([text for text in self.texts if text not in nothing])
        return pd.Series([None if text in nothing else text for text in self.texts], dtype="str")

    def refuse_totals(self) -> None:
        for last in () if self.declared else self.codes[-1:]:
            if folded(self.texts[last]) in _SUMMARIES and (self.codes == last).sum() == 1:
                raise self._error(self.texts[last], "looks like a spreadsheet's row of totals")

    def _refuse_other_spellings(self, texts: list[str]) -> None:
        spellings: dict[str, str] = {}
        for text in texts:
            plain = folded(normalize("NFKC", text)).rstrip(".")
            whole = _WHOLE.fullmatch(plain)
            first = spellings.setdefault(whole[1] if whole else plain, text)
            if first != text:
                raise self._error(text, f"may be another spelling of {quoted(first)}")

    def refuse_among(self, used: "pd.Series[str]", words: set[str]) -> None:
        """A word that the file uses for a missing number may be a missing category too."""
        if not self.declared and len(found := used[used.isin(words)]):
            raise CotrialError(
                f"{self.path}, line {found.index[0]}: {self.name} is {quoted(found.iloc[0])}, "
                "which this file also writes for a missing number. Empty the cell if it is "
                "missing, or else give that category another name."
            )

    def _where(self, text: str) -> str:
        line = self.lines[(self.codes == self.texts.index(text)).argmax()]
        return f"{self.path}, line {line}: {self.name} is {quoted(text)}"

    def _error(self, text: str, problem: str) -> CotrialError:
        return CotrialError(
            f"{self._where(text)}, which {problem}. Correct it, or write factor({self.name}) if "
            "each such value is a category of its own."
        )


def _place(path: Path, name: str, names: list[str]) -> int:
    """The column of that name or, if there is none, of that name in another letter case."""
    exact = [index for index, each in enumerate(names) if each == name]
    places = exact or [index for index, each in enumerate(names) if each.lower() == name.lower()]
    if len(places) > 1:
        raise CotrialError(f"{path} has two columns named '{name}'. Remove one.")
    return places[0]
