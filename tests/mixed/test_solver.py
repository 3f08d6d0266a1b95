"""The parts of the solver, against dense linear algebra and the likelihoods' definitions."""

import numpy as np
import pandas as pd
import pytest
from helpers.designs import LOGISTIC, latin_square, random_table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import expit

from cotrial import workflows
from cotrial.analysis.mixed import cholesky
from cotrial.analysis.mixed.design import build_design
from cotrial.analysis.mixed.effects import Effects
from cotrial.analysis.mixed.formula import parse
from cotrial.analysis.mixed.laplace import LaplaceObjective
from cotrial.analysis.mixed.linear import LinearObjective
from cotrial.analysis.mixed.logits import Logits
from cotrial.errors import FitError

RANDOM_PARTS = [
    "(1 + x | person)",
    "(1 + x || person) + (1 + b | item)",
    "(1 + b | school/person) + (0 + x | item)",
]


def assert_equals_dense_algebra(matrix, blocks):
    rows, columns = np.nonzero(matrix)
    elimination = cholesky.Elimination(len(matrix), rows, columns, blocks)
    factor = cholesky.Cholesky(elimination, matrix[rows, columns])
    x = np.random.default_rng(0).normal(size=(len(matrix), 3))
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert factor.solve(x) == pytest.approx(np.linalg.solve(matrix, x))
    assert factor.inverse() == pytest.approx(np.linalg.inv(matrix)[rows, columns])
    return elimination


@settings(max_examples=60)
@given(st.integers(2, 80), st.floats(0, 0.3), st.sampled_from([1e-9, 1, 500]), st.integers(0, 999))
def test_elimination_in_stages_equals_dense_algebra(size, density, product_cost, seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(size, size)) * (rng.uniform(size=(size, size)) < density / 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cholesky, "_PRODUCT_COST", product_cost)  # Cheaper gives more stages.
        patch.setattr(cholesky, "_STAGE_COST", 0)
        patch.setattr(cholesky, "_MAX_BORDER", 0)
        elimination = assert_equals_dense_algebra(np.eye(size) + root @ root.T, np.array([[0]]))
    assert product_cost >= 1 or len(elimination.last.others) == 1


@settings(max_examples=30)
@given(st.integers(12, 30), st.integers(1, 4), st.integers(1, 8), st.integers(0, 999))
def test_elimination_by_blocks_equals_dense_algebra(levels, width, rest, seed):
    rng, size = np.random.default_rng(seed), levels * width + rest
    order = rng.permutation(size)
    blocks, matrix = order[rest:].reshape(levels, width), np.eye(size)
    for block in blocks:
        row = np.zeros((2, size))
        row[:, [*block, *order[:rest]]] = rng.normal(size=(2, width + rest))
        matrix += row.T @ row
    assert assert_equals_dense_algebra(matrix, blocks).last.levels == levels


def dense_z_lambda(effects, point):
    factors = [np.kron(group.factor(point), np.eye(group.levels)) for group in effects.groups]
    z = [np.eye(g.levels)[g.codes] * column[:, None] for g in effects.groups for column in g.z]
    return np.hstack(z) @ block_diag(*factors)


def assert_gradient_is_exact(objective, point):
    steps = 1e-4 * np.eye(len(point))
    differences = [(objective(point + h).value - objective(point - h).value) / 2e-4 for h in steps]
    assert objective(point).gradient == pytest.approx(differences, abs=1e-3)


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("random", RANDOM_PARTS)
def test_the_linear_objective_follows_its_definition(random, reml):
    design = build_design(parse(f"rt ~ x + a + {random}"), random_table(2)[:200], "gaussian")
    effects, x, y = Effects(design.random), design.q, design.y
    point = np.random.default_rng(0).normal(0, 0.7, effects.factor_size)
    objective = LinearObjective(effects, x, y, reml)

    z = dense_z_lambda(effects, point)
    precision = np.linalg.inv(np.eye(len(y)) + z @ z.T)
    e = y - x @ np.linalg.solve(x.T @ precision @ x, x.T @ precision @ y)
    freedom = len(y) - x.shape[1] if reml else len(y)
    deviance = freedom * (1 + np.log(2 * np.pi * (e @ precision @ e) / freedom))
    deviance -= np.linalg.slogdet(precision)[1]
    if reml:
        deviance += np.linalg.slogdet(x.T @ precision @ x)[1]
    assert objective(point).value == pytest.approx(deviance / 2, abs=1e-6)
    assert_gradient_is_exact(objective, point)


@pytest.mark.parametrize(("outcome", "family"), [("y", "binomial"), ("rt // 100", "ordinal")])
@pytest.mark.parametrize("random", RANDOM_PARTS)
def test_laplaces_objective_follows_its_definition(random, outcome, family):
    table = random_table(2)[:200].eval(f"y = {outcome}")
    design = build_design(parse(f"y ~ x + a + {random}"), table, family)
    effects, count = Effects(design.random), design.q.shape[1]
    point = np.random.default_rng(0).normal(0, 0.7, effects.factor_size + len(design.names))
    gaps = point[effects.factor_size + count :]
    gaps[:] = 0.5 + np.abs(gaps)
    objective = LaplaceObjective(effects, Logits(design))

    z, fixed = dense_z_lambda(effects, point), design.q @ point[effects.factor_size :][:count]
    thresholds = np.cumsum([0, *gaps])
    cuts, category = np.r_[-np.inf, thresholds - thresholds.mean(), np.inf], design.y.astype(int)

    def losses(eta):
        return -np.log(expit(cuts[category + 1] - eta) - expit(cuts[category] - eta))

    def penalized(u):
        eta = fixed + z @ u
        slopes = (losses(eta + 1e-5) - losses(eta - 1e-5)) / 2e-5
        return losses(eta).sum() + u @ u / 2, z.T @ slopes + u

    mode = minimize(penalized, np.zeros(z.shape[1]), jac=True, tol=1e-7)
    eta = fixed + z @ mode.x
    weights = (losses(eta + 1e-3) + losses(eta - 1e-3) - 2 * losses(eta)) / 1e-6
    expected = mode.fun + np.linalg.slogdet(np.eye(z.shape[1]) + z.T * weights @ z)[1] / 2
    assert objective(point).value == pytest.approx(expected, abs=1e-4)
    assert_gradient_is_exact(objective, point)


@settings(max_examples=30)
@given(st.integers(0, 999), st.sampled_from(RANDOM_PARTS), st.booleans())
def test_the_exact_hessian_equals_differences_of_the_gradient(seed, random, reml):
    design = build_design(parse(f"rt ~ x + a + {random}"), random_table(seed % 5), "gaussian")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cholesky, "_WELL_FILLED", 0)  # No stages.
        objective = LinearObjective(Effects(design.random), design.q, design.y, reml)
    point, *steps = np.random.default_rng(seed).normal(size=(4, objective.effects.factor_size))
    changes = [
        objective(point + 1e-5 * h).gradient - objective(point - 1e-5 * h).gradient for h in steps
    ]
    expected = np.array(changes) @ np.transpose(steps) / 2e-5
    found = objective.hessian(objective(point), np.transpose(steps))
    assert found == pytest.approx(expected, abs=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("seed", range(6))
def test_the_order_and_units_of_slopes_do_not_change_a_singular_fit(seed):
    table = latin_square(16, 12, seed, slope_sd=0.1).eval("far = 1000 * a + 5000")
    slopes = ["1 + a * b", "1 + b * far"]
    one, other = (
        workflows.fit(table, f"y ~ a * b + ({each} | subject) + ({each} | item)") for each in slopes
    )
    assert one.singular
    assert one.loglik == pytest.approx(other.loglik, abs=1e-6)
    pd.testing.assert_frame_equal(one.coefficients(), other.coefficients(), rtol=2e-3)


def test_the_higher_of_two_maxima_is_found():
    """The slopes turn about x = 100, so at x = 0 the intercepts differ vastly. The lower maximum
    has no slopes at all."""
    rng, subject = np.random.RandomState(0), np.arange(480) // 24
    x = rng.normal(size=480)
    y = rng.normal(0, 1, 20)[subject] + rng.normal(0, 3, 20)[subject] * x + rng.normal(size=480)
    table = pd.DataFrame({"y": y, "x": x + 100, "subject": subject})
    sds = workflows.fit(table, "y ~ x + (1 + x || subject)").variance_components()["sd"]
    assert list(sds) == pytest.approx([300, 3, 1], rel=0.15)


@pytest.mark.slow
def test_too_many_densely_crossed_levels_name_lme4():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.integers(3000, size=400_000) for name in "ghk"})
    table["y"] = rng.integers(2, size=len(table))
    with pytest.raises(FitError, match=r"crossed too densely.* --engine lme4"):
        workflows.fit(table, "y ~ 1 + (1 | g) + (1 | h) + (1 | k)", "binomial")


def test_a_failed_fit_gives_no_results(monkeypatch):
    monkeypatch.setattr("cotrial.analysis.mixed.laplace._MAX_NEWTON_STEPS", 1)
    model = workflows.fit(random_table(1), LOGISTIC[0], "binomial")
    assert (model.converged, model.state) == (False, "did not converge")
    for result in (
        model.coefficients,
        model.anova,
        model.variance_components,
        lambda: model.loglik,
    ):
        with pytest.raises(FitError, match="did not converge"):
            result()
