"""Studies that are not the starter: another paradigm, another language, and users' own files."""

import re
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomlkit
from helpers.dialogues import Toy
from helpers.oracle import Oracle, probed, traced
from helpers.participant import Participant, stored
from helpers.studies import configure, read_csv, serving, write_csv
from helpers.visitors import Visitor, application
from openpyxl import Workbook

from cotrial import workflows
from cotrial.errors import CotrialError

ROOT = Path(__file__).parents[1]


@pytest.fixture
def lexical(starter):
    shutil.copytree(ROOT / "examples" / "lexical-decision", starter, dirs_exist_ok=True)
    quick = {"fixation_ms": 0, "feedback_ms": 50}
    configure(starter, contact="lab@example.org", ethics="a board", timing=quick)
    return starter


@pytest.mark.slow
def test_lexical_decision_goes_through_the_browser_a_model_and_the_report(
    lexical, page, tiny, monkeypatch
):
    assert workflows.check(lexical).problems == []
    with serving(lexical) as url:
        person = Participant(page, url)
        person.answer()
        person.finish()
    assert stored(lexical) == person.log
    assert {response for *_, response in person.log} == {"word", "nonword"}

    lines = traced(lexical, tiny(), layout="interleaved")
    Oracle(tiny()).check(lines[::7])
    shown = [line["text"] for line in lines if line["list"] == 1 and line["role"] != "control"]
    assert shown == [text for text, *_ in person.log[2:]]
    assert any("attention" in line for line in probed("attention", lexical, tiny(), limit=8))

    workflows.simulate(lexical, 16)
    monkeypatch.setattr(
        "cotrial.analysis.inference.workers._SPREAD_FROM_COST", 0
    )  # To other processes.
    page.goto(workflows.report(lexical).as_uri())
    assert "Simulated participants (16) show facilitation" in page.locator("body").inner_text()
    rows = read_csv(lexical / "report" / "profiles.csv")
    assert {row["task"] for row in rows} == {"lexical_decision"}
    assert {row["agent_kind"] for row in rows} == {"human", "simulated", "base"}
    assert workflows.power(lexical, [16])["exposure_effect"][0] > 0.9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Record\n", "Recrod\n", r"lexical_decision.py, line \d+: ImportError"),
        ('name = "lexical_decision"', 'name = "other"', "needs a subclass of Paradigm with name"),
        ("def items", "def item", "LexicalDecision lacks items"),
        ('("f", "j")', '("f",)', "as many different `keys`"),
        ("category=kind", "category='x'", "'garden' needs its answer as its `category`"),
        ("), kind, texts", "), 'wrod', texts", "the answer 'wrod', which is not word or nonword"),
        ("(string,)", "(string)", "needs its `texts` as a tuple"),
        ("(RESPONSE_TIME, ACCURACY)", "(RESPONSE_TIME)", "needs a comma"),
        ("items.append(", "items.add(", r"line \d+: AttributeError"),
    ],
)
def test_a_mistake_in_a_paradigm_is_named(lexical, old, new, message):
    path = lexical / "lexical_decision.py"
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(CotrialError, match=message):
        workflows.check(lexical)


@pytest.mark.slow
def test_every_key_of_a_wider_choice_is_shown(lexical, page):
    path = lexical / "lexical_decision.py"
    code = path.read_text().replace('"nonword")', '"nonword", "name")')
    path.write_text(code.replace('("f", "j")', '("f", "g", "j")'))
    with (lexical / "strings.csv").open("a") as file:
        file.writelines(f"Ann{a}{b},name,target\n" for a in "aeio" for b in "lmn")
    with serving(lexical) as url:
        Participant(page, url).stimulus()
        shown = dict(entry.split() for entry in page.locator("#hint > span").all_inner_texts())
    assert (list(shown), set(shown.values())) == ([*"FGJ"], {"word", "nonword", "name"})


@pytest.mark.slow
def test_a_study_in_another_language_shows_no_english(tmp_path, tiny):
    def greek(value):
        if isinstance(value, str):
            return re.sub(r"\{\w+\}|[A-Za-z]+", lambda m: m[0] if "{" in m[0] else "λόγος", value)
        if isinstance(value, list):
            return list(map(greek, value))
        return {key: greek(each) for key, each in value.items()}

    words = [f"{first}{second}ρα" for first in "βγδζθκ" for second in "άέήώ"]
    roles = ["target"] * 8 + ["filler"] * 14 + ["practice"] * 2
    rows = zip(words, ["Μικρό", "μεγάλο "] * 12, roles, strict=True)
    write_csv(tmp_path / "w.csv", [{"word": w, "category": c, "role": r} for w, c, r in rows])
    workflows.init(study := tmp_path / "μελέτη", tmp_path / "w.csv")
    texts = tomllib.loads((ROOT / "experiment_server" / "texts.toml").read_text("utf-8"))
    (study / "texts.toml").write_text(tomlkit.dumps(greek(texts)), "utf-8")
    (study / "consent.md").write_text("# {{ title }}\n\nΣυμφωνώ.", "utf-8")
    prompt = {"instruction": "Μικρό ή μεγάλο;", "chat": "{text}"}
    design = {"lags": [0, 5], "exposures": 2, "instructions": ["Διάλεξε."], "prompt": prompt}
    configure(study, title="Λέξεις", language="el", tasks=["categorization"], categorization=design)
    configure(study, questions=[{"id": "age", "text": "Ηλικία;"}])

    with application(study) as app:
        visitor = Visitor(app)
        pages = [visitor.reply.text, visitor.start().reply.text, visitor.answer().reply.text]
        pages += [visitor.submit(step).reply.text for step in ("questions", "complete")]
    for html in pages:
        assert 'lang="el"' in html
        text = re.sub(r"<[^>]*>|&#?\w+;", " ", html).replace(visitor.name, "")
        assert re.findall("[A-Za-z]{2,}", text) == []
    for line in traced(study, tiny(), layout="interleaved", limit=1):
        assert not re.search("[A-Za-z]", line["context"])
        assert line["options"].keys() == {" μικρό", " μεγάλο"}


def workbook(path, rows, *other_sheets):
    """As people keep one: a sheet of notes, and a title and an empty row above the table."""
    book = Workbook()
    book.active.append(["Notes on the items"])
    for number, table in enumerate([rows, *other_sheets], 1):
        sheet = book.create_sheet(f"Table {number}")
        for row in (["My study"], [], [name.title() for name in table[0]]):
            sheet.append(row)
        for row in table:
            sheet.append(list(row.values()))
    book.save(path)
    return path


def test_a_workbook_serves_wherever_a_table_does(study, tmp_path):
    words = read_csv(study / "words.csv")
    for row, word in zip(words, ("null", "NA", "true"), strict=False):
        row["word"] = word
    write_csv(tmp_path / "words.csv", words)
    typed = [row | {"frequency": float(row["frequency"])} for row in words]
    typed[2] |= {"word": True, "category": "Living "}
    typed[-1]["category"] = "non-living"
    frames = [
        r | {"frame": r["frame"].replace("___", "_____")} for r in read_csv(study / "frames.csv")
    ]
    workflows.init(tmp_path / "a", tmp_path / "words.csv", study / "frames.csv")
    books = workbook(tmp_path / "w.xlsx", typed), workbook(tmp_path / "f.XLSX", frames)
    workflows.init(tmp_path / "b", *books)
    for name in "ab":
        configure(tmp_path / name, categorization={"lags": [1]}, cloze={"lags": [1]})
    assert workflows.schedule(tmp_path / "a") == workflows.schedule(tmp_path / "b")
    (tmp_path / "b" / "words.csv").unlink()
    shutil.copy(books[0], tmp_path / "b" / "words.xlsx")
    assert {"null", "NA", "true"} < {row["item"] for row in workflows.schedule(tmp_path / "b")}

    workflows.simulate(study, 4)
    trials = workflows.responses(study).query("task == 'categorization'")[
        ["agent", "item", "rt_ms"]
    ]
    book, formula = (
        workbook(tmp_path / "t.xlsx", trials.to_dict("records")),
        "rt_ms ~ 1 + (1 | agent)",
    )
    pd.testing.assert_frame_equal(
        *(workflows.fit(t, formula).coefficients() for t in (book, trials))
    )
    workflows.simulate(study, 0)
    workflows.import_responses(study, book, columns={"participant": "agent"})
    assert sorted(workflows.responses(study)["rt_ms"]) == sorted(trials["rt_ms"])

    table = Toy(4).write(tmp_path / "d.csv", "table")
    found = [
        workflows.dialogue_analyze(tmp_path / corpus.suffix, corpus=corpus, measures="style").tables
        for corpus in (table, workbook(tmp_path / "d.xlsx", read_csv(table)))
    ]
    pd.testing.assert_frame_equal(found[0]["style"], found[1]["style"])


def test_a_workbook_that_cannot_be_read_says_why(study, tmp_path):
    words = read_csv(study / "words.csv")
    (tmp_path / "old.xls").write_bytes(b"\xd0\xcf\x11\xe0")
    for path, message in [
        (workbook(tmp_path / "two.xlsx", words, words), "on Table 1 and Table 2"),
        (
            workbook(tmp_path / "bad.xlsx", [*words[:2], words[2] | {"role": "x"}]),
            "line 6: the role",
        ),
        (workbook(tmp_path / "none.xlsx", [{"word": "a", "kind": "b"}]), "no column 'category'"),
        (tmp_path / "old.xls", r"is no \.xlsx workbook"),
    ]:
        with pytest.raises(CotrialError, match=message):
            workflows.init(tmp_path / "new", path)


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        (
            "[categorization.wordings.mine]\nplian = ''",
            "mine.plian: no such key. Did you mean 'plain'",
        ),
        ("[paradigms.mine]\nfile = 'x.py'\nlag = [1]", "Did you mean 'lags'"),
        ("[paradigms.mine]\nfile = 'x.py'", "there is no file .*x.py"),
        ("[[families]]\nname = 'qwen 2.5'", "Did you mean 'Qwen2.5'"),
        (
            "[[families]]\nname = 'x'\npairs = [{base = 'a', instrcut = 'b'}]",
            "Did you mean 'instruct'",
        ),
        ("[probes]\nmapping = '{0} {label}'", "mapping must hold"),
    ],
)
def test_a_mistake_in_the_study_file_names_the_nearest_real_thing(starter, addition, message):
    with (starter / "study.toml").open("a", encoding="utf-8") as file:
        file.write(f"\n{addition}\n")
    with pytest.raises(CotrialError, match=message):
        workflows.check(starter)
