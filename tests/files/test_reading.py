"""Tables as R, pandas, spreadsheets and statistics packages save them, through import and fit."""

import csv
import io
import json
import subprocess
from random import Random

import pandas as pd
import pytest
from helpers.studies import read_csv
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from cotrial import workflows
from cotrial.analysis.mixed.formula import parse
from cotrial.analysis.mixed.reading import read_columns
from cotrial.cells import FileMark, Notation, NumberError
from cotrial.errors import CotrialError
from cotrial.stimuli.dialogues.formats import read_corpus
from cotrial.tables import read_table, text_rows, write_spreadsheet
from cotrial.workbooks import read_workbook, write_workbook


def trials():
    """Times on both sides of 1000, and one trial that was not answered."""
    rng, words = Random(1), ["otter", "ladle", "heron", "stool"]
    rows = [
        {"subject": person, "trial": trial, "word": word}
        | {"rt_ms": rng.randint(600, 1400), "correct": int(rng.random() < 0.8)}
        for person in ("a", "b", "c")
        for trial, word in enumerate(rng.sample(words * 2, 8), 1)
    ]
    rows[5] |= {"rt_ms": None, "correct": None}
    return pd.DataFrame(rows)


TRIALS = trials()


@pytest.fixture
def cases(shared):
    return shared.parent / "cases"


def saved(folder, text, name="table.csv"):
    (path := folder / name).write_bytes(text.encode())
    return path


def imported(study, path, **options):
    workflows.import_responses(study, path, **options)
    return workflows.responses(study)


def columns(path, formula="rt_ms ~ correct + (1 | subject) + (1 | word)"):
    return read_columns(path, parse(formula))


def assert_reads_as_trials(study, path):
    names = ["subject", "word", "rt_ms", "correct"]
    rows = imported(study, path, replace=True).rename(columns={"agent": "subject", "item": "word"})
    for found in (rows.sort_values(["subject", "position"]), columns(path)):
        found = found[names].reset_index(drop=True)
        pd.testing.assert_frame_equal(found, TRIALS[names], check_dtype=False)


def written(separator, nothing, number, quote=str):
    def cell(value):
        if isinstance(value, str):
            return quote(value)
        return nothing if pd.isna(value) else number(value)

    rows = [list(TRIALS), *TRIALS.to_numpy(object)]
    return "".join(separator.join(map(cell, row)) + "\r\n" for row in rows)


def with_marks(value, thousands, decimal):
    return f"{value:,.2f}".translate({ord(","): thousands, ord("."): decimal})


SAVED_BY = {
    "German Excel": written(";", "#NV", lambda n: with_marks(n, ".", ",")),
    "French Excel": written(";", "#N/A", lambda n: with_marks(n, "\u202f", ",")),
    "Swiss Excel": written(";", "", lambda n: with_marks(n, "’", ".")),
    "English Excel": written(",", "#N/A", lambda n: f'"{n:,.2f}"') + ",,,,\r\n,,,,\r\n",
    "Dutch SPSS": written(";", " ", lambda n: with_marks(n, "", ",").removeprefix("0")),
    "SPSS through Excel": written("\t", "#NULL!", "{:.2f}".format),
    "Stata": written("\t", ".", "{:g}".format) + ".\t.\t.\t.\t.\n",
    "Stata's kinds of missing": written(",", ".a", "{:g}".format),
    "MATLAB": written(",", "NaN", "{:.4e}".format) + "<missing>,NaN,<undefined>,NaN,NaN\n",
    "Python": written(",", "None", str) + "None,None,None,None,None\n",
    "SQL": written("|", "NULL", "{:g}".format),
    "spaces": written("   ", "NA", "{:g}".format),
    "pandas with empty rows": TRIALS.reindex(range(27)).to_csv(),
    "pandas with nan": TRIALS.reindex(range(27)).to_csv(na_rep="nan"),
    "pandas twice": TRIALS.reindex(range(27)).to_csv(index_label="Unnamed: 0", na_rep="<NA>"),
    "cat": "".join("\ufeff" + own.to_csv(index=False) for _, own in TRIALS.groupby("subject")),
    "a separator after each row": written(",", "", str)
    .replace("\r", ",\r")
    .replace(",\r", "\r", 1),
}


@pytest.mark.parametrize("tool", SAVED_BY)
def test_import_and_fit_read_what_a_tool_saved(study, tool):
    assert_reads_as_trials(study, saved(study.parent, SAVED_BY[tool]))


@pytest.mark.slow
def test_import_and_fit_read_whatever_r_writes(study, tmp_path, rscript):
    TRIALS.to_csv(tmp_path / "in.csv", index=False)
    script = r"""
        d <- read.csv("in.csv")
        d$rt_ms <- d$rt_ms + 0.0
        gaps <- d[c(1:24, NA, NA), ]
        notes <- cbind(d, notes = c('said "no", twice', rep("", 23)))
        blank <- cbind(d, notes = "")
        for (name in c("d", "gaps", "notes", "blank")) {
          x <- get(name)
          out <- function(n) paste0("r-", name, n, ".txt")
          write.table(x, out(1))
          write.table(x, out(2), sep = "\t")
          write.table(x, out(3), sep = "\t", col.names = NA)
          write.table(x, out(4), row.names = FALSE)
          write.table(x, out(5), sep = ";", dec = ",", qmethod = "double")
          write.table(x, out(6), sep = ",", qmethod = "double")
          write.csv(x, out(7))
          write.csv2(x, out(8))
          write.csv(x, out(9), row.names = FALSE, na = "")
        }
        write.table(gaps, "r-bare1.txt", quote = FALSE)
        write.table(gaps, "r-bare2.txt", quote = FALSE, sep = "\t")
        write.csv(gaps, "r-bare3.txt", quote = FALSE)
    """
    subprocess.run([rscript, saved(tmp_path, script, "write.R")], cwd=tmp_path, check=True)
    paths = sorted(tmp_path.glob("r-*.txt"))
    assert len(paths) == 39
    for path in paths:
        assert_reads_as_trials(study, path)


def test_rs_row_names_shift_no_column(study, cases):
    model = workflows.fit(cases / "r-row-names.txt", "rt ~ 1 + (1 | word)")
    assert model.coefficients()["estimate"][0] == pytest.approx(856.6, abs=0.05)
    theirs = pd.read_csv(cases / "r-write-table.txt", sep=" ")
    ours = imported(study, cases / "r-write-table.txt")
    assert sorted(ours["rt_ms"].dropna()) == sorted(theirs["rt_ms"].dropna())


def test_a_time_with_a_thousands_separator_is_never_a_fraction(study, cases):
    path = cases / "thousands-dot.csv"
    notes = workflows.import_responses(study, path).notes
    assert any("line 4: 1.111 was read as 1111 ms" in note for note in notes)
    assert workflows.responses(study)["rt_ms"].mean() == pytest.approx(924, abs=0.5)
    with pytest.raises(CotrialError, match=r"line 4: rt_ms is '1\.111', which is either 1111 or"):
        workflows.fit(path, "rt_ms ~ 1 + (1 | participant)")


def test_rows_of_na_are_no_trials(study, cases):
    rows = imported(study, cases / "empty-rows-from-r.csv")
    assert (len(rows), set(rows["agent"]), rows["item"].nunique()) == (8, {"p1"}, 4)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("g,y\na,1.054\nb,2.5\n", [1.054, 2.5]),
        ("g,y\na,6.543\nb,6.120\n", [6.543, 6.12]),
        ("g;y\na;1,054\nb;,5\n", [1.054, 0.5]),
        ("g;y;z\na;1,054;0,5\nb;2,100;1\n", [1.054, 2.1]),
        ("g;y\na;1.054\nb;1.234.567\n", [1054, 1234567]),
        ("g;y\na;1.054\nb;2.001,5\n", [1054, 2001.5]),
        ("g,y\na,−5\nb,1 054\n", [-5, 1054]),
        ("g,y\na,5\nb,6\nc,-99e0\n", [5, 6, -99]),
    ],
)
def test_a_column_shows_how_to_read_its_numbers(tmp_path, text, values):
    assert list(columns(saved(tmp_path, text), "y ~ 1 + (1 | g)")["y"]) == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g,y\na,911\nb,1.054\n", "line 3: y is '1.054', which is either 1054 or"),
        ("g;y\na;2.500\nb;1.054\n", "line 2: y is '2.500', which is either"),
        ("g\ty\tz\na\t2.500\t0,5\nb\t1.054\t1\n", "line 2: y is '2.500', which is either"),
        ('g,y\na,"1,054"\nb,"2,500"\n', "line 2: y is '1,054', which is either"),
        ("g,y\na,1_000\nb,2\n", "line 2: y is '1_000', which is not a plain number"),
        ("g,y\na,500\nb,600\nc,-99\n", "line 4: .* a code for a missing value"),
        ("g,y\na,500\nb,600\nc,9999.00\n", "line 4: .* a code for a missing value"),
        ("g,y\na,nan\nnan,5\n", "line 3: g is 'nan', which this file also writes for"),
        ("g,y\n001,5\n1,6\n", "line 3: g is '1', which may be another spelling of '001'"),
        ("g,y\n1,690,5\n2,700,5\n", "line 2: more cells than the header"),
        ("g\ty\tz\n1\ta\t5\t\n2\tb\t6\t\n", "line 2: every row has one cell more"),
        ("g y z\na 5 6\nb 7\n", "line 3: fewer cells than the header"),
    ],
)
def test_what_can_be_read_in_two_ways_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(CotrialError, match=message):
        columns(saved(tmp_path, text), "y ~ 1 + (1 | g)")


@pytest.mark.parametrize(
    ("groups", "levels"),
    [
        ("a #N/A NaN <NA> None", {"a", "None"}),
        ("1.1 1.10 . nan", {"1.1", "1.10"}),
        ("a . ,", {*"a.,"}),
    ],
)
def test_a_word_for_nothing_is_no_group(tmp_path, groups, levels):
    text = "g\ty\n" + "".join(f"{group}\t5\n" for group in groups.split())
    assert set(columns(saved(tmp_path, text), "y ~ 1 + (1 | g)")["g"].dropna()) == levels


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=6),
    st.sampled_from([0, 1, 2, 4]),
    st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
)
def test_a_number_is_read_rightly_or_refused(digits, places, marks):
    values = [each / 10**places for each in digits]
    cells = [f"{v:,.{places}f}".translate(dict(zip(b",.", marks, strict=True))) for v in values]
    notation = Notation.of(cells, FileMark(""))
    for cell, value in zip(cells, values, strict=True):
        try:
            assert notation.number(cell) == value
        except NumberError:
            assert (places, len(str(abs(int(value))))) in [(0, 4), (0, 5), (0, 6)]


def test_a_workbooks_numbers_are_sure_and_its_text_is_not(tmp_path):
    def book(value):
        workbook = Workbook()
        for row in (["g", "y"], ["a", 911], ["b", value]):
            workbook.active.append(row)
        workbook.save(tmp_path / "table.xlsx")
        return columns(tmp_path / "table.xlsx", "y ~ 1 + (1 | g)")

    assert list(book(1.054)["y"]) == [911, 1.054]
    with pytest.raises(CotrialError, match="either 1054"):
        book("1.054")


LONG = "private " * 5000


@pytest.mark.parametrize(
    "text",
    [
        ",".join(f"{n} {LONG[:200]}" for n in range(500)),
        f"subject,word,rt_ms,{LONG}\na,cat,{LONG},1\n",
        f"subject,word,rt_ms,role,category\na,cat,500,{LONG},living\n",
        f"subject,word,rt_ms,correct,category\na,cat,500,{LONG},{LONG}\n",
        f"subject,word,rt_ms\n{LONG},cat,500\n{LONG.upper()},cat,5x\n",
        json.dumps([{f"{n} {LONG[:200]}": LONG} for n in range(50)]),
        json.dumps({LONG: [{"role": LONG}]}),
    ],
    ids=range(7),
)
def test_no_message_quotes_more_than_a_few_words(study, text):
    path = saved(study.parent, text)
    for read in (
        lambda: workflows.import_responses(study, path),
        lambda: workflows.fit(path, "rt_ms ~ 1 + (1 | subject)"),
        lambda: workflows.init(study.parent / "new", path),
        lambda: read_corpus(path),
    ):
        with pytest.raises(CotrialError) as refusal:
            read()
        assert len(str(refusal.value).replace(str(path), "")) < 450


@given(st.lists(st.text("x=+'\",; \t\r\n", max_size=6), min_size=1, max_size=4))
def test_any_text_stays_one_inert_cell_and_comes_back(texts):
    file = io.StringIO(newline="")
    write_spreadsheet(file, ["n", "text"], [{"n": n, "text": t} for n, t in enumerate(texts)])
    theirs = list(csv.reader(io.StringIO(file.getvalue(), newline="")))[1:]
    ours = [row for _, row in text_rows("t", file.getvalue(), ["text"]).rows]
    assert [row[1].removeprefix("'") for row in ours] == texts
    assert ours == theirs
    assert not any(cell.lstrip().startswith(("=", "+")) for row in theirs for cell in row)


def test_a_carriage_return_survives_export_and_import(study, tmp_path):
    typed = ["x\r=1+1", "\r=1+1", " a\r\nb", "_x000D_"]
    workflows.simulate(study, 1)
    rows = workflows.responses(study).query("task == 'cloze'").head(4)
    rows = rows.assign(agent_kind="human", response=typed).to_dict("records")
    with (tmp_path / "first.csv").open("w", encoding="utf-8", newline="") as file:
        write_spreadsheet(file, rows[0], rows)
    workflows.simulate(study, 0)
    assert list(imported(study, tmp_path / "first.csv")["response"]) == typed

    workflows.export(study, tmp_path / "out")
    export = tmp_path / "out" / "data" / "source-people_data.csv"
    assert [row["response"] for row in read_csv(export)] == [typed[0], f"'{typed[1]}", *typed[2:]]
    workflows.init(tmp_path / "other")
    assert list(imported(tmp_path / "other", export)["response"]) == typed
    write_workbook(tmp_path / "book.xlsx", {"a": [{"x": text} for text in typed]})
    assert [row for _, [row] in read_workbook(tmp_path / "book.xlsx")["a"]][1:] == typed


def test_a_table_of_bonuses_is_read_in_any_locale(tmp_path):
    path = saved(tmp_path, "participant;amount\na;1,50\nb;2\nNA;NA\n")
    assert [r.number("amount") for r in read_table(path, ("participant", "amount"))] == [1.5, 2]
