# Fits each job of a folder's jobs.json with lmerTest, glmer or clmm, and writes NAME.json.
suppressMessages({library(lmerTest); library(emmeans)})
emm_options(lmer.df = "satterthwaite", lmerTest.limit = Inf, msg.interaction = FALSE)
setwd(commandArgs(TRUE)[1])

contr.centred <- function(n, ...) contr.treatment(n) - 1 / length(n)
contr.sdif <- MASS::contr.sdif
codings <- c(treatment = "contr.treatment", sum = "contr.sum", centred = "contr.centred",
             successive = "contr.sdif")

fitted_model <- function(job, table) {
  formula <- as.formula(job$formula)
  if (job$family == "gaussian") {
    lmer(formula, table, REML = !job$ml, control = lmerControl(optimizer = "bobyqa"))
  } else if (job$family == "binomial") {
    # The default tolerance of the modes leaves standard errors off by several percent.
    glmer(formula, table, binomial, glmerControl(optimizer = "bobyqa", tolPwrss = 1e-12))
  } else {
    do.call(ordinal::clmm, list(formula, data = table))
  }
}

summarized <- function(job, model, table) {
  ordinal <- job$family == "ordinal"
  covariances <- if (ordinal) lapply(model$ST, tcrossprod) else lme4::VarCorr(model)
  effects <- if (ordinal) ordinal::ranef(model) else lme4::ranef(model, condVar = FALSE)
  found <- suppressWarnings(coef(summary(model)))
  fit <- list(
    loglik = as.numeric(logLik(model)), parameters = attr(logLik(model), "df"),
    names = I(rownames(found)), beta = I(found[, 1]), se = I(found[, 2]),
    sd = I(sort(unname(unlist(lapply(covariances, function(v) sqrt(diag(v))))))),
    effects = lapply(effects, function(e) cbind(level = rownames(e), e))
  )
  if (!ordinal) {
    fit$singular <- lme4::isSingular(model)
    fit$warnings <- I(as.character(unlist(model@optinfo$conv$lme4$messages)))
    fit$fitted <- unname(fitted(model))
    fit$residuals <- unname(residuals(model, type = "pearson"))
  }
  if (job$family == "gaussian") {
    fit$df <- I(found[, "df"])
    fit$anova <- unname(as.matrix(anova(model)[3:6]))
  }
  if (length(job$means)) try(silent = TRUE, {
    means <- suppressMessages(emmeans(model, unlist(job$means), data = table))
    columns <- function(grid) {
      rows <- as.data.frame(summary(grid, infer = c(FALSE, TRUE)))
      list(estimate = I(predict(grid)), se = I(rows$SE), df = I(rows$df), p = I(rows$p.value))
    }
    fit$means <- columns(means)
    fit$pairs <- columns(pairs(means))
  })
  fit
}

for (job in jsonlite::read_json("jobs.json")) {
  options(contrasts = c(codings[[job$coding]], "contr.poly"))
  table <- read.csv(paste0(job$name, ".csv"), stringsAsFactors = TRUE)
  table[unlist(job$factors)] <- lapply(table[unlist(job$factors)], factor)
  seconds <- system.time(fit <- tryCatch(
    summarized(job, suppressMessages(suppressWarnings(fitted_model(job, table))), table),
    error = function(e) list(error = conditionMessage(e))
  ))[["user.self"]]
  fit$seconds <- seconds
  jsonlite::write_json(fit, paste0(job$name, ".json"), auto_unbox = TRUE, digits = I(10))
}
