"""Linear and logistic mixed models, from lme4 formulas and with lme4's answers."""

from cotrial.analysis.mixed.fitting import fit
from cotrial.analysis.mixed.results import Estimate, Fit

__all__ = ["Estimate", "Fit", "fit"]
