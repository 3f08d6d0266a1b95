"""A formula and a table as the arrays that every engine takes, checked as lme4 checks them.

Engines get a well-conditioned problem, whatever the units of the data: the fixed columns are
orthogonal, X = Q R, and every column of Q and of Z has a mean square of 1.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.linalg import qr, solve_triangular

from cotrial.analysis.fit_options import Family
from cotrial.analysis.mixed.coding import (
    Factor,
    Floats,
    Integers,
    ModelMatrix,
    Values,
    as_factor,
    evaluate,
    model_matrix,
)
from cotrial.analysis.mixed.formula import Formula, RandomTerm, Variable
from cotrial.errors import FitError, suggestion

_RANK_TOLERANCE = 1e-7  # lme4's.


@dataclass(frozen=True)
class RandomBlock:
    """Effects that vary together over the levels of one grouping factor."""

    group: str
    levels: int
    codes: Integers  # [row]
    names: list[str]
    z: Floats  # [row, effect]: the model matrix, divided by `scales`.
    scales: Floats


@dataclass(frozen=True)
class Design:
    family: Family
    y: Floats
    q: Floats  # [row, coefficient]
    r_inverse: Floats  # Takes Q's coefficients to X's.
    names: list[str]
    terms: list[str]
    dropped: list[str]
    random: list[RandomBlock]
    values: dict[Variable, Values]
    notes: list[str]

    @property
    def reported(self) -> Floats:
        return self.r_inverse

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


def build_design(formula: Formula, table: pd.DataFrame, family: Family) -> Design:
    for column in formula.columns():
        if (count := list(table.columns).count(column)) != 1:
            advice = "Remove one." if count else suggestion(column, map(str, table.columns))
            raise FitError(f"The table has {count or 'no'} columns named '{column}'. {advice}")
    rows = ~np.any([table[column].array.isna() for column in formula.columns()], axis=0)
    count, notes = int(rows.sum()), []
    if count < 2:
        raise FitError(f"{count} rows have a value in all of {', '.join(formula.columns())}.")
    if count < len(table):
        notes.append(
            f"{len(table) - count:,} of {len(table):,} rows lack a value and are left out."
        )

    values = {v: evaluate(v, table[v.column], rows) for v in formula.measured()}
    y = _outcome(formula.response, values[formula.response], family, notes)
    x = model_matrix(formula.fixed, values, count)
    kept, q, r = _orthogonalized(x)
    dropped = [name for index, name in enumerate(x.names) if index not in kept]
    if dropped:
        notes.append(
            f"These columns follow from earlier ones and are dropped: {', '.join(dropped)}."
        )
    if len(kept) >= count:
        raise FitError(f"{count} rows cannot estimate {len(kept)} fixed effects and a variance.")

    factors = {
        column: as_factor(table[column][rows])
        for column in {variable.column for term in formula.random for variable in term.group}
    }
    random = [_random_block(term, values, factors, family) for term in formula.random]
    _refuse_twins(random)
    names, terms = [x.names[j] for j in kept], [x.terms[j] for j in kept]
    if len(set(names)) < len(names):
        raise FitError("Two coefficients would have the same name. Rename a column or a level.")
    r_inverse = solve_triangular(r, np.eye(len(kept)))
    return Design(family, y, q, r_inverse, names, terms, dropped, random, values, notes)


def _outcome(variable: Variable, values: Values, family: Family, notes: list[str]) -> Floats:
    y = values.codes.astype(np.float64) if isinstance(values, Factor) else values
    if y.min() == y.max():
        raise FitError(f"{variable.label} is the same in every row, so there is nothing to model.")
    if not isinstance(values, Factor):
        if family == "binomial" and not np.isin(y, (0, 1)).all():
            raise FitError(f"A logistic model needs {variable.label} to be 0 or 1 in every row.")
    elif family == "binomial" and len(values.levels) == 2:
        notes.append(f"The model is of the log-odds that {variable.label} is '{values.levels[1]}'.")
    else:
        raise FitError(
            f"{variable.label} holds {len(values.levels)} kinds of text, such as "
            f"'{values.levels[-1]}'. An outcome needs numbers, or two values and --family binomial."
        )
    return y


def _orthogonalized(x: ModelMatrix) -> tuple[list[int], Floats, Floats]:
    """Which columns do not follow from earlier ones, and the Q and R of those."""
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
    return kept, (scale * basis.T @ q.T).T, basis.T @ r[:, kept] / scale


def _random_block(
    term: RandomTerm, values: dict[Variable, Values], factors: dict[str, Factor], family: Family
) -> RandomBlock:
    name = ":".join(variable.label for variable in term.group)
    codes, *others = (factors[variable.column].codes for variable in term.group)
    for other in others:
        codes = pd.factorize(codes * (other.max() + 1) + other)[0]
    rows, levels = len(codes), int(codes.max()) + 1
    z = model_matrix(term.effects, values, rows)
    if levels < 2:
        raise FitError(f"The grouping factor {name} has one level. Take its random effect out.")
    # A logistic model has no residual variance, so it can have one effect for each row.
    if levels * len(z.names) > (rows if family == "binomial" else rows - 1):
        raise FitError(
            f"{name} has {levels * len(z.names):,} random effects for {rows:,} rows, so their "
            "variance cannot be told from the noise. Simplify or remove that random effect."
        )
    scales = np.sqrt(np.mean(z.values**2, axis=0))
    if not scales.all():
        raise FitError(f"The random slope {z.names[scales.argmin()]} is 0 in every row. Remove it.")
    return RandomBlock(name, levels, codes, z.names, z.values / scales, scales)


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
