"""The one entry point, which hands a checked design to an engine."""

import pandas as pd

from cotrial.analysis.fit_options import Engine, Family
from cotrial.analysis.mixed.design import build_design
from cotrial.analysis.mixed.formula import parse
from cotrial.analysis.mixed.logits import Logits, plain_fit
from cotrial.analysis.mixed.results import Fit
from cotrial.analysis.mixed.solver import solve


def fit(
    formula: str,
    table: pd.DataFrame,
    family: Family = "gaussian",
    reml: bool = True,
    engine: Engine = "native",
) -> Fit:
    """Fit a linear (by REML or ML) or a logistic (by Laplace's approximation) mixed model."""
    parsed = parse(formula)
    design = build_design(parsed, table, family)
    if engine == "lme4":
        from cotrial.analysis.mixed.lme4 import fit_in_r

        if family == "binomial":
            plain_fit(design, Logits(design))  # For its refusal of separated data.
        solution = fit_in_r(design, reml)
    else:
        solution = solve(design, reml)
    method = "Laplace" if family == "binomial" else "REML" if reml else "ML"
    return Fit(formula, method, engine, parsed.fixed, design, solution)
