"""A formula and a table as the arrays that every engine takes, checked as lme4 checks them.

Engines get a well-conditioned problem, whatever the units of the data: the fixed columns are
orthogonal, X = Q R, and every column of Q and of Z has a mean square of 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from scipy.linalg import qr

from cotrial.analysis.inference.fit_options import Coding, Family
from cotrial.analysis.mixed.coding import ModelMatrix, model_matrix
from cotrial.analysis.mixed.expressions import Variable
from cotrial.analysis.mixed.formula import Formula, RandomTerm
from cotrial.analysis.mixed.variables import (
    Factor,
    Floats,
    Integers,
    Rows,
    Values,
    Variables,
    as_factor,
)
from cotrial.errors import FitError, suggestion

MAX_CATEGORIES = 101  # A scale from 0 to 100.
_RANK_TOLERANCE = 1e-7  # lme4's.


@dataclass(frozen=True)
class RandomBlock:
    """Effects that vary together over the levels of one grouping factor."""

    term: RandomTerm
    group: str
    levels: int
    codes: Integers  # [row]
    names: list[str]
    z: Floats  # [row, effect]: the model matrix, divided by `scales`.
    scales: Floats


@dataclass(frozen=True)
class FixedPart:
    """The columns of X that do not follow from earlier ones."""

    names: list[str]
    terms: list[str]
    q: Floats  # [row, column]
    r_inverse: Floats  # Takes Q's coefficients to X's.
    kept: list[int]  # Their places among all columns.
    dropped: dict[str, Floats]  # Each other column, as a sum of Q's.


@dataclass(frozen=True)
class ModelFrame:
    formula: Formula
    family: Family
    coding: Coding
    table: pd.DataFrame
    rows: Rows  # Those of the table that are fitted.
    variables: Variables
    values: dict[Variable, Values]
    groups: dict[Variable, Factor]
    y: Floats  # In an ordinal model, the category's place, from 0.
    categories: list[str]  # Of an ordinal outcome.
    fixed: FixedPart
    random: list[RandomBlock]
    notes: list[str]

    @property
    def q(self) -> Floats:
        return self.fixed.q

    @property
    def names(self) -> list[str]:
        """Of the reported coefficients. As in clmm, thresholds take the place of the intercept."""
        if not self.categories:
            return self.fixed.names
        return [*map("|".join, pairwise(self.categories)), *self.fixed.names[1:]]

    @cached_property
    def reported(self) -> Floats:
        """Takes an engine's fixed parameters to the reported coefficients."""
        r_inverse = self.fixed.r_inverse
        if not self.categories:
            return r_inverse
        by_gaps = thresholds_from_gaps(len(self.categories))
        less_intercept = np.tile(-r_inverse[0], (len(by_gaps), 1))
        no_gaps = np.zeros((len(r_inverse) - 1, by_gaps.shape[1]))
        return np.block([[less_intercept, by_gaps], [r_inverse[1:], no_gaps]])

    @property
    def variance_count(self) -> int:
        """Of variances and covariances."""
        sizes = [len(block.names) for block in self.random]
        return sum(size * (size + 1) // 2 for size in sizes) + int(self.family == "gaussian")

    def thresholds(self, fixed: Floats) -> Floats:
        """From an engine's fixed parameters. Their mean is 0, as is a logistic model's only one."""
        gaps = fixed[self.q.shape[1] :]
        return thresholds_from_gaps(len(gaps) + 2) @ gaps

    def with_outcome(self, y: Floats) -> "ModelFrame":
        """The same model of a simulated outcome, which may lack some categories."""
        _refuse_constant(self.formula.response, y)
        if not self.categories:
            return replace(self, y=y)
        present, places = np.unique(y, return_inverse=True)
        categories = [self.categories[int(place)] for place in present]
        return replace(self, y=places.astype(np.float64), categories=categories)

    def level_names(self, block: RandomBlock) -> list[tuple[str, ...]]:
        first_rows = np.unique(block.codes, return_index=True)[1]
        return joined_levels([self.groups[each] for each in block.term.group], first_rows)

    def may_have_two_maxima(self) -> bool:
        """Whether an uncorrelated slope can stand in for its intercept, as that of a covariate
        far from 0 can. The likelihood may then peak both at small and at large variances."""
        return any(
            one.group == other.group and np.abs(one.z.T @ other.z).max() > 0.9 * len(self.y)
            for one, other in combinations(self.random, 2)
        )

    def least_squares(self) -> tuple[Floats, Floats]:
        """β without random effects, and the residuals. Linear engines fit those, since they work
        on cross-products, which lose digits if the outcome has a large mean."""
        beta = self.q.T @ self.y / len(self.y)
        residuals = self.y - self.q @ beta
        if np.abs(residuals).max() <= 1e-12 * np.abs(self.y).max():
            raise FitError("The fixed effects give the outcome exactly, so no variance is left.")
        return beta, residuals

    def flat(self) -> tuple[str, pd.DataFrame]:
        """The same model as a formula over plain columns, which holds none of a user's text."""
        table = {"y": self.y} | {f"x{j}": column for j, column in enumerate(self.q.T)}
        terms = ["0", *list(table)[1:]]
        for k, block in enumerate(self.random):
            effects = {f"z{k}_{j}": column for j, column in enumerate(block.z.T)}
            terms.append(f"(0 + {' + '.join(effects)} | g{k})")
            table |= effects
        groups = {f"g{k}": block.codes for k, block in enumerate(self.random)}
        return f"y ~ {' + '.join(terms)}", pd.DataFrame({**table, **groups})


def thresholds_from_gaps(categories: int) -> Floats:
    """[threshold, gap], for thresholds whose mean is 0."""
    sums = np.tri(categories - 1, categories - 2, -1)
    centred: Floats = sums - sums.mean(axis=0)
    return centred


def joined_levels(factors: list[Factor], rows: Integers) -> list[tuple[str, ...]]:
    """The level of `a:b` in some rows."""
    names = ([factor.levels[code] for code in factor.codes[rows].tolist()] for factor in factors)
    return list(zip(*names, strict=True))


def complete_rows(table: pd.DataFrame, columns: list[str]) -> Rows:
    rows = np.ones(len(table), dtype=bool)
    for column in columns:
        if (count := list(table.columns).count(column)) != 1:
            advice = "Remove one." if count else suggestion(column, map(str, table.columns))
            raise FitError(f"The table has {count or 'no'} columns named '{column}'. {advice}")
        rows &= ~np.asarray(table[column].array.isna())
    return rows


def build_design(
    formula: Formula,
    table: pd.DataFrame,
    family: Family,
    coding: Coding = "treatment",
    among: Rows | None = None,
) -> ModelFrame:
    """Of the rows that have every value, and are `among` the given ones."""
    rows = complete_rows(table, formula.columns())
    if among is not None:
        rows &= among
    count, notes = int(rows.sum()), []
    if count < 2:
        raise FitError(f"{count} rows have a value in all of {', '.join(formula.columns())}.")
    if count < len(table):
        notes.append(
            f"{len(table) - count:,} of {len(table):,} rows lack a value and are left out."
        )

    variables, values = Variables(), {}
    for variable in formula.measured():
        value = variables.values(variable, table, rows)
        if isinstance(value, Factor):
            value = replace(value.used(), contrast=value.contrast or coding)
        values[variable] = value
    y, categories = _outcome(formula.response, values[formula.response], family, notes)
    if categories and not formula.fixed.intercept:
        raise FitError("An ordinal model's thresholds are its intercepts. Take out the 0 or -1.")
    fixed = _orthogonalized(model_matrix(formula.fixed, values, count))
    if fixed.dropped:
        notes.append(
            f"These columns follow from earlier ones and are dropped: {', '.join(fixed.dropped)}."
        )
    if len(fixed.names) >= count:
        raise FitError(
            f"{count} rows cannot estimate {len(fixed.names)} fixed effects and a variance."
        )

    grouping = dict.fromkeys(variable for term in formula.random for variable in term.group)
    groups = {variable: variables.groups(variable, table, rows).used() for variable in grouping}
    random = [b for term in formula.random for b in _random_blocks(term, values, groups, family)]
    _refuse_twins(random)
    table = table.copy(deep=False)  # So that the caller's later changes do not reach the fit.
    design = ModelFrame(
        formula,
        family,
        coding,
        table,
        rows,
        variables,
        values,
        groups,
        y,
        categories,
        fixed,
        random,
        notes,
    )
    if len(set(design.names)) < len(design.names):
        raise FitError("Two coefficients would have the same name. Rename a column or a level.")
    return design


def _outcome(
    variable: Variable, values: Values, family: Family, notes: list[str]
) -> tuple[Floats, list[str]]:
    """The numbers to fit, and an ordinal outcome's categories."""
    y = values.codes.astype(np.float64) if isinstance(values, Factor) else values
    if y.ndim > 1:
        raise FitError(f"{variable.label} has several columns, and an outcome needs one.")
    _refuse_constant(variable, y)
    if family == "ordinal":
        factor = values if isinstance(values, Factor) else as_factor(pd.Series(y))
        _refuse_as_ordinal(variable, factor)
        return factor.codes.astype(np.float64), factor.levels
    if not isinstance(values, Factor):
        if family == "binomial" and not np.isin(y, (0, 1)).all():
            raise FitError(
                f"A logistic model needs {variable.label} to be 0 or 1 in every row. "
                "For ratings, use --family ordinal."
            )
    elif family == "binomial" and len(values.levels) == 2:
        notes.append(f"The model is of the log-odds that {variable.label} is '{values.levels[1]}'.")
    else:
        raise FitError(
            f"{variable.label} holds {len(values.levels)} kinds of text, such as "
            f"'{values.levels[-1]}'. An outcome needs numbers, or two values and --family binomial,"
            " or ordered ones and --family ordinal."
        )
    return y, []


def _refuse_constant(variable: Variable, y: Floats) -> None:
    if y.min() == y.max():
        raise FitError(f"{variable.label} is the same in every row, so there is nothing to model.")


def _refuse_as_ordinal(variable: Variable, factor: Factor) -> None:
    if len(factor.levels) > MAX_CATEGORIES:
        raise FitError(
            f"{variable.label} has {len(factor.levels):,} different values, and an ordinal model "
            f"takes at most {MAX_CATEGORIES}. Fit a linear model."
        )
    if not factor.has_order:
        levels = ", ".join(f'"{level}"' for level in factor.levels)
        raise FitError(
            f"{variable.label} is text, whose order is not known. Write its levels from the lowest "
            f"to the highest, in place of this order: factor(COLUMN, levels = c({levels}))."
        )


def _orthogonalized(x: ModelMatrix) -> FixedPart:
    q, r = qr(x.values, mode="economic", check_finite=False)
    kept: list[int] = []
    basis = np.empty((len(r), 0))
    for index, column in enumerate(r.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)  # Twice, to remove the rounding of the first time.
        if np.linalg.norm(rest) > _RANK_TOLERANCE * np.linalg.norm(column):
            kept.append(index)
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    if not kept:
        raise FitError("Every fixed effect is 0 in every row. Keep at least the intercept, 1.")
    scale = np.sqrt(len(q))
    on_q = basis.T @ r / scale  # [column of Q, column of X]
    return FixedPart(
        names=[x.names[j] for j in kept],
        terms=[x.terms[j] for j in kept],
        q=(scale * basis.T @ q.T).T,
        r_inverse=np.linalg.inv(np.triu(on_q[:, kept])),
        kept=kept,
        dropped={name: on_q[:, j] for j, name in enumerate(x.names) if j not in kept},
    )


def _random_blocks(
    term: RandomTerm, values: dict[Variable, Values], groups: dict[Variable, Factor], family: Family
) -> list[RandomBlock]:
    name = ":".join(variable.label for variable in term.group)
    codes, *others = (groups[variable].codes for variable in term.group)
    for other in others:
        codes = pd.factorize(codes * (other.max() + 1) + other, sort=True)[0]
    rows, levels = len(codes), int(codes.max()) + 1
    z = model_matrix(term.effects, values, rows)
    if levels < 2:
        raise FitError(f"The grouping factor {name} has one level. Take its random effect out.")
    # Only a linear model has a residual variance. The others can have one effect for each row.
    width = 1 if term.is_diagonal else len(z.names)
    if levels * width > (rows - 1 if family == "gaussian" else rows):
        raise FitError(
            f"{name} has {levels * width:,} random effects for {rows:,} rows, so their "
            "variance cannot be told from the noise. Simplify or remove that random effect."
        )
    scales = np.sqrt(np.mean(z.values**2, axis=0))
    if not scales.all():
        raise FitError(f"The random slope {z.names[scales.argmin()]} is 0 in every row. Remove it.")
    return [
        RandomBlock(
            term, name, levels, codes, z.names[own], z.values[:, own] / scales[own], scales[own]
        )
        for own in (slice(start, start + width) for start in range(0, len(z.names), width))
    ]


def _refuse_twins(random: list[RandomBlock]) -> None:
    """The same effect over the same groups, twice, has only the sum of its variances measured."""
    for one, other in combinations(random, 2):
        if (
            one.levels == other.levels
            and (shared := set(one.names) & set(other.names))
            and len(pd.unique(one.codes * one.levels + other.codes)) == one.levels
        ):
            raise FitError(
                f"{one.group} and {other.group} form the same groups, and both have a random "
                f"{min(shared)}. Remove one of the two."
            )
