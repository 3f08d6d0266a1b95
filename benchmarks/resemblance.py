"""How often does the report say that people resemble one type of model rather than the other?

It should seldom do so where the types do not differ, and mostly where they do. Each study has new
people and new models, and is fitted as the report fits it.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from measuring import use_test_helpers, verdict

use_test_helpers()

from helpers.model_types import ALIKE, APART, Comparison, one_sided

PARTS = 4


def claims(models, seeds):
    """For each study, what is said of the types or, of a single pair, of those two models."""
    column = "these_models" if models.base == 1 else "resemble"
    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(Path(folder) / "study")
        return [one_sided(comparison.resemblance(models, seed), column) for seed in seeds]


def main(count, first_seed, workers):
    targets = {}
    for number, (name, models) in enumerate((ALIKE | APART).items()):
        studies = count if name in ALIKE else max(count // 4, PARTS)
        seeds = np.array_split(first_seed + 10**5 * number + np.arange(studies), PARTS)
        parts = Parallel(workers)(delayed(claims)(models, own) for own in seeds)
        found = [study for part in parts for study in part]
        if name in ALIKE:
            said = sum(map(bool, found))
            print(f"{name}: one type is named in {said} of {studies}", flush=True)
            targets[f"{name}, at most 5%"] = said <= 0.05 * studies
        else:
            said = sum(study.get("lag dependence") == "instruct" for study in found)
            wrong = sum("base" in study.values() for study in found)
            print(f"{name}: instruct is named in {said} of {studies}, base in {wrong}", flush=True)
            targets[f"{name}, found in most"] = 2 * said > studies
    verdict(targets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200, help="of each kind with equal types")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=-1)
    options = parser.parse_args()
    main(options.studies, options.seed, options.workers)
