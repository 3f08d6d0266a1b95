"""What a fit expects of the rows that it has seen, and of new ones.

The *link* scale is that of the coefficients: η = X β + Z b. The *response* scale is that of the
table's column: a probability, an expected rating, or milliseconds for an outcome of log(rt).
"""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from cotrial.analysis.mixed.coding import Floats, model_matrix
from cotrial.analysis.mixed.design import ModelFrame, joined_levels
from cotrial.analysis.mixed.expressions import Call, Variable
from cotrial.analysis.mixed.solution import Solution
from cotrial.analysis.mixed.variables import Factor, Rows, Values
from cotrial.errors import FitError, suggestion

Scale = Literal["link", "response"]
Residual = Literal["response", "pearson", "quantile"]

_ESTIMABLE_WITHIN = 1e-6
_SEED = 1996_0236  # Unlike any with which a user may have simulated the outcome.


def fixed_rows(design: ModelFrame, table: pd.DataFrame, rows: Rows) -> Floats:
    """The rows that these would have in Q. They are NaN where a dropped column leaves them open,
    as in a cell without data."""
    terms, fixed = design.formula.fixed, design.fixed
    x = model_matrix(terms, _values(design, terms.variables(), table, rows), int(rows.sum()))
    q = x.values[:, fixed.kept] @ fixed.r_inverse
    for name, on_q in fixed.dropped.items():
        gaps = np.abs(x.values[:, x.names.index(name)] - q @ on_q)
        q[gaps > _ESTIMABLE_WITHIN * (np.linalg.norm(on_q) or 1)] = np.nan
    return q


def fitted_eta(design: ModelFrame, solution: Solution, random: bool = True) -> Floats:
    eta = design.q @ solution.fixed[: design.q.shape[1]]
    if random:
        for block, found in zip(design.random, solution.random, strict=True):
            eta += (block.z * found.modes[block.codes]).sum(axis=1)
    return eta


def new_eta(
    design: ModelFrame, solution: Solution, table: pd.DataFrame, rows: Rows, random: bool, new: bool
) -> Floats:
    """With `new`, a level that the fit has not seen has random effects of 0."""
    eta = fixed_rows(design, table, rows) @ solution.fixed[: design.q.shape[1]]
    if not random:
        return eta
    for block, found in zip(design.random, solution.random, strict=True):
        term = block.term
        factors = [design.variables.groups(each, table, rows) for each in term.group]
        names = joined_levels(factors, np.arange(len(eta)))
        places = {name: place for place, name in enumerate(design.level_names(block))}
        codes = np.array([places.get(name, -1) for name in names], dtype=np.intp)
        if not new and (codes < 0).any():
            stranger = ":".join(names[codes.argmin()])
            raise FitError(
                f"The model has not seen the {block.group} '{stranger}'. To predict "
                "a typical one in its place, allow new levels (--new-levels, or new_levels=True)."
            )
        values = _values(design, term.effects.variables(), table, rows)
        z = model_matrix(term.effects, values, len(eta))
        scaled = z.values[:, [z.names.index(name) for name in block.names]] / block.scales
        eta += np.where(codes < 0, 0, (scaled * found.modes[codes]).sum(axis=1))
    return eta


def _values(
    design: ModelFrame, variables: list[Variable], table: pd.DataFrame, rows: Rows
) -> dict[Variable, Values]:
    """In another table, with the levels and codings of the fitted one."""
    values: dict[Variable, Values] = {}
    for variable in variables:
        known = design.values[variable]
        if isinstance(known, Factor):
            found = design.variables.groups(variable, table, rows)
            codes = found.with_levels(known.levels).codes
            if (codes < 0).any():
                level = found.levels[found.codes[codes.argmin()]]
                advice = suggestion(level, known.levels)
                raise FitError(f"The model has not seen the {variable.label} '{level}'. {advice}")
            values[variable] = replace(known, codes=codes)
        else:
            values[variable] = design.variables.values(variable, table, rows)
            if isinstance(values[variable], Factor):
                raise FitError(f"{variable.label} needs numbers, as it had in the fitted table.")
    return values


def scores(design: ModelFrame) -> Floats:
    """What each category of a logistic or ordinal outcome counts for: itself, if all are numbers,
    and otherwise 1, 2, 3, …"""
    if not design.categories:
        return np.array([0.0, 1.0])
    numbers = np.asarray(pd.to_numeric(design.categories, errors="coerce"), dtype=np.float64)
    return numbers if np.isfinite(numbers).all() else np.arange(1.0, len(numbers) + 1)


def cumulative(design: ModelFrame, solution: Solution, eta: Floats) -> Floats:
    """[row, 0 … J]: P(y ≤ j), from 0 to 1."""
    thresholds = np.array([-np.inf, *design.thresholds(solution.fixed), np.inf])
    return np.asarray(special.expit(thresholds - eta[:, None]))


def has_response_scale(design: ModelFrame) -> bool:
    outcome = design.formula.response
    if design.family != "gaussian":
        return True
    return isinstance(outcome, Call) and design.variables.inverse(outcome, np.ones(1)) is not None


def response(design: ModelFrame, solution: Solution, eta: Floats) -> Floats:
    if design.family == "gaussian":
        outcome = design.formula.response
        if (values := design.variables.inverse(outcome, eta)) is None:
            raise FitError(
                f"{outcome.label} cannot be turned back into one column. Use the link scale."
            )
        return values
    return np.diff(cumulative(design, solution, eta)) @ scores(design)


def residuals(design: ModelFrame, solution: Solution, kind: Residual) -> Floats:
    eta = fitted_eta(design, solution)
    if solution.residual_sd is not None:
        return (design.y - eta) / (1 if kind == "response" else solution.residual_sd)
    below, category = cumulative(design, solution, eta), design.y.astype(np.intp)
    if kind == "quantile":
        # Dunn and Smyth (1996): a point at random within the category's share is uniform.
        low, high = (below[np.arange(len(eta)), category + step] for step in (0, 1))
        share = low + (high - low) * np.random.default_rng(_SEED).uniform(size=len(eta))
        return np.asarray(special.ndtri(share))
    probabilities, values = np.diff(below), scores(design)
    expected = probabilities @ values
    differences: Floats = values[category] - expected
    if kind == "response":
        return differences
    variances = (probabilities * (values - expected[:, None]) ** 2).sum(axis=1)
    return np.asarray(differences / np.sqrt(variances))
