"""Do a factorial report's intervals and tests hold their 95% and 5%, and does `power` predict them?

Each kind of 2 × 2 study is simulated many times, with new participants and new items, and gets the
default analysis. Its interaction is null. Each target is to be within 99% sampling limits of the
expected rate.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import use_test_helpers, verdict
from scipy.stats import binomtest, ttest_1samp

use_test_helpers()

from helpers.factorial_studies import POPULATIONS

from cotrial.analysis.factorial.power import power_of

FOR_POWER = 40  # As many studies as `power` simulates.


def checks(population, studies):
    """What was measured, its rate, the expected rate, and the p value of their difference."""
    fitted = [each for each in studies if each]
    # A study's intervals share its data, so the study is the unit.
    shares = [np.mean(population.covers(each)) for each in fitted]
    yield "coverage", np.mean(shares), 0.95, ttest_1samp(shares, 0.95).pvalue
    predicted = power_of(population.effects["b"], [each.get("b") for each in studies[:FOR_POWER]])
    for what, term, expected in (("null interaction", "a:b", 0.05), ("power", "b", predicted)):
        claims = sum(each[term].p < 0.05 for each in fitted)
        yield what, claims / len(fitted), expected, binomtest(claims, len(fitted), expected).pvalue


def main(root, count, seed):
    targets = {}
    for number, (name, population) in enumerate(POPULATIONS.items()):
        seeds = np.random.default_rng([seed, number]).integers(10**9, size=count).tolist()
        studies = list(population.estimates(root / str(number), seeds))
        print(f"{name}: {sum(map(bool, studies))} of {count} studies were fitted")
        for what, found, expected, p in checks(population, studies):
            print(f"  {what}: {found:.1%}, expected {expected:.1%} (p = {p:.3f})", flush=True)
            targets[f"{name}: {what}"] = p > 0.01
    print(f"{time.process_time():.0f} CPU seconds")
    verdict(targets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500, help="of each kind")
    parser.add_argument("--seed", type=int, default=1600)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), options.studies, options.seed)
