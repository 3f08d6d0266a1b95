"""Seeded designs and real experiments, and the models of them that R also fits."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Case:
    """A model that both cotrial and R fit."""

    name: str
    table: pd.DataFrame
    formula: str
    family: str = "gaussian"
    coding: str = "treatment"
    ml: bool = False
    means: tuple = ()  # The factors whose marginal means are compared.


def latin_square(subjects, items, seed=0, slope_sd=0.3, item_sd=0.5):
    """A 2 × 2 experiment in which each subject meets each item once. `a` and `b` are ±0.5, and all
    four effects vary over subjects and over items, with correlations of 0.3."""
    rng = np.random.RandomState(seed)
    subject, item = np.divmod(np.arange(subjects * items), items)
    cell = (subject + item) % 4
    a, b = cell // 2 - 0.5, cell % 2 - 0.5
    columns = np.column_stack([np.ones(len(a)), a, b, a * b])
    root = np.linalg.cholesky(0.7 * np.eye(4) + 0.3)
    sds = np.array([0.5, slope_sd, slope_sd, slope_sd]) / 0.5
    by_subject = rng.normal(size=(subjects, 4)) @ root.T * sds * 0.8
    by_item = rng.normal(size=(items, 4)) @ root.T * sds * item_sd
    eta = (columns * ([0.5, 0.4, -0.3, 0.2] + by_subject[subject] + by_item[item])).sum(axis=1)
    latent = eta + rng.logistic(size=len(eta))
    return pd.DataFrame(
        {
            "subject": [f"s{each}" for each in subject],
            "item": [f"i{each}" for each in item],
            "a": a,
            "b": b,
            "y": np.round(eta + rng.normal(size=len(eta)), 4),
            "ok": (latent > 0).astype(int),
            "rating": 1 + np.searchsorted([-2, -1, 0, 1, 2, 3], latent),
        }
    )


# The fixed part, the random part, and the factors whose means are compared.
_MODELS = [
    ("f * g", "(1 + f | subject) + (1 | item)", ("f", "g")),
    ("f + x", "(1 + x | subject) + (1 + f | item)", ("f",)),
    ("f * g + h", "(1 | subject) + (1 | item)", ("h",)),
    ("a * b + h", "(1 | subject) + (0 + a | subject) + (1 | item) + (0 + b | item)", ("h",)),
    ("h + x", "(1 | school/subject) + (1 | item)", ("h",)),
    ("f * h", "(1 + h | subject)", ("f", "h")),
    ("g + log(w)", "(0 + g | subject) + (1 | item) + (1 | school)", ("g",)),
    ("f * g", "(1 + f + g | subject) + (1 + f | item)", ("f",)),
]
_MAXIMAL = ("f * g", "(1 + f * g | subject) + (1 + f * g | item)", ("f", "g"))
_OUTCOMES = {"gaussian": "y", "binomial": "ok", "ordinal": "rating"}


def seeded_case(seed):
    """Seeds 0–43 are linear, 44–75 logistic and 76–99 ordinal. Some rows are missing from each,
    and in some the slopes or the items do not really vary, which makes many fits singular."""
    family = "gaussian" if seed < 44 else "binomial" if seed < 76 else "ordinal"
    rng = np.random.RandomState(1000 + seed)
    is_maximal = seed % 4 == 3 if family == "gaussian" else seed in (50, 61, 72, 90)
    largest = 28 if family == "gaussian" or not is_maximal else 17
    table = latin_square(
        subjects=rng.randint(16, largest),
        items=4 * rng.randint(3, 6),
        seed=seed,
        slope_sd=rng.choice([0, 0.5, 0.8]),
        item_sd=rng.choice([0, 0.5, 0.7, 0.7]),
    )
    subject = pd.factorize(table["subject"])[0]
    table = table.assign(
        f=np.where(table["a"] < 0, "new", "old"),
        g=np.where(table["b"] < 0, "long", "short"),
        h=rng.choice(["high", "low", "mid"], len(table)),
        x=np.round(table["a"] + rng.normal(0, 0.5, len(table)), 4),
        w=np.round(rng.lognormal(size=len(table)), 4),
        school=[f"c{each // 3}" for each in subject],
    )
    fixed, random, means = _MAXIMAL if is_maximal else _MODELS[(seed - seed // 4) % len(_MODELS)]
    return Case(
        name=f"seed-{seed}",
        table=table[rng.uniform(size=len(table)) < 0.9].reset_index(drop=True),
        formula=f"{_OUTCOMES[family]} ~ {fixed} + {random}",
        family=family,
        coding=("treatment", "sum", "centred", "successive", "centred")[seed % 5],
        ml=family == "gaussian" and seed % 3 == 2,
        means=means,
    )


def published_cases(shared, from_r):
    """Real experiments. `from_r` gives a data set of R's `ordinal` package by its name."""
    wagers = pd.read_csv(shared / "reading/wagers/experiment2.csv").query("Region == 7 and RT > 0")
    sap = pd.read_csv(shared / "reading/sap/agreement_npz_trials.csv").query("ROI == 1 and RT > 0")
    sap = sap.loc[sap["Type"] == "NPZ", ["participant", "item", "pGram", "RT", "correct"]]
    masson = pd.read_csv(shared / "semantic/masson2017.csv").query("F != 'NW'")
    masson = masson.rename(columns={"F": "freq"}).assign(right=(masson["Score"] == "C") * 1)
    timed = masson.query("right == 1 and 300 <= rt <= 3000")
    yang = pd.read_csv(shared / "structural/yang2021_datives.csv").dropna(subset="ispo")
    yang = yang.assign(prime=yang["P_type"].str[:2], sound=yang["P_type"].str[2])
    yang = yang[["ispo", "prime", "sound", "surveyID", "P_sentence"]]
    soup, wine = from_r("soup"), from_r("wine")
    both = "rchead * gramm"
    models = {
        "wagers": (
            wagers,
            f"log(RT) ~ {both} + (1 + {both} | Subj) + (1 + {both} | Item)",
            "gaussian",
            ("rchead", "gramm"),
        ),
        "wagers-simple": (
            wagers,
            f"log(RT) ~ {both} + (1 | Subj) + (1 | Item)",
            "gaussian",
            ("rchead", "gramm"),
        ),
        "sap": (
            sap,
            "log(RT) ~ pGram + (1 + pGram | participant) + (1 + pGram | item)",
            "gaussian",
            ("pGram",),
        ),
        "sap-accuracy": (
            sap,
            "correct ~ pGram + (1 | participant) + (1 + pGram | item)",
            "binomial",
            ("pGram",),
        ),
        "masson": (
            timed,
            "I(-1000/rt) ~ freq * P * Q + (1 + freq + P + Q | Subj) + (1 + P | Item)",
            "gaussian",
            ("freq", "P"),
        ),
        "masson-accuracy": (
            masson,
            "right ~ freq * P + (1 | Subj) + (1 | Item)",
            "binomial",
            ("P",),
        ),
        "yang": (
            yang,
            "ispo ~ prime * sound + (1 + prime | surveyID) + (1 | P_sentence)",
            "binomial",
            ("prime", "sound"),
        ),
        "soup": (soup, "SURENESS ~ PROD + (1 | RESP) + (1 | RESP:PROD)", "ordinal", ("PROD",)),
        "soup-slopes": (soup, "SURENESS ~ PROD + GENDER + (1 + PROD | RESP)", "ordinal", ("PROD",)),
        "wine": (wine, "rating ~ temp * contact + (1 | judge)", "ordinal", ("temp", "contact")),
    }
    return [
        Case(name, table.reset_index(drop=True), formula, family, "centred", means=means)
        for name, (table, formula, family, means) in models.items()
    ]
