"""Fits against lme4's, as published and as recorded by record_lme4.py, and against glmm's."""

import json
import warnings
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import glmm
import numpy as np
import pandas as pd
import pytest
from helpers.designs import CASES, CODINGS, LOGISTIC, random_table

from cotrial import workflows

RECORDED = json.loads(Path(__file__).with_name("lme4_fits.json").read_text())
NEEDS_R = pytest.mark.skipif(not find_spec("pymer4"), reason="there is no R with pymer4")
ENGINES = ["native", pytest.param("lme4", marks=NEEDS_R)]


def assert_agrees(model, expected):
    """Estimates within 1% of a standard error; standard errors and df within 0.5%."""
    found = model.coefficients()
    assert list(found["term"]) == expected["names"]
    assert np.abs((found["estimate"] - expected["beta"]) / expected["se"]).max() < 0.01
    assert list(found["se"]) == pytest.approx(expected["se"], rel=0.005)
    assert list(found["df"]) == pytest.approx(expected.get("df", [np.inf] * len(found)), rel=0.005)
    assert model.loglik == pytest.approx(expected["loglik"], abs=0.01)
    assert model.singular == expected.get("singular", False)
    assert np.sqrt(np.diag(model.covariance)) == pytest.approx(found["se"])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "name",
    [
        "Dyestuff2",
        pytest.param("InstEval", marks=pytest.mark.slow),
        "Penicillin",
        "sleepstudy",
        "VerbAgg",
        "cbpp",
        "reuse",
    ],
)
def test_classic_data_sets(shared, name, engine):
    expected = json.loads((shared / "lme4" / f"{name}.json").read_text())
    family = expected.get("family", "binomial")
    model = workflows.fit(
        shared / "lme4" / f"{name}.csv.gz", expected["formula"], family, engine=engine
    )
    assert_agrees(model, expected)
    components = model.variance_components()
    for group, sds in expected["sd"].items():
        found = list(components.loc[components["group"] == group, "sd"])
        assert found == pytest.approx(sds, rel=0.005, abs=1e-4)
    if "p" in expected:
        assert list(np.log(model.coefficients()["p"])) == pytest.approx(
            np.log(expected["p"]), rel=0.01
        )


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("case", "expected"), list(zip(CASES, RECORDED["cases"], strict=True)))
def test_recorded_fits_with_slopes(case, expected, engine):
    seed, formula, reml = case
    family = "gaussian" if "df" in expected else "binomial"
    model = workflows.fit(random_table(seed), formula, family, reml=reml, engine=engine)
    assert_agrees(model, expected)
    sds = sorted(model.variance_components()["sd"])
    assert sds == pytest.approx(expected["sd"], abs=0.002 * max(sds))
    if family == "gaussian":
        tests = model.anova()[["df1", "df2", "f", "p"]].to_numpy()
        assert tests == pytest.approx(np.array(expected["anova"]), rel=0.005, abs=1e-4)
        contrast = model.contrast(dict(zip(expected["names"][1:3], (1, -1), strict=True)))
        assert [contrast.value, contrast.se, contrast.df] == pytest.approx(
            expected["contrast"], rel=0.005
        )


def test_the_recorded_fits_include_singular_ones_of_both_families():
    kinds = {("df" in case, case["singular"]) for case in RECORDED["cases"]}
    assert len(kinds) == 4


@pytest.mark.parametrize(
    ("terms", "expected"), list(zip(CODINGS, RECORDED["codings"], strict=True))
)
def test_terms_are_coded_named_and_dropped_as_in_r(terms, expected):
    found = workflows.fit(random_table(1), f"rt ~ {terms} + (1 | person)").coefficients()
    assert list(found["term"]) == expected["names"]
    assert list(found["estimate"]) == pytest.approx(expected["beta"], rel=1e-3, abs=1e-3)


def test_random_designs_agree_with_glmm():
    singular = []
    for seed in range(100, 140):
        table = random_table(seed).astype({"item": str})
        groups = (
            "(1 | person) + (1 | item)",
            "(1 | school) + (1 | person) + (1 | item)",
            "(1 | item)",
        )
        formula = f"y ~ x * b + {groups[seed // 3 % 3]}"
        with warnings.catch_warnings(action="ignore", category=glmm.SingularFitWarning):
            other = glmm.fit(table, formula, "binomial")
        model = workflows.fit(table, formula, "binomial")
        expected = {"names": list(other.names), "beta": other.beta, "se": other.se}
        assert_agrees(model, expected | {"loglik": other.loglik, "singular": other.singular})
        singular.append(model.singular)
    assert 5 <= sum(singular) <= 35


def test_human_response_times_equal_lmertests_fits(shared):
    table = pd.read_csv(shared / "humans/ds003789/trials.csv").query("rt_ms > 0")
    random = "(1 | participant) + (1 | item)"
    found = workflows.fit(table, f"rt_ms ~ factor(exposure) + {random}").coefficients()
    expected = [[-136.477, 10.264], [-219.746, 10.255]]
    assert found[["estimate", "se"]][1:].to_numpy() == pytest.approx(np.array(expected), abs=0.002)
    later = workflows.fit(table.query("exposure > 1"), f"rt_ms ~ factor(exposure) + lag + {random}")
    lag = later.contrast({"lag": 1})
    assert (lag.value, lag.se) == pytest.approx((4.981, 1.594), abs=0.002)


@pytest.mark.parametrize(("outcome", "family"), [("rt", "gaussian"), ("y", "binomial")])
def test_units_and_row_order_do_not_change_a_test(outcome, family):
    table, formula = random_table(4), outcome + LOGISTIC[0][1:]
    moved = table.assign(x=table["x"] * 1e6, rt=table["rt"] / 1e3 + 1e6)[::-1]
    one, other = (
        workflows.fit(each, formula, family).contrast({"x": 1}) for each in (table, moved)
    )
    assert (one.value / one.se, one.df) == pytest.approx(
        (other.value / other.se, other.df), rel=1e-3
    )


@pytest.mark.parametrize("spread", [1, 30, 300, 1000])
def test_a_balanced_design_has_the_t_tests_df_however_much_people_differ(spread):
    rng = np.random.RandomState(0)
    table = pd.DataFrame(product(range(20), "pq", range(5)), columns=["person", "b", "trial"])
    levels = rng.normal(size=(20, 2)) + spread * rng.normal(size=(20, 1))
    table["rt"] = levels.repeat(5) + rng.normal(size=len(table))
    model = workflows.fit(table.assign(old=table["person"] % 2), "rt ~ b * old + (0 + b | person)")
    assert list(model.coefficients()["df"]) == pytest.approx([18] * 4, rel=0.005)


@pytest.mark.parametrize("person_sd", [0.05, 0.2, 3])
@pytest.mark.parametrize("seed", range(6))
def test_df_equal_the_analytic_ones_also_near_the_boundary(seed, person_sd):
    """V = Σ φₖ Vₖ. The REML information and the gradient of Var(β) in φ have closed forms."""
    table, rng = random_table(seed)[:200], np.random.RandomState(seed)
    parts = [np.equal.outer(*[table[g].to_numpy()] * 2) * 1.0 for g in ("person", "item")]
    parts.append(np.eye(len(table)))
    true = person_sd**2 * parts[0] + parts[1] + parts[2]
    y = np.linalg.cholesky(true) @ rng.normal(size=len(table))
    model = workflows.fit(table.assign(rt=y), "rt ~ x + (1 | person) + (1 | item)")
    sds = model.variance_components()["sd"]
    precision = np.linalg.inv(sum(sd**2 * part for sd, part in zip(sds, parts, strict=True)))
    parts = [part for sd, part in zip(sds, parts, strict=True) if sd > 1e-4]

    x = np.column_stack([np.ones(len(table)), table["x"]])
    covariance = np.linalg.inv(x.T @ precision @ x)
    weights = covariance @ x.T @ precision
    p = precision - precision @ x @ weights
    information = [
        [y @ p @ a @ p @ b @ p @ y - np.trace(p @ a @ p @ b) / 2 for a in parts] for b in parts
    ]
    gradient = np.array([np.diag(weights @ part @ weights.T) for part in parts])
    df = 2 * np.diag(covariance) ** 2 / np.diag(gradient.T @ np.linalg.solve(information, gradient))
    assert list(model.coefficients()["df"]) == pytest.approx(df, rel=0.002)


@NEEDS_R
def test_lme4_takes_correlated_logistic_slopes():
    table = random_table(1)
    correlated = workflows.fit(table, "y ~ x + (1 + x | person)", "binomial", engine="lme4")
    native = workflows.fit(table, "y ~ x + (1 + x | person)", "binomial")
    assert correlated.loglik == pytest.approx(native.loglik, abs=0.01)
    pd.testing.assert_frame_equal(correlated.random_effects(), native.random_effects(), atol=0.01)
