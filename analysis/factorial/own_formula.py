"""The `formula` of a task's section, in the place of the default model.

Its right side serves each of people's measures, as it is written. Its left side may be left out. If
it is there, it is the outcome of the measure whose column it uses, and anything but that plain
column gets a linear model. Models' scores get its fixed effects, and a random intercept for items.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from cotrial.analysis.factorial.conditions import Conditions
from cotrial.analysis.factorial.maximal import mixed_regression
from cotrial.analysis.factorial.regression import Regression, family_of, outcome_of
from cotrial.analysis.inference.fit_options import Family
from cotrial.analysis.mixed import Estimate, fit
from cotrial.analysis.mixed.design import build_design
from cotrial.analysis.mixed.expressions import FACTOR_FUNCTIONS, Call, ColumnName, columns_of
from cotrial.analysis.mixed.formula import Formula, Terms, parse
from cotrial.analysis.mixed.variables import Variables
from cotrial.cells import FileMark, Notation, NumberError, is_missing, is_number
from cotrial.errors import FitError, suggestion
from cotrial.stimuli.designs.latin_square.terms import contrasts_of
from cotrial.stimuli.paradigms.base import Measure, Outline

_IDENTIFIERS = ("agent", "participant", "item")


def check_formula(written: str, outline: Outline) -> None:
    """What can be known without the data."""
    first, columns = outline.human_measures[0], [each.column for each in outline.human_measures]
    left, right = _sides(written)
    response = parse(f"{left or first.column} ~ {right}").response
    if set(columns_of(response)).isdisjoint(columns):
        raise FitError(
            f"The formula's outcome is {left}, and this task's measures are {', '.join(columns)}. "
            "Use one of those, or start the formula with ~."
        )


def formula_columns(written: str) -> set[str]:
    """Those of its right side."""
    return set(parse(f"`the outcome` ~ {_sides(written)[1]}").predictors(random=True).columns())


def formula_for_people(written: str, measure: Measure) -> str:
    """`factor(rating)`, as R needs it, is the rating itself."""
    left, right = _sides(written)
    outcome = outcome_of(measure)
    if left and measure.column in columns_of(response := parse(written).response):
        is_factor = isinstance(response, Call) and response.function in FACTOR_FUNCTIONS
        outcome = measure.column if is_factor else left
    return f"{outcome} ~ {right}"


def people_regression(
    rows: pd.DataFrame, conditions: Conditions, measure: Measure, written: str
) -> Regression:
    formula = formula_for_people(written, measure)
    parsed = parse(formula)
    family = family_of(measure) if isinstance(parsed.response, ColumnName) else "gaussian"
    table = _table(rows, conditions, parsed)
    found = _with_term_names(_mixed(formula, table, family), conditions)
    if family == "gaussian":
        whole = table.notna().all(axis=1).to_numpy()
        outcome = Variables().values(parsed.response, table, whole)
        if np.corrcoef(np.asarray(outcome), table[measure.column][whole])[0, 1] < 0:
            return replace(found, direction=-1)
    return found


def scores_regression(
    rows: pd.DataFrame, conditions: Conditions, measure: Measure, written: str
) -> Regression:
    """A model gives the same score to the same text, so its lists are no further evidence: scores
    are first averaged for each item and each combination of the formula's values."""
    fixed = _written(parse(f"{measure.column} ~ {_sides(written)[1]}").fixed)
    formula = f"{measure.column} ~ {fixed} + (1 | item)"
    parsed = parse(formula)
    table = _table(rows, conditions, parsed)
    keys = [name for name in table if name != measure.column]
    table = table.groupby(keys, observed=True, as_index=False)[[measure.column]].mean()
    if table["item"].is_unique:
        found = _least_squares(f"{measure.column} ~ {fixed}", parsed, table)
    else:
        found = _mixed(formula, table, "gaussian")
    return _with_term_names(found, conditions)


def _mixed(formula: str, table: pd.DataFrame, family: Family) -> Regression:
    return mixed_regression(fit(formula, table, family, coding="centred"), table, {})


def _sides(written: str) -> tuple[str, str]:
    left, _, right = written.rpartition("~")
    return left.strip(), right.strip()


def _written(terms: Terms) -> str:
    parts = (":".join(variable.label for variable in term) for term in terms.terms)
    return " + ".join(["1" if terms.intercept else "0", *parts])


def _table(rows: pd.DataFrame, conditions: Conditions, formula: Formula) -> pd.DataFrame:
    """A user's column is stored as text, and is numbers if all of its cells are."""
    table = rows.assign(participant=rows["agent"])
    grouping_only = set(formula.columns()) - set(formula.measured_columns())
    for name in set(formula.columns()) - set(table):
        raise FitError(
            f"The formula uses '{name}', which these trials lack. {suggestion(name, table.columns)}"
        )
    table = table[formula.columns()].copy()
    for name in formula.columns():
        if name in conditions.levels:
            table[name] = pd.Categorical(table[name], list(conditions.levels[name]))
        elif name not in (*_IDENTIFIERS, *grouping_only) and table[name].dtype == "str":
            table[name] = _numbers_if_all_are(table[name])
    return table


def _numbers_if_all_are(column: "pd.Series[str]") -> "pd.Series[str] | pd.Series[float]":
    cells = list(column.dropna().unique())
    if not all(is_number(cell) or is_missing(cell) for cell in cells):
        return column
    notation, numbers = Notation.of(cells, FileMark()), {}
    for cell in cells:
        try:
            numbers[cell] = notation.number(cell)
        except NumberError as error:
            raise FitError(f"The column {column.name} has '{cell}', {error}") from None
    return column.map(numbers).astype(float)


def _least_squares(formula: str, parsed: Formula, table: pd.DataFrame) -> Regression:
    """With one score for each item, the items' variance is the residual one."""
    design = build_design(replace(parsed, random=()), table, "gaussian", "centred")
    on_q, residuals = design.least_squares()
    count, back, names = len(residuals), design.reported, design.names
    df = count - len(names)
    covariance = back @ back.T * (residuals @ residuals / df) / count
    found = zip(names, (back @ on_q).tolist(), np.sqrt(covariance.diagonal()).tolist(), strict=True)
    return Regression(
        outcome=parsed.response.label,
        family="gaussian",
        formula=formula,
        observations=count,
        estimates={name: Estimate(value, se, df) for name, value, se in found},
        covariance=pd.DataFrame(covariance, names, names),
        state="exact",
        notes=design.notes,
        coded_formula=formula,
    )


def _with_term_names(regression: Regression, conditions: Conditions) -> Regression:
    """R's `clausewhether` is the default model's `clause`, if it is a contrast there too."""
    old = list(regression.estimates)
    parts = {part for name in old for part in name.split(":")}
    new = {
        contrast.factor + contrast.level: contrast.name
        for factor, levels in conditions.levels.items()
        if factor + levels[0] not in parts  # Else it has a column for each level, and no contrasts.
        for contrast in contrasts_of(factor, levels)
    }
    names = {name: ":".join(new.get(part, part) for part in name.split(":")) for name in old}
    return replace(
        regression,
        estimates={names[name]: each for name, each in regression.estimates.items()},
        covariance=regression.covariance.rename(index=names, columns=names),
    )
