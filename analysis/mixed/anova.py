"""Type III tests of a model's fixed terms, as lmerTest makes them.

Each term is tested under sum-to-zero coding, whatever the model's own: averaged over the factors
that it interacts with, and where the covariates that it interacts with are 0.
"""

from math import inf

import numpy as np
import pandas as pd
from scipy import special

from cotrial.analysis.mixed.coding import INTERCEPT, Floats, coded_as, model_matrix
from cotrial.analysis.mixed.design import ModelFrame
from cotrial.analysis.mixed.solution import Solution
from cotrial.errors import FitError


def type_three_tests(design: ModelFrame, solution: Solution) -> pd.DataFrame:
    fixed, terms, rows = design.fixed, design.formula.fixed, len(design.y)
    if fixed.dropped:
        first = next(iter(fixed.dropped))
        raise FitError(f"Type III tests need all columns, and {first} was dropped.")
    present = {frozenset(), *map(frozenset, terms.terms)}
    margins = {term - {variable} for term in present for variable in term}
    if not (terms.intercept and margins <= present):
        raise FitError(
            "Type III tests need the intercept and every part of an interaction, as in a * b. "
            "For another model, test a contrast."
        )

    def on_q(coding: str) -> Floats:
        """Takes the coefficients of that coding to those of Q, which spans the same space."""
        return design.q.T @ model_matrix(terms, coded_as(design.values, coding), rows).values / rows

    to_summed, from_treatment = np.linalg.inv(on_q("sum")), on_q("treatment")
    tests = []
    for term in dict.fromkeys(each for each in fixed.terms if each != INTERCEPT):
        own = np.array(fixed.terms) == term
        # The denominator's df depends on the basis. lmerTest's has the identity in the term's own
        # treatment-coded columns or, for a model's only term, is that of a type I test.
        if len(terms.terms) == 1:
            hypothesis = np.diag(fixed.r_inverse.diagonal())[own]
        else:
            hypothesis = np.linalg.solve(to_summed[own] @ from_treatment[:, own], to_summed[own])
        tests.append((term, *_f_test(solution, hypothesis)))
    return pd.DataFrame(tests, columns=["term", "f", "df1", "df2", "p"])


def _f_test(solution: Solution, hypothesis: Floats) -> tuple[float, int, float, float]:
    """F is the mean t² of uncorrelated contrasts, and its df matches their mean (Fai and
    Cornelius, 1996)."""
    width = hypothesis.shape[1]
    _, rotation = np.linalg.eigh(hypothesis @ solution.covariance[:width, :width] @ hypothesis.T)
    parts = [solution.estimate(weights) for weights in rotation.T @ hypothesis]
    count, dfs = len(parts), np.array([part.df for part in parts])
    f = sum((part.value / part.se) ** 2 for part in parts) / count
    if dfs[0] == inf:
        return f, count, inf, float(special.chdtrc(count, f * count))
    if np.ptp(dfs) < 1e-8:
        df = dfs[0]
    elif dfs.min() <= 2:
        df = 2
    else:
        expected = (dfs / (dfs - 2)).sum()
        df = 2 * expected / (expected - count)
    return f, count, float(df), float(special.fdtrc(count, df, f))
