"""R's answers for a list of cases, and how far cotrial's are from them."""

import hashlib
import io
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cotrial import workflows

SCRIPT = Path(__file__).with_name("reference.R")


def ordinal_data(name):
    """A data set of R's `ordinal` package."""
    code = f"write.csv(ordinal::{name}, row.names = FALSE)"
    return pd.read_csv(io.BytesIO(subprocess.check_output(["Rscript", "-e", code])))


def fits_in_r(cases, folder):
    """By one R process. An answer that the folder already holds for the same job is used again."""
    names, jobs = [], []
    for case in cases:
        groups = re.findall(r"\w+", " ".join(re.findall(r"\|([^)]*)\)", case.formula)))
        outcome = [case.formula.split()[0]] if case.family == "ordinal" else []
        job = {key: getattr(case, key) for key in ("formula", "family", "coding", "ml", "means")}
        job["factors"] = sorted({*groups, *outcome})
        text = case.table.to_csv(index=False)
        digest = hashlib.sha256((json.dumps(job) + text).encode()).hexdigest()
        names.append(name := f"{case.name}-{digest[:8]}")
        if not (folder / f"{name}.json").exists():
            (folder / f"{name}.csv").write_text(text)
            jobs.append(job | {"name": name})
    if jobs:
        (folder / "jobs.json").write_text(json.dumps(jobs))
        subprocess.run(["Rscript", SCRIPT, folder], check=True)
    return [json.loads((folder / f"{name}.json").read_text()) for name in names]


@dataclass(frozen=True)
class Agreement:
    name: str
    lead: float  # cotrial's log-likelihood less R's.
    is_regular: bool  # Both reach one optimum, off the boundary, and R does not warn of it.
    gaps: dict[str, float]  # The largest of each kind, in standard errors or as a share.

    @property
    def problems(self):
        found = ["a lower likelihood"] if self.lead < -0.01 else []
        if self.is_regular:
            found += [f"{kind} by {gap:.1%}" for kind, gap in self.gaps.items() if not gap <= 0.01]
        return found


def agreement(case, theirs):
    model = workflows.fit(case.table, case.formula, case.family, coding=case.coding, ml=case.ml)
    ours = model.coefficients()
    assert list(ours["term"]) == theirs["names"]
    gaps = _gaps("", ours, theirs | {"estimate": theirs["beta"]})
    if "means" in theirs:  # emmeans needs a covariance matrix, which a singular clmm may lack.
        factors = " * ".join(case.means)
        gaps |= _gaps("means' ", model.means(factors), theirs["means"])
        gaps |= _gaps("pairs' ", pairs := model.pairs(factors), theirs["pairs"])
        gaps["pairs' p"] = np.abs(pairs["p"] - _numbers(theirs["pairs"]["p"])).max()
    if "anova" in theirs:
        _, df2, f, _ = np.array(theirs["anova"]).T
        tests = model.anova()
        gaps["type III df"] = np.abs(tests["df2"] / df2 - 1).max()
        gaps["type III √F"] = np.abs(np.sqrt(tests["f"]) - np.sqrt(f)).max()
    if "fitted" in theirs:
        fitted = model.predict(scale="link" if case.family == "gaussian" else "response")
        sigma = model.variance_components()["sd"].iloc[-1] if case.family == "gaussian" else 1
        gaps["fitted values"] = np.abs(fitted - theirs["fitted"]).max() / sigma
        # lme4 leaves a linear model's Pearson residuals unscaled.
        residuals = model.residuals("pearson") - np.array(theirs["residuals"]) / sigma
        gaps["residuals"] = np.abs(residuals).max()
    lead = model.loglik - theirs["loglik"]
    is_regular = abs(lead) < 0.01 and not (model.singular or theirs.get("warnings"))
    return Agreement(case.name, lead, is_regular, gaps)


def _numbers(values):
    """R writes NA, NaN and Inf as text."""
    return np.array([np.nan if value in ("NA", None) else float(value) for value in values])


def _gaps(prefix, ours, theirs):
    estimate, se = _numbers(theirs["estimate"]), _numbers(theirs["se"])
    gaps = {
        f"{prefix}estimates": np.max(np.abs(ours["estimate"] - estimate).to_numpy() / ours["se"]),
        f"{prefix}standard errors": np.max(np.abs(ours["se"].to_numpy() / se - 1)),
    }
    if np.isfinite(ours["df"]).all():
        gaps[f"{prefix}df"] = np.max(np.abs(ours["df"].to_numpy() / _numbers(theirs["df"]) - 1))
    return gaps
