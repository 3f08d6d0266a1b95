"""Whole studies of people and of base and instruct models, for the claim of resemblance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cotrial import workflows
from cotrial.analysis.inference.workers import Job, tables_of
from cotrial.analysis.repetition.descriptives import described
from cotrial.analysis.repetition.estimates import estimated
from cotrial.analysis.repetition.findings import concluded
from cotrial.analysis.repetition.jobs import priming_data
from cotrial.analysis.study.data import StudyData
from cotrial.progress import silent
from cotrial.stimuli.study import Study
from helpers.studies import configure, short_study

LAGS = (1, 2, 4)
PEOPLE = 12


@dataclass(frozen=True)
class Models:
    """`draw` gives one model's mean priming and lag slope, from a generator and its type."""

    base: int
    instruct: int
    draw: Callable
    noise: float


def _stable_or_decaying(rng, kind):
    return 3, -0.15


def _barely_helping(rng, kind):
    return 0.55, -0.17


def _varied(rng, kind):
    return rng.normal(1.5, 1), rng.normal(-0.1, 0.4)


def _apart(rng, kind):
    if kind == "base":
        return rng.normal(4, 0.5), 0
    return rng.normal(3, 0.3), rng.normal(-0.5, 0.08)


# Both types come from one population. The first ones lie where a rule's threshold is, so that
# chance sorts them, and in the others the models really differ from one another.
ALIKE = {
    "1 + 1 equal models, between stable and decaying": Models(1, 1, _stable_or_decaying, 1),
    "1 + 1 equal models, whose longest lag is barely primed": Models(1, 1, _barely_helping, 1),
    "3 + 3 equal models, between stable and decaying": Models(3, 3, _stable_or_decaying, 1),
    "3 + 3 varied models": Models(3, 3, _varied, 0.3),
    "7 + 8 varied models": Models(7, 8, _varied, 0.3),
}
# Base priming is stable, and instruct priming decays, as people's does.
APART = {
    "1 + 1 models that differ": Models(1, 1, _apart, 0.5),
    "3 + 3 models that differ": Models(3, 3, _apart, 0.5),
    "7 + 8 models that differ": Models(7, 8, _apart, 0.5),
}


def headline_findings(study, responses):
    """The report's own analysis, without the fits that no resemblance depends on."""
    data, jobs = priming_data(StudyData(study, responses)), []
    for each in data.series:
        jobs.append(Job(1, partial(described, each, [])))
        for estimand in ("raw", "adjusted"):
            jobs.append(Job(1, partial(estimated, each, each.measures[0], estimand)))
    return concluded(data, tables_of(jobs, silent))


class Comparison:
    def __init__(self, folder):
        short_study(folder, words=32)
        design = {"tasks": ["categorization"], "categorization": {"lags": list(LAGS)}}
        configure(folder, **design, simulation={"rt_ms": [700, 560], "rt_lag_slope_ms": -25})
        self.study = Study(folder)
        rows = workflows.schedule(folder, "categorization", "interleaved").frame()
        self.trials = rows[rows["role"] != "practice"]

    def resemblance(self, models, seed):
        """The report's table, for new people and new models."""
        rng, rows = np.random.default_rng(seed), self.trials
        workflows.simulate(self.study.folder, PEOPLE, seed=int(seed))
        frames = [workflows.responses(self.study.folder)]
        word = pd.factorize(rows["item"])[0]
        ease, gain = rng.normal([4, 0], [1, 0.2], (word.max() + 1, 2))[word].T  # For every model.
        repeat = (rows["role"] == "target") & (rows["exposure"] > 1)
        for number, kind in enumerate(["base"] * models.base + ["instruct"] * models.instruct):
            mean, slope = models.draw(rng, kind)
            priming = (mean + gain + slope * (rows["lag"] - np.mean(LAGS))).where(repeat, 0)
            noise = rng.normal(0, models.noise, len(rows))
            run = {"agent": f"m{number}", "agent_kind": kind, "run": f"r{number}", "correct": 1.0}
            run |= {"history": "correct", "wording": "default"}
            run["format"] = "plain" if kind == "base" else "chat"
            frames.append(rows.assign(margin=ease + priming + noise, **run))
        responses = pd.concat(frames, ignore_index=True)
        return headline_findings(self.study, responses).tables["resemblance"]


def one_sided(rows, column):
    """The respects in which people are said to be like one type and not the other."""
    return {row["respect"]: row[column] for row in rows if row[column] in ("base", "instruct")}
