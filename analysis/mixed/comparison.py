"""Likelihood-ratio tests between models of the same rows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cotrial.analysis.mixed.bootstrap import likelihood_ratios
from cotrial.analysis.mixed.design import ModelFrame, build_design
from cotrial.analysis.mixed.identification import is_nested
from cotrial.analysis.mixed.solution import Failure, Solution
from cotrial.analysis.mixed.solver import solve
from cotrial.analysis.mixed.variables import Rows
from cotrial.errors import FitError
from cotrial.progress import Progress

_TIE = 1e-6  # Of χ². On the boundary, many samples have a χ² of 0.


class Candidate(NamedTuple):
    formula: str
    design: ModelFrame
    solution: Solution
    is_reml: bool


def compared(
    models: Sequence[Candidate], samples: int, seed: int, progress: Progress
) -> pd.DataFrame:
    first = models[0].design
    for model in models[1:]:
        if model.design.family != first.family:
            raise FitError("Models of different families cannot be compared. Give them the same.")
        if not model.design.table.index.equals(first.table.index):
            raise FitError("The models were fitted to different tables. Fit them to the same one.")
    shared = np.logical_and.reduce([model.design.rows for model in models])
    models = [_by_ml(model, shared, progress) for model in models]
    for model in models[1:]:
        if not np.allclose(model.design.y, models[0].design.y, rtol=1e-9, atol=0):
            raise FitError(
                "The models have different outcomes, so their likelihoods cannot be compared. "
                "Give them the same rows, and the same left side."
            )

    models = sorted(models, key=_parameter_count)
    rows = [_row(model) for model in models]
    for row, (smaller, larger) in zip(rows[1:], pairwise(models), strict=True):
        df = _parameter_count(larger) - _parameter_count(smaller)
        if df and is_nested(smaller.design, larger.design):
            chi2 = max(0.0, 2 * (larger.solution.loglik - smaller.solution.loglik))
            row |= {"chi2": chi2, "df": df, "p": float(special.chdtrc(df, chi2))}
            if samples:
                ratios = likelihood_ratios(
                    smaller.design, smaller.solution, larger.design, samples, seed, progress
                )
                as_large = sum(ratio > chi2 - _TIE for ratio in ratios)
                row |= {"p_bootstrap": (1 + as_large) / (1 + len(ratios)), "samples": len(ratios)}
    return pd.DataFrame(rows)


def _by_ml(model: Candidate, rows: Rows, progress: Progress) -> Candidate:
    """The REML criteria of models with different fixed effects cannot be compared."""
    design = model.design
    if (design.rows != rows).any():
        design = build_design(design.formula, design.table, design.family, design.coding, rows)
    elif not model.is_reml:
        return model
    solution = solve(design, reml=False, progress=progress)
    if isinstance(solution, Failure):
        raise FitError(f"{model.formula} was fitted again for the comparison. {solution.message}")
    return Candidate(model.formula, design, solution, is_reml=False)


def _parameter_count(model: Candidate) -> int:
    return len(model.design.names) + model.design.variance_count


def _row(model: Candidate) -> dict[str, object]:
    count, rows, loglik = _parameter_count(model), len(model.design.y), model.solution.loglik
    return {
        "formula": model.formula,
        "rows": rows,
        "parameters": count,
        "loglik": loglik,
        "aic": 2 * count - 2 * loglik,
        "bic": np.log(rows) * count - 2 * loglik,
    } | dict.fromkeys(("chi2", "df", "p"), np.nan)
