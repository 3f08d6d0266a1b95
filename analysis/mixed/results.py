"""A fitted model, the same for every engine, and the tests that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf, sqrt

import numpy as np
import pandas as pd
from scipy import special

from cotrial.analysis.mixed.coding import INTERCEPT, Floats, model_matrix
from cotrial.analysis.mixed.design import Design
from cotrial.analysis.mixed.formula import Terms
from cotrial.analysis.mixed.solution import Failure, Solution
from cotrial.errors import FitError, suggestion

SINGULAR_TOLERANCE = 1e-4  # lme4's, on a standard deviation relative to the residual one.


@dataclass(frozen=True)
class Estimate:
    """With infinite degrees of freedom, as in a logistic model, the test is Wald's z."""

    value: float
    se: float
    df: float

    @property
    def p(self) -> float:
        return float(2 * special.stdtr(self.df, -abs(self.value) / self.se)) if self.se else np.nan

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        half = self.se * float(special.stdtrit(self.df, (1 + level) / 2))
        return self.value - half, self.value + half

    def columns(self, level: float = 0.95, prefix: str = "") -> dict[str, float]:
        """As a row of a table."""
        low, high = self.interval(level)
        test = {"estimate": self.value, "se": self.se, "df": self.df, "p": self.p}
        return {prefix + name: cell for name, cell in (test | {"low": low, "high": high}).items()}


@dataclass(frozen=True)
class Fit:
    """A fit that did not converge says so, and refuses to give estimates or tests."""

    formula: str
    method: str  # REML, ML or Laplace.
    engine: str
    _fixed: Terms = field(repr=False)
    _design: Design = field(repr=False)
    _solution: Solution | Failure = field(repr=False)
    dropped_terms: tuple[str, ...] = ()  # Random terms that a report had to leave out.

    @property
    def converged(self) -> bool:
        return isinstance(self._solution, Solution)

    @property
    def singular(self) -> bool:
        """Some variance is 0, or some correlation ±1: the fit is valid, but on the boundary."""
        if isinstance(self._solution, Failure):
            return False
        smallest = min(np.linalg.eigvalsh(term.covariance)[0] for term in self._solution.random)
        return bool(smallest < (SINGULAR_TOLERANCE * (self._solution.residual_sd or 1)) ** 2)

    @property
    def state(self) -> str:
        if not self.converged:
            return "did not converge"
        return "converged, singular" if self.singular else "converged"

    @property
    def observations(self) -> int:
        return len(self._design.y)

    @property
    def notes(self) -> list[str]:
        return [*self._design.notes, *self._solution.notes]

    @property
    def loglik(self) -> float:
        """The REML criterion depends on the scale of X, by log |det R|."""
        shift = np.linalg.slogdet(self._design.r_inverse)[1] if self.method == "REML" else 0
        return float(self._result().loglik + shift)

    @property
    def covariance(self) -> pd.DataFrame:
        back, names = self._design.r_inverse, self._design.names
        return pd.DataFrame(back @ self._result().covariance @ back.T, names, names)

    def contrast(self, weights: Mapping[str, float]) -> Estimate:
        """Σ weight × coefficient, for coefficients named as in `coefficients()`."""
        design = self._design
        for name in weights.keys() - set(design.names):
            if name in design.dropped:
                raise FitError(f"{name} cannot be estimated: it follows from other columns.")
            raise FitError(f"There is no coefficient '{name}'. {suggestion(name, design.names)}")
        if not any(weights.values()) or not np.isfinite(list(weights.values())).all():
            raise FitError("A contrast needs finite weights, and one that is not 0.")
        return self._estimate(
            np.array([weights.get(n, 0) for n in design.names]) @ design.r_inverse
        )

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """term, estimate, se, df, p, and the interval from low to high."""
        estimates = zip(
            self._design.names, map(self._estimate, self._design.r_inverse), strict=True
        )
        return pd.DataFrame([{"term": name, **each.columns(level)} for name, each in estimates])

    def variance_components(self) -> pd.DataFrame:
        """group, levels, term, sd, and the correlations with the earlier terms of its block."""
        solution = self._result()
        rows: list[tuple[str, int, str, float, tuple[float, ...]]] = []
        for block, found in zip(self._design.random, solution.random, strict=True):
            covariance = found.covariance
            sd = np.sqrt(covariance.diagonal())
            with np.errstate(invalid="ignore", divide="ignore"):
                correlations = (covariance / np.outer(sd, sd)).tolist()
            rows += [
                (
                    block.group,
                    block.levels,
                    name,
                    sd[j] / block.scales[j],
                    tuple(correlations[j][:j]),
                )
                for j, name in enumerate(block.names)
            ]
        if solution.residual_sd is not None:
            rows.append(("Residual", self.observations, "", solution.residual_sd, ()))
        return pd.DataFrame(rows, columns=["group", "levels", "term", "sd", "correlations"])

    def anova(self) -> pd.DataFrame:
        """Type III tests: term, f, df1, df2, p. In a logistic model, df1 × f is Wald's χ².

        Each term is tested under sum-to-zero coding: averaged over the factors that it interacts
        with, and where the covariates that it interacts with are 0.
        """
        design = self._design
        if design.dropped:
            raise FitError(f"Type III tests need all columns, and {design.dropped[0]} was dropped.")
        present = {frozenset(), *map(frozenset, self._fixed.terms)}
        margins = {term - {variable} for term in present for variable in term}
        if not (self._fixed.intercept and margins <= present):
            raise FitError(
                "Type III tests need the intercept and every part of an interaction, as in a * b. "
                "For another model, test a contrast."
            )
        summed = model_matrix(self._fixed, design.values, self.observations, sum_to_zero=True)
        # Takes the coefficients of Q to those of the sum-coded columns, which span the same space.
        to_summed = np.linalg.inv(design.q.T @ summed.values / self.observations)
        rows = []
        for term in dict.fromkeys(t for t in design.terms if t != INTERCEPT):
            own = np.array(design.terms) == term
            # The denominator's df depends on the basis. lmerTest's has the identity in `own`.
            on_x = to_summed[own] @ np.linalg.inv(design.r_inverse)
            rows.append((term, *self._f_test(np.linalg.solve(on_x[:, own], to_summed[own]))))
        return pd.DataFrame(rows, columns=["term", "f", "df1", "df2", "p"])

    def _f_test(self, hypothesis: Floats) -> tuple[float, int, float, float]:
        """F is the mean t² of uncorrelated contrasts, and its df matches their mean (Fai and
        Cornelius, 1996)."""
        _, rotation = np.linalg.eigh(hypothesis @ self._result().covariance @ hypothesis.T)
        parts = [self._estimate(weights) for weights in rotation.T @ hypothesis]
        count, dfs = len(parts), np.array([part.df for part in parts])
        f = sum((part.value / part.se) ** 2 for part in parts) / count
        if dfs[0] == inf:
            return f, count, inf, float(special.chdtrc(count, f * count))
        if np.ptp(dfs) < 1e-8:
            df = dfs[0]
        elif dfs.min() <= 2:
            df = 2
        else:
            expected = (dfs / (dfs - 2)).sum()
            df = 2 * expected / (expected - count)
        return f, count, float(df), float(special.fdtrc(count, df, f))

    def _estimate(self, weights: Floats) -> Estimate:
        solution = self._result()
        variance = float(weights @ solution.covariance @ weights)
        df = solution.satterthwaite.df(weights, variance) if solution.satterthwaite else inf
        return Estimate(float(weights @ solution.fixed), sqrt(variance), df)

    def _result(self) -> Solution:
        if isinstance(self._solution, Failure):
            raise FitError(
                "The model did not converge, so it has no results. Simplify its random effects. "
                + " ".join(self._solution.notes)
            )
        return self._solution
