"""The same fits by lme4 and lmerTest in R, through pymer4."""

from typing import Any

import numpy as np

from cotrial.analysis.mixed.design import Design
from cotrial.analysis.mixed.results import Satterthwaite, Solution
from cotrial.errors import CotrialError, FitError

# lme4's gradient check often warns of a sound fit. Its warning stands only if a Newton step
# would still move the estimates by more than 0.05 standard errors.
_SUMMARY = """
function(model) {
  info <- model@optinfo
  near <- function(d) {
    root <- chol(d$Hessian / 2)
    sqrt(sum(backsolve(root, d$gradient / 2, transpose = TRUE)^2)) < 0.05
  }
  sound <- !any(info$conv$lme4$code < 0) || tryCatch(near(info$derivs), error = function(e) FALSE)
  list(
    beta = lme4::fixef(model), covariance = as.matrix(vcov(model)), sigma = sigma(model),
    random = lme4::VarCorr(model), loglik = as.numeric(logLik(model)),
    converged = info$conv$opt == 0 && sound, notes = as.character(unlist(info$conv$lme4$messages))
  )
}
"""


def fit_in_r(design: Design, reml: bool) -> Solution:
    try:
        import polars
        from pymer4.tidystats.lmerTest import glmer, lmer
        from rpy2.rinterface_lib.embedded import RRuntimeError
        from rpy2.robjects import r
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise CotrialError(
            f"--engine lme4 needs R 4.5 with lme4, lmerTest and pymer4's other R packages, and the "
            f"'lme4' extra ({str(error).strip()}). docs/mixed-models.md has the two commands."
        ) from None

    formula, table = design.flat()
    data = polars.DataFrame({name: table[name].to_numpy(np.float64) for name in table})
    try:
        if design.family == "binomial":
            # The default tolerance of the modes leaves standard errors off by several percent.
            control = r('lme4::glmerControl(optimizer = "bobyqa", tolPwrss = 1e-12)')
            model = glmer(formula, data=data, family="binomial", control=control)
        else:
            control = r('lme4::lmerControl(optimizer = "bobyqa")')
            model = lmer(formula, data=data, REML=reml, control=control)
        found: dict[str, Any] = dict(r(_SUMMARY)(model).items())
    except RRuntimeError as error:
        raise FitError(f"lme4 stopped: {' '.join(str(error).split())}") from None

    linear = design.family == "gaussian"
    satterthwaite = None
    if linear:
        jacobians = np.array([np.asarray(matrix) for matrix in model.slots["Jac_list"]])
        satterthwaite = Satterthwaite(jacobians, np.array(model.slots["vcov_varpar"]))
    return Solution(
        beta=np.array(found["beta"]),
        covariance=np.array(found["covariance"]),
        random=[np.array(found["random"].rx2(f"g{k}")) for k in range(len(design.random))],
        residual_sd=found["sigma"][0] if linear else None,
        loglik=found["loglik"][0],
        converged=bool(found["converged"][0]),
        satterthwaite=satterthwaite,
        notes=tuple(f"lme4: {' '.join(note.split())}" for note in found["notes"]),
    )
