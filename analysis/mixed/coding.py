"""From variables to the columns of a model matrix, by R's rules and with R's names."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from cotrial.analysis.mixed.contrasts import contrast_matrix
from cotrial.analysis.mixed.expressions import Variable
from cotrial.analysis.mixed.formula import Terms
from cotrial.analysis.mixed.variables import Factor, Floats, Integers, Values
from cotrial.errors import FitError

__all__ = ["INTERCEPT", "Floats", "Integers", "ModelMatrix", "coded_as", "model_matrix"]

INTERCEPT = "(Intercept)"
MAX_COLUMNS, MAX_CELLS = 500, 100_000_000


@dataclass(frozen=True)
class ModelMatrix:
    values: Floats  # [row, column]
    names: list[str]
    terms: list[str]  # The term that each column belongs to.


def coded_as(values: Mapping[Variable, Values], coding: str) -> dict[Variable, Values]:
    """With one coding for every factor, whatever the formula says."""
    return {
        variable: replace(value, contrast=coding) if isinstance(value, Factor) else value
        for variable, value in values.items()
    }


def model_matrix(terms: Terms, values: Mapping[Variable, Values], rows: int) -> ModelMatrix:
    """As in R, a factor is coded by its contrasts wherever the rest of its term is already in the
    model, and otherwise has a column for each level. So has the first, without an intercept."""
    columns, names, labels = [np.ones(rows)], [INTERCEPT], [INTERCEPT]
    if not terms.intercept:
        columns, names, labels = [], [], []
    has_constant = terms.intercept
    for index, term in enumerate(terms.terms):
        _refuse_huge(term, len(columns) + prod(_width(values[each]) for each in term), rows)
        products: list[tuple[tuple[str, ...], Floats]] = [((), np.ones(rows))]
        for variable in term:
            value, rest = values[variable], set(term) - {variable}
            if isinstance(value, Factor):
                spanned = not rest or any(rest <= set(other) for other in terms.terms[:index])
                coded = _factor_columns(variable, value, by_contrasts=spanned and has_constant)
                has_constant |= spanned
            else:
                coded = _number_columns(variable, value)
            products = [((*p, name), x * y) for name, y in coded.items() for p, x in products]
        columns += [column for _, column in products]
        names += [":".join(parts) for parts, _ in products]
        labels += [_label(term)] * len(products)
    if not columns:
        raise FitError("The formula has no fixed effects. Keep at least the intercept, 1.")
    return ModelMatrix(np.array(columns).T, names, labels)


def _width(value: Values) -> int:
    return len(value.levels) if isinstance(value, Factor) else prod(value.shape[1:])


def _number_columns(variable: Variable, numbers: Floats) -> dict[str, Floats]:
    if _width(numbers) == 1:
        return {variable.label: numbers.ravel()}
    return {f"{variable.label}{degree}": column for degree, column in enumerate(numbers.T, 1)}


def _factor_columns(variable: Variable, factor: Factor, by_contrasts: bool) -> dict[str, Floats]:
    if len(factor.levels) < 2:
        raise FitError(
            f"{variable.label} is always '{factor.levels[0]}', so it can have no effect. "
            "Take it out of the formula."
        )
    matrix, names = np.eye(len(factor.levels)), factor.levels
    if by_contrasts:
        matrix, names = contrast_matrix(factor.contrast or "treatment", factor.levels)
    return {
        variable.label + name: column[factor.codes]
        for name, column in zip(names, matrix.T, strict=True)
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
