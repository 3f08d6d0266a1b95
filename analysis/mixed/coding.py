"""From variables to the columns of a model matrix, by R's rules and with R's names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cotrial.analysis.mixed.formula import FACTOR_FUNCTIONS, Terms, Variable
from cotrial.errors import FitError

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

INTERCEPT = "(Intercept)"
MAX_COLUMNS, MAX_CELLS = 500, 100_000_000

_TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "scale": lambda x: (x - np.nanmean(x)) / np.nanstd(x, ddof=1),
}


@dataclass(frozen=True)
class Factor:
    codes: Integers
    levels: list[str]  # The first is the reference.


Values = Floats | Factor


def as_factor(column: "pd.Series[Any]") -> Factor:
    """A categorical keeps its order. Numbers sort by value, and text as in a dictionary."""
    codes, found = pd.factorize(column, sort=True)
    names = [_level_name(level) for level in found.tolist()]
    if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.is_numeric_dtype(column):
        return Factor(codes, names)
    order = sorted(range(len(names)), key=lambda i: (names[i].casefold(), names[i].swapcase()))
    return Factor(np.argsort(order)[codes], [names[index] for index in order])


def _level_name(level: object) -> str:
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def evaluate(variable: Variable, column: "pd.Series[Any]", rows: NDArray[np.bool_]) -> Values:
    """A variable's values in some rows. As in R, scale() looks at the whole column first."""
    numeric = pd.api.types.is_any_real_numeric_dtype(column)
    for function in variable.functions:
        if function in FACTOR_FUNCTIONS:
            numeric = False
        elif not numeric:
            raise FitError(f"{variable.label} needs numbers, and {variable.column} is not numeric.")
        else:
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            with np.errstate(all="ignore"):
                power = isinstance(function, int)
                numbers = numbers ** int(function) if power else _TRANSFORMS[str(function)](numbers)
            column = _finite(variable, pd.Series(numbers, column.index), rows)
    if not numeric:
        return as_factor(column[rows])
    return _finite(variable, column, rows)[rows].to_numpy(np.float64)


def _finite(
    variable: Variable, column: "pd.Series[Any]", rows: NDArray[np.bool_]
) -> "pd.Series[Any]":
    bad = rows & ~np.isfinite(column.to_numpy(np.float64, na_value=np.nan))
    if bad.any():
        raise FitError(
            f"{variable.label} is not a finite number in {column.index.name or 'row'} "
            f"{column.index[bad][0]}. Correct or remove such rows."
        )
    return column


@dataclass(frozen=True)
class ModelMatrix:
    values: Floats  # [row, column]
    names: list[str]
    terms: list[str]  # The term that each column belongs to.


def model_matrix(
    terms: Terms, values: Mapping[Variable, Values], rows: int, sum_to_zero: bool = False
) -> ModelMatrix:
    """Treatment coding or, for type III tests, sum-to-zero coding.

    As in R, a factor loses its reference level wherever the rest of its term is already in the
    model. Without an intercept, the first such factor keeps it.
    """
    columns, names, labels = [np.ones(rows)], [INTERCEPT], [INTERCEPT]
    if not terms.intercept:
        columns, names, labels = [], [], []
    has_constant = terms.intercept
    for index, term in enumerate(terms.terms):
        sizes = (len(v.levels) for variable in term if isinstance(v := values[variable], Factor))
        _refuse_huge(term, len(columns) + prod(sizes), rows)
        products: list[tuple[tuple[str, ...], Floats]] = [((), np.ones(rows))]
        for variable in term:
            value, rest = values[variable], set(term) - {variable}
            coded = {variable.label: value} if not isinstance(value, Factor) else {}
            if isinstance(value, Factor):
                spanned = not rest or any(rest <= set(other) for other in terms.terms[:index])
                coded = _indicators(variable, value, spanned and has_constant, sum_to_zero)
                has_constant |= spanned
            products = [((*p, name), x * y) for name, y in coded.items() for p, x in products]
        columns += [column for _, column in products]
        names += [":".join(parts) for parts, _ in products]
        labels += [_label(term)] * len(products)
    if not columns:
        raise FitError("The formula has no fixed effects. Keep at least the intercept, 1.")
    return ModelMatrix(np.array(columns).T, names, labels)


def _indicators(
    variable: Variable, factor: Factor, drop_reference: bool, sum_to_zero: bool
) -> dict[str, Floats]:
    if len(factor.levels) < 2:
        raise FitError(
            f"{variable.label} is always '{factor.levels[0]}', so it can have no effect. "
            "Take it out of the formula."
        )
    reference = factor.codes == 0 if drop_reference and sum_to_zero else 0
    return {
        variable.label + level: (factor.codes == code).astype(np.float64) - reference
        for code, level in enumerate(factor.levels)
        if code or not drop_reference
    }


def _label(term: tuple[Variable, ...]) -> str:
    return ":".join(variable.label for variable in term)


def _refuse_huge(term: tuple[Variable, ...], columns: int, rows: int) -> None:
    if columns > MAX_COLUMNS or columns * rows > MAX_CELLS:
        raise FitError(
            f"With {_label(term)} the model has about {columns:,} columns for {rows:,} rows; the "
            f"limits are {MAX_COLUMNS} columns and {MAX_CELLS:,} cells. "
            "A factor with many levels belongs in a random effect, as in (1 | word)."
        )
