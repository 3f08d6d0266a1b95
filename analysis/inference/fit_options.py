"""The choices of a mixed-model fit, outside `mixed` so that naming them needs no pandas."""

from typing import Literal

Family = Literal["gaussian", "binomial", "ordinal"]
Engine = Literal["native", "lme4"]
Coding = Literal["treatment", "sum", "centred", "successive"]
Adjustment = Literal["tukey", "holm", "bonferroni", "none"]  # For the p values of many pairs.
