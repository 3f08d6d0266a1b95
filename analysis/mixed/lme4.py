"""The same fits by lme4 and lmerTest in R, through pymer4."""

import logging
from typing import Any

import numpy as np

from cotrial.analysis.mixed.design import ModelFrame
from cotrial.analysis.mixed.logits import Logits, plain_fit
from cotrial.analysis.mixed.solution import Failure, Satterthwaite, Solution, TermSolution
from cotrial.errors import CotrialError, FitError

# The design is scaled already. Without `calc.derivs`, recent releases of lme4 neither check the
# convergence of a large model nor take its standard errors from the Hessian.
_CONTROL = 'optimizer = "bobyqa", check.scaleX = "ignore", calc.derivs = TRUE'
_TERM_PARTS = ("random", "modes", "mode_sds")
_SUMMARY = """
function(model) {
  info <- model@optinfo
  covariance <- as.matrix(vcov(model))
  # Recent releases also skip the Hessian of a singular fit, which moves its standard errors.
  if (lme4::isGLMM(model) && is.null(info$derivs)) {
    theta <- lme4::getME(model, "theta")
    hessian <- optimHess(c(theta, lme4::fixef(model)), lme4::getME(model, "devfun"))
    fixed <- -seq_along(theta)
    covariance <- tryCatch(chol2inv(chol(hessian / 2))[fixed, fixed, drop = FALSE],
                           error = function(e) covariance)
  }
  # The gradient check often warns of a sound fit. Its warning stands only if a Newton step would
  # still move the estimates by more than 0.05 standard errors.
  near <- function(d) {
    root <- chol(d$Hessian / 2)
    sqrt(sum(backsolve(root, d$gradient / 2, transpose = TRUE)^2)) < 0.05
  }
  sound <- !any(info$conv$lme4$code < 0) || tryCatch(near(info$derivs), error = function(e) FALSE)
  effects <- lme4::ranef(model, condVar = TRUE)
  list(
    beta = lme4::fixef(model), covariance = covariance, sigma = sigma(model),
    random = lme4::VarCorr(model), loglik = as.numeric(logLik(model)),
    modes = lapply(effects, as.matrix),
    mode_sds = lapply(effects, function(each) {
      variances <- attr(each, "postVar")
      t(sqrt(matrix(apply(variances, 3, function(v) diag(as.matrix(v))), ncol(each))))
    }),
    converged = info$conv$opt == 0 && sound, notes = as.character(unlist(info$conv$lme4$messages))
  )
}
"""


def fit_in_r(design: ModelFrame, reml: bool) -> Solution | Failure:
    if design.family == "ordinal":
        raise CotrialError("lme4 has no ordinal models. Leave out --engine lme4.")
    if design.family == "binomial":
        plain_fit(design, Logits(design))  # For its refusal of separated data.
    # R's messages come back as the fit's notes, and need not be logged as well.
    logging.getLogger("rpy2.rinterface_lib.callbacks").setLevel(logging.ERROR)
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
            control = r(f"lme4::glmerControl({_CONTROL}, tolPwrss = 1e-12)")
            model = glmer(formula, data=data, family="binomial", control=control)
        else:
            control = r(f"lme4::lmerControl({_CONTROL})")
            model = lmer(formula, data=data, REML=reml, control=control)
        found: dict[str, Any] = dict(r(_SUMMARY)(model).items())
    except RRuntimeError as error:
        raise FitError(f"lme4 stopped: {' '.join(str(error).split())}") from None

    notes = tuple(f"lme4: {' '.join(note.split())}" for note in found["notes"])
    if not found["converged"][0]:
        return Failure(notes)
    linear = design.family == "gaussian"
    satterthwaite = None
    if linear:
        jacobians = np.array([np.asarray(matrix) for matrix in model.slots["Jac_list"]])
        satterthwaite = Satterthwaite(jacobians, np.array(model.slots["vcov_varpar"]))
    random = [
        TermSolution(*(np.array(found[part].rx2(f"g{k}")) for part in _TERM_PARTS))
        for k in range(len(design.random))
    ]
    return Solution(
        fixed=np.array(found["beta"]),
        covariance=np.array(found["covariance"]),
        random=random,
        residual_sd=found["sigma"][0] if linear else None,
        loglik=found["loglik"][0],
        satterthwaite=satterthwaite,
        notes=notes,
    )
