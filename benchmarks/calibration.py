"""Are the report's intervals, tests and profiles as good as they claim, and as `power` predicts?

Studies of 24 people come from the tests' own simulator, on the starter's words. People warm up,
learn and tire, are faster after some sequences of keys, and slow down after errors. The seed also
decides the schedules. Each target is to be within 99% sampling limits of the expected rate.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from measuring import use_test_helpers, verdict
from scipy.stats import binomtest, ttest_1samp

use_test_helpers()

from helpers.population import (
    ALL_HABITS,
    DESIGNS,
    NO_PRIMING,
    PROFILES,
    SEQUENCES,
    Laboratory,
    laboratory_in,
)
from helpers.studies import configure

from cotrial import workflows

PEOPLE, SCHEDULES = 24, 5
TIME, ACCURACY = 0, 1


def studies(folder, planted, habits, measure, seeds):
    laboratory = Laboratory(folder)
    return [laboratory.analyse(planted, PEOPLE, seed, habits, measure) for seed in seeds]


class Calibration:
    def __init__(self, root, unprimed, primed, seed):
        self.unprimed, self.primed = unprimed, primed  # Studies of each kind.
        self.seeds, self.targets = np.random.SeedSequence(seed), {}
        self.folders = {design: [] for design in DESIGNS}
        for design, folders in self.folders.items():
            for number in range(SCHEDULES):
                folders.append(root / f"{design} {number}")
                laboratory_in(folders[-1], design, seed + number)

    def analysed(self, name, design, planted, habits, measure=TIME):
        """The profile of each study. Their intervals' coverage is checked on the way."""
        seeds = self.seeds.spawn(self.unprimed if planted is NO_PRIMING else self.primed)
        parts = Parallel(-1)(
            delayed(studies)(folder, planted, habits, measure, seeds[number::SCHEDULES])
            for number, folder in enumerate(self.folders[design])
        )
        profiles, intervals = zip(*(study for part in parts for study in part), strict=True)
        # A study's intervals share its data, so the study is the unit.
        shares = [np.mean(list(covered.values())) for covered in intervals]
        self.check(f"{name}: coverage", np.mean(shares), 0.95, ttest_1samp(shares, 0.95).pvalue)
        return profiles

    def check_rate(self, name, happened, expected):
        p = binomtest(sum(happened), len(happened), expected).pvalue
        self.check(name, np.mean(happened), expected, p)

    def check(self, name, found, expected, p):
        print(f"{name}: {found:.1%}, expected {expected:.1%}", flush=True)
        self.targets[name] = p > 0.01

    def without_priming(self, name, design, measure):
        profiles = self.analysed(name, design, NO_PRIMING, ALL_HABITS, measure)
        for effect, p in (("priming", "p"), ("a lag effect", "slope_p")):
            claims = [row[p] < 0.05 for row in profiles]
            self.check_rate(f"{name}: {effect} is claimed", claims, 0.05)

    def against_power(self, name):
        """With the habits that a study file can state."""
        profiles = self.analysed(name, "default lags", PROFILES[name], SEQUENCES)
        predicted = []
        for folder in self.folders["default lags"]:
            configure(folder, simulation=PROFILES[name].settings() | SEQUENCES.settings())
            predicted += list(workflows.power(folder, [PEOPLE])["profile"])
        named = [row["profile"] == name for row in profiles]
        self.check_rate(f"{name}: named, as power predicts", named, np.mean(predicted))


def main(calibration):
    for design in DESIGNS:
        calibration.without_priming(f"no priming, {design}", design, TIME)
        calibration.without_priming(f"no priming, {design}, accuracy", design, ACCURACY)
    for design in DESIGNS:
        name = f"hybrid with every habit, {design}"
        calibration.analysed(name, design, PROFILES["hybrid"], ALL_HABITS)
    for name in PROFILES:
        calibration.against_power(name)
    verdict(calibration.targets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unprimed", type=int, default=400, help="studies of each such kind")
    parser.add_argument("--primed", type=int, default=150, help="studies of each such kind")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Calibration(Path(temporary), options.unprimed, options.primed, options.seed))
