"""Rewrites lme4_fits.json. It needs Rscript, with lme4, lmerTest and jsonlite.

PYTHONPATH=tests python tests/mixed/record_lme4.py
"""

import json
import subprocess
import tempfile
from pathlib import Path

from helpers.designs import CASES, CODINGS, random_table

SCRIPT = """
suppressMessages(library(lmerTest))
arguments <- commandArgs(TRUE)
read <- function(seed) {
  table <- read.csv(file.path(arguments[1], paste0(seed, ".csv")))
  transform(table, a = factor(a, c("high", "low", "Mid")), flag = as.logical(flag))
}
record <- function(case) {
  linear <- startsWith(case[[2]], "rt")
  formula <- as.formula(case[[2]])
  table <- read(case[[1]])
  model <- if (linear) {
    lmer(formula, table, REML = case[[3]], control = lmerControl(optimizer = "bobyqa"))
  } else {
    glmer(formula, table, binomial, glmerControl(optimizer = "bobyqa", tolPwrss = 1e-12))
  }
  found <- coef(summary(model))
  components <- subset(as.data.frame(VarCorr(model)), is.na(var2))
  fit <- list(
    names = rownames(found), beta = found[, 1], se = found[, 2], sd = sort(components$sdcor),
    loglik = as.numeric(logLik(model)), singular = isSingular(model)
  )
  if (!linear) return(fit)
  difference <- contest1D(model, c(0, 1, -1, rep(0, nrow(found) - 3)))
  c(fit, list(df = found[, "df"], anova = unname(as.matrix(anova(model)[3:6])),
              contrast = unname(unlist(difference[1:3]))))
}
coding <- function(terms) {
  model <- lmer(as.formula(paste("rt ~", terms, "+ (1 | person)")), read(1))
  list(names = names(fixef(model)), beta = unname(fixef(model)))
}
job <- jsonlite::read_json(file.path(arguments[1], "job.json"))
cat(jsonlite::toJSON(auto_unbox = TRUE, digits = I(8), list(
  versions = paste("lme4", packageVersion("lme4"), "and lmerTest", packageVersion("lmerTest")),
  cases = lapply(job$cases, record), codings = lapply(job$codings, coding)
)))
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed in {seed for seed, _, _ in CASES}:
            random_table(seed).to_csv(folder / f"{seed}.csv", index=False)
        (folder / "job.json").write_text(json.dumps({"cases": CASES, "codings": CODINGS}))
        (folder / "record.R").write_text(SCRIPT)
        fits = json.loads(subprocess.check_output(["Rscript", folder / "record.R", folder]))
    text = json.dumps(fits).replace('{"names"', '\n{"names"')
    Path(__file__).with_name("lme4_fits.json").write_text(text + "\n")
