# Refits the report's main models with lme4 and lmerTest, from the exported trials.
#
#   cotrial export STUDY --out dataset
#   Rscript STUDY/report/refit.R dataset refitted.csv
#
@ABOUT@

suppressMessages(library(lmerTest))

rules <- @RULES@

arguments <- commandArgs(trailingOnly = TRUE)
if (length(arguments) != 2) stop("Give the export's folder, and a file for the result.")
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
report <- dirname(gsub("~+~", " ", script, fixed = TRUE))

read <- function(...) {
  if (!file.exists(file.path(...))) return(NULL)
  table <- read.csv(file.path(...), colClasses = "character", na.strings = "", encoding = "UTF-8")
  text <- c("agent", "item", "text", "answer", "response", "schedule", "run", "runs", "history")
  numbers <- setdiff(names(table), text)
  table[numbers] <- type.convert(table[numbers], as.is = TRUE, na.strings = "")
  table
}
kinds <- c(human = "people", simulated = "simulated", model = "models")
sources <- lapply(kinds, function(k) read(arguments[1], "data", sprintf("source-%s_data.csv", k)))
holds <- function(condition) !is.na(condition) & condition
tight <- list(optimizer = "bobyqa", optCtrl = list(maxfun = 1e5))
linear <- function(formula, d) {
  suppressMessages(lmer(as.formula(formula), d, control = do.call(lmerControl, tight)))
}

@CODE@
write.csv(do.call(rbind, results), arguments[2], row.names = FALSE, na = "", fileEncoding = "UTF-8")
