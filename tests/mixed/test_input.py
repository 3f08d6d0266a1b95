"""Awkward tables and formulas, and the `fit` command."""

import csv
import io
import sys
from contextlib import suppress

import numpy as np
import pytest
from helpers.designs import random_table
from helpers.studies import cotrial
from hypothesis import given, settings
from hypothesis import strategies as st

from cotrial import workflows
from cotrial.analysis.mixed.expressions import FUNCTIONS
from cotrial.analysis.mixed.formula import parse
from cotrial.analysis.mixed.variables import Variables
from cotrial.errors import CotrialError, FitError

TABLE = random_table(1)
FORMULA = "rt ~ a + x + (1 | person)"


def test_rows_with_a_missing_value_are_left_out_and_counted():
    holes = TABLE.assign(w=np.nan)
    for row, column in enumerate(["rt", "a", "x", "person"]):
        holes.loc[row, column] = None
    model = workflows.fit(holes, FORMULA)
    assert model.notes == [f"4 of {len(TABLE)} rows lack a value and are left out."]
    assert model.coefficients().equals(workflows.fit(TABLE[4:], FORMULA).coefficients())


def test_a_redundant_column_is_dropped_and_cannot_be_tested():
    model = workflows.fit(TABLE.assign(twice=2 * TABLE["x"]), "rt ~ a + x + twice + (1 | person)")
    assert "dropped: twice" in model.notes[0]
    assert model.loglik == pytest.approx(workflows.fit(TABLE, FORMULA).loglik)
    with pytest.raises(FitError, match="twice cannot be estimated"):
        model.contrast({"twice": 1})
    with pytest.raises(FitError, match="twice was dropped"):
        model.anova()


def test_a_categorical_column_sets_the_reference_and_the_success():
    table = TABLE.assign(y=TABLE["y"].map({0: "yes", 1: "no"}), a=TABLE["a"].astype("category"))
    table["a"] = table["a"].cat.set_categories(["unused", "low", "high", "Mid"])
    model = workflows.fit(table, "y ~ a + x + (1 | person)", "binomial")
    assert list(model.coefficients()["term"]) == ["(Intercept)", "ahigh", "aMid", "x"]
    assert "log-odds that y is 'yes'" in model.notes[0]
    usual = workflows.fit(TABLE, "y ~ a + x + (1 | person)", "binomial")
    assert model.contrast({"x": -1}).value == pytest.approx(
        usual.contrast({"x": 1}).value, abs=1e-4
    )
    assert list(model.anova()["p"]) == pytest.approx(list(usual.anova()["p"]), rel=0.01)
    assert model.anova()["p"][1] == pytest.approx(model.contrast({"x": 1}).p)


@pytest.mark.parametrize(
    ("formula", "columns", "message"),
    [
        ("y ~ x + (1 | person)", {"y": TABLE["x"] > 0}, "separation.* x"),
        (
            "y ~ x + a + (1 | person)",
            {"y": TABLE["y"] | (TABLE["a"] == "low")},
            "of alow are infinite",
        ),
        ("y ~ x + (1 | person)", {"y": 1}, "y is the same in every row"),
        ("rt ~ x + (1 | person)", {"rt": 5.0}, "rt is the same in every row"),
        ("rt ~ x + (1 | person)", {"rt": 2 * TABLE["x"]}, "give the outcome exactly"),
        ("y ~ x + (1 | person)", {"y": TABLE["n"]}, "0 or 1"),
        ("a ~ x + (1 | person)", {}, "An outcome needs numbers"),
        ("rt ~ x + (1 | person)", {"person": "p1"}, "person has one level"),
        ("rt ~ b + (1 | person)", {"b": "p"}, "b is always 'p'"),
        ("rt ~ x + (1 | person)", {"person": range(len(TABLE))}, "cannot be told from the noise"),
        ("rt ~ x + (1 | persn)", {}, "no columns named 'persn'. Did you mean 'person'"),
        ("rt ~ x + (1 | person)", {"x": np.nan}, "0 rows have a value"),
        ("rt ~ log(x) + (1 | person)", {}, r"log\(x\) is not a finite number in row"),
        ("rt ~ log(a) + (1 | person)", {}, "a is not numeric"),
        ("rt ~ person * factor(x) + (1 | item)", {}, "belongs in a random effect"),
        ("rt ~ x + (1 | person) + (1 | person:school)", {}, "form the same groups"),
        ("rt ~ x + (1 | item)", {"rt": TABLE["item"] ** 2}, "hardly varies within"),
        ("rt ~ person + (1 | person)", {}, "cannot tell its variances"),
        ("rt ~ b + (1 + b | person)", {"b": TABLE["person"] < "p2"}, "varies within the group"),
        ("rt ~ x + (1 + x + z | person)", {"z": 2 * TABLE["x"]}, "cannot tell its variances"),
        ("y ~ x + (1 | person)", {"y": TABLE["person"] < "p2"}, "alone decide most outcomes"),
        ("rating ~ x + (1 | person)", {"rating": TABLE["x"] // 1}, "separation"),
        ("rating ~ 0 + a + (1 | person)", {"rating": TABLE["n"]}, "thresholds are its intercepts"),
        ("rating ~ x + (1 | person)", {"rating": TABLE["rt"]}, "takes at most 101"),
        ("rt ~ x + (1 + factor(z) | b)", {"z": TABLE.index % 60}, "the limit is 50"),
        ("rt/y ~ x + (1 | person)", {}, "rt/y is not a finite number in row"),
        ("1000 ~ x + (1 | person)", {}, "1000 names no column"),
        ("poly(rt, 2) ~ x + (1 | person)", {}, "an outcome needs one"),
        ("rt ~ poly(n, 3) + (1 | person)", {}, "more distinct values than its degree"),
        ("rt ~ poly(x, 2.5) + (1 | person)", {}, "a degree from 1 to 9"),
        ("rt ~ scale(x, centre = FALSE) + (1 | person)", {}, "Did you mean 'center'"),
        ("rt ~ scale(x, center = w) + (1 | person)", {}, "should be TRUE or FALSE or a number"),
        ("rt ~ C(a, contr.summ) + (1 | person)", {}, "Did you mean 'contr.sum'"),
        ("rt ~ relevel(a, 'mid') + (1 | person)", {}, "Did you mean 'Mid'"),
        ("rt ~ I(a == 'lo') + (1 | person)", {}, "no row has the value .lo.. Did you mean 'low'"),
        ("rt ~ factor(a, levels = c('low', 'high')) + (1 | person)", {}, "has no level in row"),
        ("rt ~ diag(x) + (1 | person)", {}, "takes one random effect"),
        ("rt ~ I(x" + " + x" * 200 + ") + (1 | person)", {}, "limit of 100 operations"),
        ("-" * 50 + "rt ~ x + (1 | person)", {}, "nests deeper"),
        ("rt ~ x", {}, "no random effects"),
        ("rt ~ rt + (1 | person)", {}, "both sides"),
        ("rt ~ x + (1 | person", {}, r"ends where '\)' should be"),
        ("rt ~ x + 1 | person", {}, r"has '\|'"),
        ("cbind(y, n) ~ x + (1 | person)", {}, "one row for each trial"),
        ("rt ~ offset(x) + (1 | person)", {}, "cannot call offset"),
        ("rt ~ " + "(" * 50 + "x" + ")" * 50, {}, "nests deeper"),
        ("rt ~ " + "*".join("abcdefghijklmnop"), {}, "limit of 500 terms"),
    ],
)
def test_what_cannot_be_fitted_is_named(formula, columns, message):
    family = {"y": "binomial", "rating": "ordinal"}.get(formula.split()[0], "gaussian")
    with pytest.raises(FitError, match=message):
        workflows.fit(TABLE.assign(**columns), formula, family).coefficients()


@pytest.mark.parametrize("terms", ["x + x:a", "a/b", "0 + a * b"])
def test_type_three_tests_need_every_margin(terms):
    with pytest.raises(FitError, match="every part of an interaction"):
        workflows.fit(TABLE, f"rt ~ {terms} + (1 | person)").anova()


def test_a_level_may_be_called_null(tmp_path):
    TABLE.assign(a=TABLE["a"].map({"low": "null", "Mid": 1, "high": 2})).to_csv(tmp_path / "t.csv")
    model = workflows.fit(tmp_path / "t.csv", "rt ~ factor(a) + (1 | person)")
    assert list(model.coefficients()["term"][1:]) == ["factor(a)2", "factor(a)null"]


@pytest.mark.parametrize("code", ["open('{}', 'w')", "I(open('{}', 'w'))", "{{open('{}', 'w')}}"])
def test_a_formula_is_never_run(tmp_path, code):
    with pytest.raises(FitError):
        workflows.fit(TABLE, f"rt ~ {code.format(tmp_path / 'ran')} + (1 | person)")
    assert not (tmp_path / "ran").exists()


@given(
    st.lists(st.sampled_from([*"ab01+-*/:^()|", "||", "2", "log(", "(1|g)", "`", " "]), max_size=12)
)
def test_any_text_parses_or_gets_a_message(pieces):
    try:
        assert parse("y ~ (1|g) + " + "".join(pieces)).random
    except FitError as error:
        assert str(error).strip().endswith((".", ")"))  # noqa: PT017


ARITHMETIC = st.recursive(
    st.sampled_from(["x", "w", "2", "0.5"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*"), inner)
        | st.builds(
            str.format, st.sampled_from(["-{}", "({})", "({})^2", "{}/w", "abs({})"]), inner
        )
    ),
    max_leaves=6,
)


@given(ARITHMETIC)
def test_arithmetic_equals_pythons(text):
    outcome = parse(f"x + {text} ~ (1 | g)").response
    found = Variables().values(outcome, TABLE, np.ones(len(TABLE), dtype=bool))
    expected = eval(f"x + {text}".replace("^", "**"), dict(TABLE))
    assert found == pytest.approx(expected.to_numpy())


@settings(max_examples=200)
@given(
    st.sampled_from(list(FUNCTIONS)),
    st.sampled_from(["x", "a", "n", "flag", "x > 0", "a == b", "poly(x, 2)", "x/0", "a + 'b'"]),
    st.lists(st.sampled_from(["2", "-1", "0", "F", "'low'", "sum", "c(2, 10)", "1:3"]), max_size=2),
)
def test_any_call_is_fitted_or_gets_a_message(function, operand, options):
    call = f"{function}({', '.join([operand, *options])})"
    for formula in (
        f"rt ~ {call} + (1 | person)",
        f"{call} ~ w + (1 | person)",
        f"w ~ (1 | {call})",
    ):
        with suppress(FitError):
            assert np.isfinite(workflows.fit(TABLE[:150], formula).coefficients()["se"]).all()


@pytest.mark.parametrize(
    "saved",
    [
        lambda table: table.to_csv(sep=";", index=False),
        lambda table: table.to_csv(sep=";", decimal=","),
        lambda table: table.to_csv(sep="\t", quoting=csv.QUOTE_ALL),
        lambda table: "\ufeffPilot data\r\n\r\n" + table.to_csv(lineterminator="\r\n\r\n"),
        lambda table: table.rename(columns=str.upper).to_csv(index=False).replace(",", ", "),
        lambda table: table.assign(X=0).to_csv(index=False) + "1,NA,#N/A,1,1,low,p,True,p1,s1,1,0",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, saved):
    (tmp_path / "table.csv").write_bytes(saved(TABLE).encode())
    found = workflows.fit(tmp_path / "table.csv", FORMULA).coefficients()
    assert found.equals(workflows.fit(TABLE, FORMULA).coefficients())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.astype({"x": str}).replace("1.008", "1,008").to_csv(), r"x is '1,008', which is"),
        (TABLE.astype({"x": str}).replace(str(TABLE["x"][3]), "?").to_csv(), r"line 5: x is '\?'"),
        (TABLE.rename(columns={"rt": "rts"}).to_csv(), "no column 'rt'. It has: .*rts"),
        (TABLE.to_csv().replace("low", "Low", 1), "a is 'low', which may be another spelling"),
    ],
)
def test_an_ambiguous_table_is_never_guessed_at(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(CotrialError, match=message):
        workflows.fit(tmp_path / "table.csv", FORMULA)


@pytest.mark.slow
def test_the_command_prints_a_summary_or_csv(tmp_path):
    TABLE.rename(columns={"x": "word length"}).to_csv(path := tmp_path / "table.csv")
    formula = "y ~ a + `word length` + (1 | person)"
    expected = workflows.fit(TABLE, "y ~ a + x + (1 | person)", "binomial")
    done = cotrial(
        "fit", path, formula, "--family", "binomial", "--csv", "--contrast", "alow=1, aMid=-1"
    )
    *rows, contrast = csv.DictReader(io.StringIO(done.stdout))
    assert list(contrast) == ["term", "estimate", "se", "df", "p"]
    assert [row["term"] for row in rows] == ["(Intercept)", "alow", "aMid", "`word length`"]
    assert [float(row["se"]) for row in rows] == pytest.approx(list(expected.coefficients()["se"]))
    assert float(contrast["p"]) == pytest.approx(expected.contrast({"alow": 1, "aMid": -1}).p)

    done = cotrial("fit", path, "rt ~ a + (1 | person) + (1 | flag)", "--ml", "--anova")
    for words in ("ML fit", "converged, singular", "Residual", "Type III"):
        assert words in done.stdout


def test_without_r_the_lme4_engine_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymer4.tidystats.lmerTest", None)
    with pytest.raises(CotrialError, match=r"needs R .*'lme4' extra"):
        workflows.fit(TABLE, FORMULA, engine="lme4")


def test_decimal_commas_are_read_and_a_row_of_totals_is_refused(tmp_path):
    table = random_table(0)[["rt", "person"]].round(2)
    table.to_csv(path := tmp_path / "t.csv", sep=";", decimal=",", index=False)
    fits = (workflows.fit(each, "rt ~ 1 + (1 | person)").loglik for each in (path, table))
    assert next(fits) == pytest.approx(next(fits))
    path.write_text(path.read_text() + "99999;Total\n")
    with pytest.raises(CotrialError, match="row of totals"):
        workflows.fit(path, "rt ~ 1 + (1 | person)")
