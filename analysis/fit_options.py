"""The choices of a mixed-model fit, outside `mixed` so that naming them needs no pandas."""

from typing import Literal

Family = Literal["gaussian", "binomial"]
Engine = Literal["native", "lme4"]
