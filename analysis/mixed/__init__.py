"""Linear, logistic and ordinal mixed models, from lme4's formulas and with R's answers."""

from cotrial.analysis.mixed.estimate import Estimate
from cotrial.analysis.mixed.fitting import fit
from cotrial.analysis.mixed.results import Fit

__all__ = ["Estimate", "Fit", "fit"]
