"""The one entry point, which hands a checked design to an engine."""

import pandas as pd

from cotrial.analysis.inference.fit_options import Coding, Engine, Family
from cotrial.analysis.mixed.design import build_design
from cotrial.analysis.mixed.formula import parse
from cotrial.analysis.mixed.lme4 import fit_in_r
from cotrial.analysis.mixed.results import Fit
from cotrial.analysis.mixed.solver import solve
from cotrial.progress import Progress, silent


def fit(
    formula: str,
    table: pd.DataFrame,
    family: Family = "gaussian",
    reml: bool = True,
    engine: Engine = "native",
    coding: Coding = "treatment",
    progress: Progress = silent,
) -> Fit:
    """Fit a linear model by REML or ML, or a logistic or ordinal one by Laplace's approximation."""
    design = build_design(parse(formula), table, family, coding)
    solution = fit_in_r(design, reml) if engine == "lme4" else solve(design, reml, progress)
    linear_method = "REML" if reml else "ML"
    return Fit(
        formula.strip(),
        linear_method if family == "gaussian" else "Laplace",
        engine,
        design,
        solution,
    )
