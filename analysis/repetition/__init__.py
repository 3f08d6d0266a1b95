"""The analysis of repetition priming: all that depends on lags and exposures."""
