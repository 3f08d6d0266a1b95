"""cotrial and its peers fit the same mixed models, each on one thread.

    python benchmarks/fitting.py [--limit SECONDS]

A time is in CPU seconds. It covers the fit and its standard errors, from a table in memory, and not
start-up. cotrial's is the median of three, and alone includes degrees of freedom. A peer is stopped
at the limit, which is 20 minutes unless given, and its ratio is then a lower bound.

The maximal models are of simulated Latin squares. `reuse` is from ../shared/data/lme4, and `pooled`
is 415,008 rows in the shape of a pooled dialogue model. R needs lme4, ordinal and glmmTMB, and
Python the `peers` extra. glmer gets the bobyqa optimiser: its default does not always converge.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

from measuring import SHARED, in_fresh_process, one_thread, peak_gb, use_test_helpers, verdict

one_thread()
use_test_helpers()

import numpy as np
import pandas as pd
import psutil
from helpers.designs import latin_square

# glmm takes no * among random slopes, so every engine gets the interaction as a column.
MAXIMAL = "~ a + b + ab + (1 + a + b + ab | subject) + (1 + a + b + ab | item)"
OUTCOMES = {"gaussian": "y", "binomial": "ok", "ordinal": "rating"}
SQUARES = [
    (60, 40, "gaussian"),
    (200, 96, "gaussian"),
    (2000, 24, "gaussian"),
    (60, 40, "binomial"),
    (60, 40, "ordinal"),
]
POOLED = (
    "y ~ factor(pair) + tuned * actual * frequency + prime_size"
    " + (1 | position) + (1 | position:pair) + (1 | rule)"
)
R_PEERS = {"gaussian": "lmer", "binomial": "glmer", "ordinal": "clmm"}
R_SCRIPT = """
a <- commandArgs(TRUE); peer <- a[1]; table <- read.csv(a[2]); formula <- as.formula(a[3])
package <- c(lmer = "lme4", glmer = "lme4", clmm = "ordinal", glmmTMB = "glmmTMB")[[peer]]
suppressMessages(library(package, character.only = TRUE))
factors <- c("rating", "subject", "item")
if (peer == "clmm") table[factors] <- lapply(table[factors], factor)
cat("ready", fill = TRUE); flush(stdout())
seconds <- system.time(summary(model <- switch(peer,
  lmer = lmer(formula, table), glmer = glmer(formula, table, binomial, glmerControl("bobyqa")),
  clmm = clmm(formula, data = table), glmmTMB = glmmTMB(formula, table, binomial)
)))
cat(sum(seconds[1:2]), format(as.numeric(logLik(model)), digits = 12))
"""


@dataclass(frozen=True)
class Model:
    path: Path
    formula: str
    family: str


def reuse():
    return pd.read_csv(SHARED / "lme4" / "reuse.csv.gz")


def pooled():
    """The real positions and rules, once for each of 16 simulated models, with known effects."""
    rng = np.random.default_rng(0)
    rows = reuse().query("condition != 'a_human'")
    table = pd.concat([rows.assign(pair=model // 2, tuned=model % 2) for model in range(16)])
    table = table.iloc[:415_008].assign(actual=lambda t: (t["condition"] == "b_actual").astype(int))
    eta = -2.8 + 0.9 * table["actual"] + 0.4 * table["tuned"] + 0.7 * table["frequency"]
    for group, sd in ((["position"], 0.7), (["position", "pair"], 0.4), (["rule"], 0.8)):
        codes = table.groupby(group).ngroup().to_numpy()
        eta += rng.normal(0, sd, codes.max() + 1)[codes]
    return table.assign(y=(rng.uniform(size=len(table)) < 1 / (1 + np.exp(-eta))).astype(int))


def with_cotrial(model):
    from cotrial.workflows import fit

    table, times = pd.read_csv(model.path), []
    for _ in range(3):
        start = time.process_time()
        found = fit(table, model.formula, model.family)
        found.coefficients()
        times.append(time.process_time() - start)
    return statistics.median(times), found.loglik, peak_gb()


def bootstrapped(model):
    """Wall seconds, and the CPU seconds of this process and its workers."""
    from cotrial.workflows import fit

    found = fit(pd.read_csv(model.path), model.formula, model.family)
    start, cpu = time.perf_counter(), time.process_time()
    failures = found.bootstrap(1000).failures
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return time.perf_counter() - start, time.process_time() - cpu + workers, failures


def be_peer(peer, path, formula, family):
    """What R_SCRIPT does, for the peers in Python."""
    warnings.simplefilter("ignore")
    library, table = __import__(peer), pd.read_csv(path)
    print("ready", flush=True)
    start = time.process_time()
    if peer == "glmm":
        loglik = library.fit(table, formula, family).loglik
    else:
        if family == "gaussian":
            found = library.lmer(formula, table)
        else:
            found = library.glmer(formula, table, family=library.families.Binomial())
        found.vcov()
        loglik = float(found.logLik())
    print(time.process_time() - start, loglik)


def with_peer(peer, model, limit):
    """Its CPU seconds, and its log-likelihood unless it was stopped."""
    in_python = peer in ("glmm", "mixedlm")
    program = [sys.executable, __file__, "--peer"] if in_python else ["Rscript", "-e", R_SCRIPT]
    command = [*program, peer, model.path, model.formula, model.family]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        if child.stdout.readline().strip() == "ready":
            start = sum(child.cpu_times()[:2])
            while child.status() != psutil.STATUS_ZOMBIE:
                if (seconds := sum(child.cpu_times()[:2]) - start) >= limit:
                    child.kill()
                    return seconds, None
                time.sleep(0.2)
        printed, errors = child.communicate()
    if child.returncode:
        sys.exit(f"{peer} failed:\n{errors}")
    seconds, loglik = map(float, printed.split())
    return seconds, loglik


def race(title, model, peers, limit):
    """cotrial's time and memory, each peer's ratio, and whether any found a higher likelihood."""
    ours, loglik, peak = in_fresh_process(with_cotrial, model)
    print(f"{title}\n  cotrial  {ours:8.3f} s  {peak:.2f} GB", flush=True)
    ratios, is_highest = {}, True
    for peer in peers:
        seconds, theirs = with_peer(peer, model, limit)
        ratios[peer] = seconds / ours
        if theirs is None:
            outcome = f"over {ratios[peer]:.0f}×: it was stopped"
        else:
            outcome = f"{ratios[peer]:.0f}×, log-likelihood {theirs - loglik:+.4f} of cotrial's"
            is_highest &= theirs < loglik + 0.01
        print(f"  {peer:8} {seconds:8.3f} s  {outcome}", flush=True)
    return ours, peak, ratios, is_highest


def main(folder, limit):
    def saved(table, formula, family):
        table.to_csv(path := folder / f"{len(table)}.csv", index=False)
        return Model(path, formula, family)

    targets, models = {}, []
    for subjects, items, family in SQUARES:
        table = latin_square(subjects, items).eval("ab = a * b")
        models.append(saved(table, f"{OUTCOMES[family]} {MAXIMAL}", family))
        title, in_r = f"{subjects:,} × {items}, {family}", R_PEERS[family]
        in_python = [] if family == "ordinal" else ["glmm", "mixedlm"]
        _, peak, ratios, is_highest = race(title, models[-1], [in_r, *in_python], limit)
        is_fast = ratios[in_r] >= 50 and all(ratios[peer] >= 10 for peer in in_python)
        targets[f"{title}: 50× R, 10× glmm and mixedlm, under 1 GB"] = is_fast and peak < 1
        targets[f"{title}: no peer's likelihood is 0.01 higher"] = is_highest

    formula = json.loads((SHARED / "lme4" / "reuse.json").read_text())["formula"]
    model = saved(reuse(), formula, "binomial")
    small, _, ratios, is_highest = race("reuse", model, ["glmer", "glmmTMB", "glmm"], limit)
    large, peak, *_ = race("pooled", saved(pooled(), POOLED, "binomial"), [], limit)
    wall, cpu, failures = in_fresh_process(bootstrapped, models[0])
    print(f"1,000 bootstrap fits: {wall:.0f} s, {cpu:.0f} CPU seconds, {failures} failures")
    verdict(
        targets
        | {
            "reuse: no peer's likelihood is 0.01 higher": is_highest,
            "reuse: 40× glmer": ratios["glmer"] >= 40,
            "reuse: 8× glmmTMB and glmm": min(ratios["glmmTMB"], ratios["glmm"]) >= 8,
            "pooled within 12× reuse and 2 GB": large / small <= 12 and peak < 2,
            "1,000 bootstrap fits in 2 minutes": wall < 120,
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--limit", type=float, default=1200, help="CPU seconds for each peer.")
    parser.add_argument("--peer", nargs=4, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        be_peer(*arguments.peer)
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary), arguments.limit)
