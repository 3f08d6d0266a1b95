"""How far does each habit of real participants move adjusted priming, though it is no priming?

The tests' simulator draws the same 96 people with a habit and without it. The difference between
their estimates is the bias, in milliseconds: of mean priming, and of its change from the shortest
lag to the longest, and from the second exposure to the fourth. It is given for the report's model,
and for three others that one might have chosen.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from measuring import use_test_helpers

use_test_helpers()

from helpers.population import DESIGNS, NO_HABITS, NO_PRIMING, Habits, Planted, laboratory_in

from cotrial.analysis.repetition.people.exclusions import apply_exclusions
from cotrial.analysis.repetition.people.preceding import KEYS_BACK, preceding_covariates
from cotrial.analysis.repetition.people.regression import PeopleModel
from cotrial.analysis.study.series import split_series
from cotrial.stimuli.paradigms.base import RESPONSE_TIME

PEOPLE = 96
PRIMED = Planted((58, 90, 109), 0, surer=0.7)  # The paper's times, and about its accuracy.
KEYS = Habits(same_key_ms=(60, 40, 20, 10, 5))
CASES = {  # With the models that each is a test of, besides the report's.
    "repeated keys": (NO_PRIMING, KEYS, ["position alone"]),
    "a broken run of keys": (NO_PRIMING, Habits(surprise_ms=40), ["position alone"]),
    "keys, and words that a person finds hard": (
        NO_PRIMING,
        replace(KEYS, own_words=0.12),
        ["with own earlier answers"],
    ),
    "a slow start after each break": (NO_PRIMING, Habits(restart_ms=400), ["position alone"]),
    "warming up after 9 pauses": (NO_PRIMING, Habits(pauses=0.01), ["position alone"]),
    "slowing after errors": (PRIMED, Habits(after_error_ms=150), ["position alone"]),
    "the last time carries over": (PRIMED, Habits(pace=0.2), ["position alone"]),
    "attention wanders": (PRIMED, Habits(wandering=0.12), ["position alone", "with the last time"]),
    "lapses past the cut-off": (PRIMED, Habits(lapses=0.02), []),
    "slow errors": (PRIMED, Habits(slow_errors=1), ["with wrong answers"]),
}


@cache
def estimates(laboratory, planted, habits, seed, variant):
    rows = laboratory.collect(planted, PEOPLE, seed, habits)
    usual = rows.groupby("agent")["rt_ms"].transform("mean")
    rows["last_time"] = (rows.groupby(["agent", "episode"])["rt_ms"].shift() - usual).fillna(0)
    [series] = split_series(rows, laboratory.study.outlines)
    rows = apply_exclusions(series, laboratory.study.settings.exclusions)[0].rows
    if variant == "with own earlier answers":
        rows = rows.assign(**{f"same_word{back + 1}": False for back in range(KEYS_BACK)})
    measure = replace(RESPONSE_TIME, correct_only=variant != "with wrong answers")
    model = PeopleModel(rows, measure, "adjusted")
    if variant == "position alone":
        for name in preceding_covariates(model.rows, measure):
            del model.fixed[name]
    if variant == "with the last time":
        model.fixed = {n: x for n, x in model.fixed.items() if not n.startswith("after_exposure")}
        model.fixed["last_time"] = model.rows["last_time"]
    found = model.priming(model.fit())
    over_lags = found.lag_slope.value * (model.lags[-1] - model.lags[0])
    return np.array([found.mean.value, over_lags, 2 * found.exposure_slope.value])


def main(root, repeats, first_seed):
    seeds = range(first_seed, first_seed + repeats)
    for design in DESIGNS:
        laboratories = {s: laboratory_in(root / f"{design} {s}", design, s) for s in seeds}
        print(f"{design:<72}{'mean':>7}{'lags':>7}{'exposures':>11}")
        for name, (planted, habits, variants) in CASES.items():
            for variant in ["the report's model", *variants]:
                biases = [
                    estimates(laboratory, planted, habits, seed, variant)
                    - estimates(laboratory, planted, NO_HABITS, seed, variant)
                    for seed, laboratory in laboratories.items()
                ]
                mean, lags, exposures = np.mean(biases, axis=0)
                label = f"  {name}: {variant}"
                print(f"{label:<72}{mean:>+7.1f}{lags:>+7.1f}{exposures:>+11.1f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="each on a schedule of its own")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), options.repeats, options.seed)
