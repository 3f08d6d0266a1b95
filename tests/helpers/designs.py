"""Seeded random designs, and the models of them that `record_lme4.py` fits in R."""

import numpy as np
import pandas as pd


def random_table(seed):
    """Unbalanced and crossed. For every third seed, items do not really differ."""
    rng = np.random.RandomState(seed)  # Its stream is frozen, so the recorded fits stay valid.
    people, items = rng.randint(12, 40), rng.randint(8, 30)
    rows = int(people * items * rng.uniform(0.6, 1.4))
    person, item = rng.randint(people, size=rows), rng.randint(items, size=rows)
    x, a, b = rng.normal(size=rows), rng.randint(3, size=rows), rng.randint(2, size=rows)

    def varying(group, sd):
        return rng.normal(0, sd, group.max() + 1)[group]

    eta = -0.4 + 0.5 * x + 0.3 * a - 0.4 * b * (a == 1) + varying(person, 0.8)
    eta += varying(person, 0.5) * x + varying(person // 4, 0.5) + varying(person * 2 + b, 0.3)
    eta += varying(item, 0.6 if seed % 3 else 0) + varying(item, 0.3 if seed % 3 else 0) * x
    return pd.DataFrame(
        {
            "y": (rng.uniform(size=rows) < 1 / (1 + np.exp(-eta))).astype(int),
            "rt": np.round(600 + 50 * eta + rng.normal(0, 60, rows), 2),
            "x": np.round(x, 4),
            "w": np.round(rng.lognormal(size=rows), 4),
            "n": rng.choice([2, 10, 30], size=rows),
            "a": np.array(["low", "Mid", "high"])[a],
            "b": np.array(["p", "q"])[b],
            "flag": rng.uniform(size=rows) < 0.5,
            "person": [f"p{each}" for each in person],
            "school": [f"s{each // 4}" for each in person],
            "item": item,
        }
    )


LOGISTIC = [
    "y ~ x + a + (1 + x || person) + (1 | item)",
    "y ~ x * b + (1 + x || person) + (1 + x || item)",
    "y ~ x + (1 | school/person) + (0 + x | item)",
]
LINEAR = [
    "rt ~ a * b + x + (1 + x | person) + (1 | item)",
    "rt ~ a * x + (1 + x || person) + (1 + x || item)",
    "rt ~ b + log(w) + (1 + b | person) + (0 + x | item) + (1 | school)",
    "rt ~ a * b * x + (1 | person) + (1 | person:b)",
]
# (seed, formula, REML)
CASES = [(seed, LOGISTIC[seed // 3 % 3], False) for seed in range(18)]
CASES += [(seed, LINEAR[seed % 4], seed < 12) for seed in range(20)]

CODINGS = [
    "a * b",
    "b:a",
    "0 + a:b",
    "a + a:x",
    "x:a + a",
    "x + x:a:b",
    "a/b",
    "(a + b)/x",
    "x + a - 1",
    "0 + x:a + b",
    "-1 + a * b",
    "(a + b + x)^2",
    "a * b * x - a:b:x",
    "a:b + b + a",
    "factor(n) * flag",
    "scale(log(w)) + I(x^2) + sqrt(w):b",
    "a + x + I(x^1) + n:factor(n)",
]
