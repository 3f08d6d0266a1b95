"""The columns that a formula needs, read from a file as numbers or as text."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cotrial.analysis.mixed.formula import Formula
from cotrial.errors import CotrialError
from cotrial.tables import read_rows, trimmed

_MISSING = ("", "NA")  # As in R.
_MISSING_NUMBER = ("na", "nan", "n/a", "#n/a", "null", "none", ".")
# Probably a number, but not one that can be read without a guess: 1,234 or 12% or 5 000.
_FORMATTED = re.compile(r"[-−+(]?[$€£]?\s?\d[\d\s,.'’]*\s?[%€)]?")


def read_columns(path: Path, formula: Formula) -> pd.DataFrame:
    """Indexed by line, so that a later error can name one."""
    wanted = formula.columns()
    names, rows = read_rows(path, wanted)
    places = [_place(path, name, names) for name in wanted]
    lines, cells = [], []
    for line, row in rows:
        lines.append(line)
        cells += [row[place] for place in places]

    # Grouping columns stay text, so that the ids 01 and 1 are two people.
    measured = {variable.column for variable in formula.measured()}
    factors = {
        v.column for v in formula.measured() if v.functions[:1] in (("factor",), ("as.factor",))
    }
    index = pd.Index(lines, name="line")
    table = {}
    for offset, name in enumerate(wanted):
        codes, distinct = pd.factorize(np.array(cells[offset :: len(wanted)], dtype=object))
        texts = pd.Series([trimmed(cell) for cell in distinct], dtype="str")
        values: pd.Series[Any] = texts.mask(texts.isin(_MISSING))
        if name in measured:
            numbers = pd.to_numeric(values, errors="coerce")
            words = values.notna() & numbers.isna() & ~texts.str.lower().isin(_MISSING_NUMBER)
            odd = words if numbers.notna().any() else words & texts.str.fullmatch(_FORMATTED)
            if not words.any():
                values = numbers
            elif odd.any() and name not in factors:
                first = odd.to_numpy()[codes].argmax()
                raise CotrialError(
                    f"{path}, line {lines[first]}: {name} is '{texts[codes[first]]}', which is not "
                    f"a plain number such as 1234.5. Correct it, or write factor({name}) if the "
                    "column holds categories."
                )
        table[name] = values.take(codes).set_axis(index)
    return pd.DataFrame(table)


def _place(path: Path, name: str, names: list[str]) -> int:
    """The column of that name or, if there is none, of that name in another letter case."""
    exact = [index for index, each in enumerate(names) if each == name]
    places = exact or [index for index, each in enumerate(names) if each.lower() == name.lower()]
    if len(places) > 1:
        raise CotrialError(f"{path} has two columns named '{name}'. Remove one.")
    return places[0]
