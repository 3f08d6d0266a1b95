"""The `fit` command's options, on the cases that users brought."""

import io
from itertools import count

import pandas as pd
import pytest
from helpers.designs import seeded_case
from typer.testing import CliRunner

from cotrial import workflows
from cotrial.cli.app import app
from cotrial.errors import CotrialError, FitError

TABLE = seeded_case(2).table
RATINGS = "rating ~ f * h + x + (1 + f | subject)"


def run(*words):
    return CliRunner().invoke(app, ["fit", *map(str, words)], catch_exceptions=False)


def printed(*words):
    return pd.read_csv(io.StringIO(run(*words, "--csv").stdout))


@pytest.fixture
def path(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.mark.parametrize("outcome", ["I(-1000/rt)", "-1000/rt"])
def test_reciprocal_times(shared, outcome):
    found = printed(shared.parent / "cases/formula-forms.csv", f"{outcome} ~ cond + (1|subj)")
    assert found["term"][1] == "condold"
    assert [found["estimate"][1], found["se"][1]] == pytest.approx([-0.061585, 0.0171], abs=1e-6)


def test_a_factors_logistic_slope_passes_glmers_false_optimum(shared):
    """From its usual start glmer stops at −28.2428, with condold 1.363. From θ = (0, 0.4, 1.2, 0)
    it finds what is asserted here, as it does for (1 + cond | subj)."""
    path = shared.parent / "cases/logistic-factor-slope.csv"
    model = workflows.fit(path, "acc ~ cond + (1 + cond || subj)", "binomial")
    assert model.state == "converged, singular"
    assert model.loglik == pytest.approx(-28.15387, abs=1e-4)
    assert model.contrast({"condold": 1}).value == pytest.approx(1.4886, abs=1e-3)


def test_variances_that_cannot_be_told_apart_are_flagged(shared):
    path = shared.parent / "cases/double-bar-factor.csv"
    formula = "rt ~ cond + (1 + cond || subj)"
    assert not workflows.fit(path, formula).converged
    with pytest.raises(FitError, match=r"in \(1 \| subj\) and \(condnew \+ condold .* diag\("):
        run(path, formula)
    for remedy in ("(1 + cond | subj)", "diag(1 + cond | subj)"):
        assert workflows.fit(path, f"rt ~ cond + {remedy}").converged


def test_each_table_is_the_one_that_python_gives(path):
    model = workflows.fit(TABLE, RATINGS, "ordinal", coding="sum")
    smaller = workflows.fit(TABLE, against := "rating ~ x + (1 | subject)", "ordinal")
    for options, expected in {
        ("--means", "f * h", "--at", "x=0, 1"): model.means("f * h", at={"x": [0, 1]}),
        ("--pairs", "h | f", "--adjust", "holm"): model.pairs("h | f", adjust="holm"),
        ("--random-effects",): model.random_effects(),
        ("--against", against): model.compare(smaller),
        ("--bootstrap", 4, "--seed", 2): model.bootstrap(4, seed=2).intervals(),
    }.items():
        found = printed(path, RATINGS, "--family", "ordinal", "--coding", "sum", *options)
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_residuals_and_predictions_name_their_lines(path, tmp_path):
    model = workflows.fit(TABLE, RATINGS, "ordinal")
    rows = printed(path, RATINGS, "--family", "ordinal", "--residuals")
    assert list(rows["file_line"]) == list(TABLE.index + 2)
    assert list(rows["residual"]) == pytest.approx(list(model.residuals()))

    (new := tmp_path / "new.csv").write_text("subject,f,h,x\ns1,old,low,1\nnobody,old,low,1\n")
    with pytest.raises(FitError, match="--new-levels"):
        run(path, RATINGS, "--family", "ordinal", "--predict", new)
    found = printed(path, RATINGS, "--family", "ordinal", "--predict", new, "--new-levels")
    expected = model.probabilities(pd.read_csv(new), new_levels=True)
    assert found.filter(regex="^p_").to_numpy() == pytest.approx(expected.to_numpy())


def test_a_contrast_may_name_a_coefficient_with_commas(path):
    name = "scale(x, center = 1, scale = FALSE)"
    formula = f"y ~ C(f, contr.sum) + {name} + (1 | subject)"
    found = printed(path, formula, "--contrast", f"C(f, contr.sum)1=2, {name}=-1")["estimate"]
    assert found[3] == pytest.approx(2 * found[1] - found[2])


def test_ml_is_a_keyword_as_it_is_an_option(path):
    formula = "y ~ f + (1 | subject)"
    model = workflows.fit(path, formula, ml=True)
    assert (model.method, model.loglik) == ("ML", workflows.fit(path, formula, reml=False).loglik)
    assert f"Log-likelihood {model.loglik:.3f}" in run(path, formula, "--ml").stdout


def test_only_a_long_fit_shows_progress(path, monkeypatch, tmp_path):
    monkeypatch.setattr("time.monotonic", lambda: 0)
    assert "Fitting" not in run(path, "y ~ f + (1 | subject)").stderr
    monkeypatch.setattr("time.monotonic", count(step=5).__next__)
    done = run(path, "y ~ f + (1 | subject)")
    assert "Fitting: 100%" in done.stderr
    assert "Fitting" not in done.stdout


@pytest.mark.slow
def test_the_figure_is_saved(path, tmp_path):
    run(path, RATINGS, "--family", "ordinal", "--means", "h", "--figure", tmp_path / "fit.pdf")
    assert (tmp_path / "fit.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--csv", "--anova", "--means", "f"], "--csv prints one table"),
        (["--at", "x=1"], "--at is for --means"),
        (["--means", "f", "--at", "x"], "should be a column and values"),
        (["--contrast", "fold"], "should be coefficients with weights"),
        (["--figure", "nowhere/fit.png"], "no folder nowhere"),
        (["--family", "ordinal", "--engine", "lme4"], "lme4 has no ordinal models"),
    ],
)
def test_options_that_cannot_be_followed_are_named(path, options, message):
    with pytest.raises(CotrialError, match=message):
        run(path, RATINGS, *options)
