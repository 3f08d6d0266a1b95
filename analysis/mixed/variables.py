"""The values of a formula's variables in a table, as R's functions of the same names give them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cotrial.analysis.mixed.contrasts import Polynomials, contrast_named
from cotrial.analysis.mixed.expressions import (
    COMPARISONS,
    FACTOR_FUNCTIONS,
    Call,
    ColumnName,
    Constant,
    Variable,
    level_name,
)
from cotrial.errors import FitError, suggestion

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Rows = NDArray[np.bool_]
T = TypeVar("T")

MAX_DEGREE = 9
_LOGICAL = ["FALSE", "TRUE"]
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "negative": np.negative,
    "as.numeric": np.positive,
    "abs": np.abs,
    "exp": np.exp,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


@dataclass(frozen=True)
class Factor:
    codes: Integers  # −1 where there is no value.
    levels: list[str]  # The first is the reference.
    has_order: bool = False  # Unlike text, whose order is only a dictionary's.
    contrast: str | None = None  # Its own coding, if the formula gives one.

    def with_levels(self, levels: Sequence[str]) -> "Factor":
        """Rows of any other level lose their value."""
        places = {level: place for place, level in enumerate(levels)}
        codes = np.array([*(places.get(level, -1) for level in self.levels), -1])[self.codes]
        return replace(self, codes=codes, levels=list(levels))

    def used(self) -> "Factor":
        counts = np.bincount(self.codes, minlength=len(self.levels))
        if counts.all():
            return self
        return self.with_levels([self.levels[code] for code in np.flatnonzero(counts)])


Values = Floats | Factor  # Numbers are [row], or [row, degree] for a polynomial.


def as_factor(column: "pd.Series[Any]") -> Factor:
    """A categorical keeps its order. Numbers sort by value, and text as in a dictionary."""
    dtype = column.dtype
    is_text = not (isinstance(dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(dtype))
    codes, found = pd.factorize(column, sort=not is_text)
    names = [level_name(level) for level in found.tolist()]
    if is_text:
        levels = sorted(set(names), key=lambda name: (name.casefold(), name.swapcase()))
        return Factor(codes, names).with_levels(levels)
    if isinstance(dtype, pd.CategoricalDtype):
        return Factor(codes, names, dtype.ordered or dtype.categories.dtype.kind in "iuf")
    return Factor(codes, names, has_order=True)


class Variables:
    """What is learned from the first table, such as the mean that scale() takes off, is kept and
    used for later ones. As in R, it is learned from whole columns, before rows are left out."""

    def __init__(self) -> None:
        self._learned: dict[Call, Any] = {}

    def values(self, variable: Variable, table: pd.DataFrame, rows: Rows) -> Values:
        with np.errstate(all="ignore"):
            values = self._of(variable, table)
        if isinstance(values, Factor):
            is_bad, problem = values.codes < 0, "has no level"
        else:
            is_bad = ~np.isfinite(values if values.ndim == 1 else values.sum(axis=1))
            problem = "is not a finite number"
        if (is_bad := is_bad & rows).any():
            raise FitError(
                f"{variable.label} {problem} in {table.index.name or 'row'} "
                f"{table.index[is_bad][0]}. Correct or remove such rows."
            )
        if isinstance(values, Factor):
            return replace(values, codes=values.codes[rows])
        return values[rows]

    def groups(self, variable: Variable, table: pd.DataFrame, rows: Rows) -> Factor:
        """Each distinct value is a level."""
        values = self.values(variable, table, rows) if isinstance(variable, Call) else None
        if isinstance(values, Factor):
            return values
        factor = self._factor(variable, table)
        return replace(factor, codes=factor.codes[rows])

    def inverse(self, variable: Variable, values: Floats) -> Floats | None:
        """The column that would give these values, as exp() does for log(rt), if there is one."""
        if not isinstance(variable, Call):
            return values
        known = [_constant(operand) for operand in variable.operands]
        if known.count(None) != 1:
            return None
        place = known.index(None)
        with np.errstate(all="ignore"):
            inner = self._undone(variable, values, place, known[1 - place] if known[1:] else None)
        return None if inner is None else self.inverse(variable.operands[place], inner)

    def _undone(self, call: Call, y: Floats, place: int, other: float | None) -> Floats | None:
        if other is not None:
            is_first = place == 0
            match call.function:
                case "+":
                    return y - other
                case "-":
                    return y + other if is_first else other - y
                case "*":
                    return y / other
                case "/":
                    return y * other if is_first else other / y
                case "^" if is_first and other % 2 != 0:
                    return np.power(y, 1 / other)
        match call.function:
            case "I":
                return y
            case "negative":
                return -y
            case "log" | "log2" | "log10":
                return np.power(_base(call), y)
            case "log1p":
                return np.expm1(y)
            case "exp":
                return np.log(y)
            case "sqrt":
                return np.where(y < 0, np.nan, y**2)
            case "scale":
                centre, spread = self._learned[call]
                return np.asarray(y * spread + centre)
        return None

    def _of(self, variable: Variable, table: pd.DataFrame) -> Values:
        if isinstance(variable, ColumnName):
            column = table[variable.name]
            if not pd.api.types.is_any_real_numeric_dtype(column.dtype):
                return as_factor(column)
            return np.asarray(column.array.to_numpy(np.float64, na_value=np.nan))
        if isinstance(variable, Constant):
            if isinstance(variable.value, float):
                return np.full(len(table), variable.value)
            return Factor(np.zeros(len(table), dtype=np.intp), [level_name(variable.value)])

        call, function = variable, variable.function
        if function == "I":
            return self._of(call.operands[0], table)
        if function in (*FACTOR_FUNCTIONS, "relevel", "C"):
            return self._recoded(call, self._factor(call.operands[0], table))
        if function in COMPARISONS:
            return self._compared(call, table)
        x, *others = (self._numbers(call, each, self._of(each, table)) for each in call.operands)
        match function:
            case "log":
                return np.log(x) / math.log(_base(call))
            case "mean":
                return np.full(len(x), self._once(call, lambda: _finite(x).mean()))
            case "sd":
                return np.full(len(x), self._once(call, lambda: _scaling(x, True, True)[1]))
            case "scale":
                options = call.options.get("center", True), call.options.get("scale", True)
                centre, spread = self._once(call, lambda: _scaling(x, *options))
                return (x - centre) / spread
            case "poly":
                return self._polynomial(call, x)
        return np.asarray(_ELEMENTWISE[function](x, *others))

    def _once(self, call: Call, learn: Callable[[], T]) -> T:
        if call not in self._learned:
            self._learned[call] = learn()
        learned: T = self._learned[call]
        return learned

    def _numbers(self, call: Call, operand: Variable, values: Values) -> Floats:
        if isinstance(values, Factor) and set(values.levels) <= set(_LOGICAL):
            return np.array([0, 1, np.nan])[values.with_levels(_LOGICAL).codes]
        if isinstance(values, Factor) or values.ndim > 1:
            raise FitError(f"{call.label} needs numbers, and {operand.label} is not numeric.")
        return values

    def _factor(self, variable: Variable, table: pd.DataFrame) -> Factor:
        if isinstance(variable, ColumnName):  # Long ids would lose digits as floats.
            return as_factor(table[variable.name])
        values = self._of(variable, table)
        if isinstance(values, Factor):
            return values
        if values.ndim > 1:
            raise FitError(f"{variable.label} has several columns, so it cannot be a factor.")
        return as_factor(pd.Series(np.where(np.isfinite(values), values, np.nan)))

    def _recoded(self, call: Call, factor: Factor) -> Factor:
        options = call.options
        if isinstance(levels := options.get("levels"), tuple):
            factor = replace(factor.with_levels(list(dict.fromkeys(levels))), has_order=True)
        if call.function == "ordered" or options.get("ordered"):
            return replace(factor, contrast="polynomial")
        if "contr" in options:
            return replace(factor, contrast=contrast_named(str(options["contr"])))
        if call.function == "relevel":
            reference = self._once(call, lambda: _reference(call, factor))
            return factor.with_levels(list(dict.fromkeys([reference, *factor.levels])))
        return factor

    def _compared(self, call: Call, table: pd.DataFrame) -> Factor:
        one, other = (self._of(operand, table) for operand in call.operands)
        if call.function in ("==", "!=") and isinstance(one, Factor) and isinstance(other, Factor):
            self._once(call, lambda: _refuse_strangers(call, one, other))
            levels = list(dict.fromkeys(one.levels + other.levels))
            x, y = (
                np.where(f.codes < 0, np.nan, f.with_levels(levels).codes) for f in (one, other)
            )
        else:
            x, y = map(self._numbers, (call, call), call.operands, (one, other))
        codes = np.where(np.isnan(x) | np.isnan(y), -1, _ELEMENTWISE[call.function](x, y))
        return Factor(codes, _LOGICAL, has_order=True)

    def _polynomial(self, call: Call, x: Floats) -> Floats:
        degree = call.options.get("degree", 1)
        if not isinstance(degree, int | float) or degree not in range(1, MAX_DEGREE + 1):
            raise FitError(f"{call.label} needs a degree from 1 to {MAX_DEGREE}.")
        if call.options.get("raw"):
            return x[:, None] ** np.arange(1, degree + 1)
        if call not in self._learned and len(np.unique(_finite(x))) <= degree:
            raise FitError(f"{call.label} needs more distinct values than its degree. Lower it.")
        return self._once(call, lambda: Polynomials(_finite(x), int(degree))).at(x)


def _finite(x: Floats) -> Floats:
    """Never empty, so that a column without a number gets its message later."""
    is_finite = np.isfinite(x)
    return x[is_finite] if is_finite.any() else x


def _scaling(x: Floats, center: object, scale: object) -> tuple[float, float]:
    """What scale() takes off, and what it then divides by. Each option is a number or a switch."""
    x = _finite(x)
    centre = center if isinstance(center, float) else x.mean() if center else 0
    spread = np.sqrt(((x - centre) ** 2).sum() / (len(x) - 1))
    return float(centre), scale if isinstance(scale, float) else float(spread) if scale else 1


def _base(call: Call) -> float:
    base = call.options.get("base", {"log": np.e, "log2": 2.0, "log10": 10.0}[call.function])
    assert isinstance(base, float)
    return base


def _constant(variable: Variable) -> float | None:
    if isinstance(variable, Constant) and isinstance(variable.value, float):
        return variable.value
    if isinstance(variable, Call) and variable.function in ("I", "negative"):
        inner = _constant(variable.operands[0])
        return -inner if inner is not None and variable.function == "negative" else inner
    return None


def _reference(call: Call, factor: Factor) -> str:
    """As in R, a number is the level's place, and a text is its name."""
    reference = call.options.get("ref", "")
    if isinstance(reference, float) and reference in range(1, len(factor.levels) + 1):
        return factor.levels[int(reference) - 1]
    if reference not in factor.levels:
        advice = suggestion(level_name(reference), factor.levels[:20])
        raise FitError(f'{call.label} needs one of the levels in quotes, as ref = "old". {advice}')
    return str(reference)


def _refuse_strangers(call: Call, one: Factor, other: Factor) -> None:
    """A misspelt level would make a comparison false in every row."""
    for operand, text, column in zip(call.operands, (one, other), (other, one), strict=True):
        if isinstance(operand, Constant) and text.levels[0] not in column.levels:
            advice = suggestion(text.levels[0], column.levels[:20])
            raise FitError(f"In {call.label}, no row has the value {operand.label}. {advice}")
