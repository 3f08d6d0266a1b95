"""R's answers for a list of cases, and how far cotrial's are from them."""

import hashlib
import io
import json
import re
import subprocess
from pathlib import Path

import pandas as pd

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
