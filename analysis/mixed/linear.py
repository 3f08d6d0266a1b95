"""Linear mixed models, by mixedlm. It is pinned, and this is the only module that knows it."""

from dataclasses import replace
from typing import Any

import numpy as np
from mixedlm.inference.ddf import _vcov_derivatives
from mixedlm.models.control import LmerControl
from mixedlm.models.lmer import LmerMod
from scipy.linalg import block_diag

from cotrial.analysis.mixed.design import Design
from cotrial.analysis.mixed.results import Satterthwaite, Solution
from cotrial.errors import FitError

# The design has been checked already, and a fit reports its own state.
_CONTROL = LmerControl(
    check_conv=False,
    check_singular=False,
    check_nlev_gtreq_5="ignore",
    check_rankX="ignore",
    check_scaleX="ignore",
    ftol=1e-14,
    gtol=1e-6,
)


def fit_linear(design: Design, reml: bool) -> Solution:
    rows, columns = design.q.shape
    # mixedlm works on cross-products, which lose digits if the outcome has a large mean.
    least_squares = design.q.T @ design.y / rows
    residuals = design.y - design.q @ least_squares
    if np.abs(residuals).max() <= 1e-12 * np.abs(design.y).max():
        raise FitError(
            "The fixed effects give the outcome exactly, so no variance is left to model."
        )
    formula, table = replace(design, y=residuals).flat()
    result: Any = LmerMod(formula, table, REML=reml, control=_CONTROL).fit()

    covariance = result.vcov()
    # mixedlm's derivatives are in θ, with σ profiled out. The last parameter adds log σ².
    jacobians, theta_covariance = _vcov_derivatives(result)
    satterthwaite = Satterthwaite(
        np.array([*jacobians, covariance]),
        block_diag(theta_covariance, 2 / (rows - columns if reml else rows)),
    )
    return Solution(
        beta=least_squares + result.beta,
        covariance=covariance,
        random=[block.cov for block in result.VarCorr().groups.values()],
        residual_sd=float(result.sigma),
        loglik=-float(result.deviance) / 2,
        converged=bool(result.converged),
        satterthwaite=satterthwaite,
    )
