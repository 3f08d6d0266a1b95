"""Studies in other languages, and with other categories."""

from unicodedata import normalize

import pytest
from helpers.studies import configure, cotrial, read_csv, write_csv
from hypothesis import given
from hypothesis import strategies as st

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.stimuli.paradigms.cloze import Cloze
from cotrial.stimuli.settings import Settings
from cotrial.stimuli.study import Study
from cotrial.text import folded

TARGETS = ("Buße", "Busse", "Tür", "Maße")
FILLERS = ("Katze", "Straße", "Wiese", "Wolke", "Gabel", "Kirche", "Brücke", "Küche")


def german_frames(path, targets=TARGETS, fillers=FILLERS):
    rows = [
        {"frame": f"Am {n}. {month} sahen wir die ___.", "target": word, "role": "target"}
        for n, word in enumerate(targets, 1)
        for month in ("März", "Juli")
    ]
    rows += [
        {"frame": f"Um {n} Uhr fanden sie die ___.", "target": word, "role": "filler"}
        for n, word in enumerate(fillers, 1)
    ]
    write_csv(path, rows)
    return path


def words(path, categories, names):
    roles = ["target"] * 4 + ["practice"] * 2 + ["filler"] * len(names)
    rows = [
        {"word": word, "category": categories[n % 2], "role": roles[n]}
        for n, word in enumerate(names)
    ]
    write_csv(path, rows)
    return path


@pytest.mark.parametrize(
    ("language", "response", "target", "correct", "near_miss"),
    [
        ("de", "Masse", "Maße", 0, 1),
        ("de", "maße.", "Maße", 1, 0),
        ("de", "MAẞE", "Maße", 1, 0),
        ("de", "Tuer", "Tür", 0, 1),
        ("de", "Tu\u0308r", "Tür", 1, 0),
        ("de", "Groesse", "Größe", 0, 1),
        ("fr", "eleve", "élève", 0, 1),
        ("el", "ΟΔΌΣ", "οδός", 1, 0),
        ("el", "οδόσ", "οδός", 1, 0),
        ("tr", "SIR", "sır", 1, 0),
        ("tr", "SIR", "sir", 0, 1),
        ("tr", "İp", "ip", 1, 0),
        ("hi", "लड़की", "लड़का", 0, 1),
        ("hi", "लड़का।", "लड़का", 1, 0),
        ("th", "ดี", "ดู", 0, 1),
        ("zh", "狗", "猫", 0, 0),
        ("ko", "개", "소", 0, 0),
        ("en", "ﬁsh", "fish", 1, 0),
    ],
)
def test_marking_keeps_words_apart(language, response, target, correct, near_miss):
    marks = Cloze(Settings(language=language)).mark(response, target)
    assert marks == {"correct": correct, "near_miss": near_miss}


@given(st.text("aäAÄßẞsSσςΣéeiİ\u0301", max_size=6))
def test_folding_ignores_how_accents_are_stored(text):
    assert folded(normalize("NFD", text)) == folded(text) == folded(folded(text))


def test_a_german_study_has_all_its_targets_and_no_english_item(tmp_path):
    workflows.init(study := tmp_path / "s", frames=german_frames(tmp_path / "f.csv"), language="de")
    rows = workflows.schedule(study)
    assert {row["item"] for row in rows if row["role"] == "target"} == set(TARGETS)
    assert {row["item"] for row in rows} == {*TARGETS, *FILLERS}
    result = workflows.check(study)
    assert (result.problems, Study(study).settings.language) == ([], "de")
    assert any(note.startswith("Still in English, under [cloze]") for note in result.notes)


def test_init_sees_for_itself_that_items_are_not_english(tmp_path):
    table = words(tmp_path / "w.csv", ("living", "nonliving"), ["Hund", "Tisch", "Tiger", "Gabel"])
    done = cotrial("init", tmp_path / "s", "--words", table)
    assert "does not look English" in done.stdout
    assert len(read_csv(tmp_path / "s" / "words.csv")) == 4
    assert list(Study(tmp_path / "s").tasks) == ["categorization"]
    workflows.init(tmp_path / "forced", table, language="en")
    assert len(read_csv(tmp_path / "forced" / "words.csv")) == 4 + 45 + 8
    with pytest.raises(CotrialError, match="a code such as de"):
        workflows.init(tmp_path / "named", table, language="German")


def test_targets_that_differ_in_a_capital_do_not_lose_one(tmp_path):
    frames = german_frames(tmp_path / "f.csv", ("Weg", "weg", "Tür", "Maße"))
    workflows.init(tmp_path / "s", frames=frames)
    configure(tmp_path / "s", cloze={"lags": [1]})
    assert any(
        "'Weg' is also the target 'weg'" in p for p in workflows.check(tmp_path / "s").problems
    )


@pytest.mark.parametrize("categories", [("बड़ा", "बड़ी"), (">5", "<5"), ("maße", "masse")])
def test_categories_and_words_that_are_nearly_alike_stay_apart(tmp_path, categories):
    names = ["Buße", "Busse", "लड़का", "लड़की"]
    workflows.init(tmp_path / "s", words(tmp_path / "w.csv", categories, names))
    items = Study(tmp_path / "s").task("categorization").items
    assert [(item.name, item.answer) for item in items] == list(
        zip(names, categories * 2, strict=True)
    )


def test_rs_na_is_no_normed_answer_or_role(tmp_path):
    rows = [f"{n} saw the {w[0]} ___.,{w},NA,NA,NA" for w in ("owl", "urn") for n in ("We", "I")]
    (tmp_path / "f.csv").write_text("\n".join(["frame,target,role,cloze,answers", *rows]))
    workflows.init(study := tmp_path / "s", frames=tmp_path / "f.csv")
    assert any("no normed answers" in note for note in workflows.check(study).notes)
    (study / "frames.csv").write_bytes((tmp_path / "f.csv").read_bytes())
    for item in Study(study).task("cloze").items:
        assert (item.role, item.normed_answers, item.norms) == ("target", ((), ()), ("", ""))


def test_init_keeps_the_frequencies_that_it_read(tmp_path):
    rows = ["word;category;frequency;length", "dog;living;1,054;0,5", "cup;nonliving;12,000;1"]
    (tmp_path / "w.csv").write_text("\n".join(rows))
    workflows.init(tmp_path / "s", tmp_path / "w.csv")
    items = Study(tmp_path / "s").task("categorization").items
    assert [item.frequency for item in items[:2]] == [1.054, 12]


SIZED = ["whale", "ant", "truck", "pin", "house", "bee", "piano", "coin", "horse", "key"]


def sized_study(tmp_path, **options):
    workflows.init(
        tmp_path / "s", words(tmp_path / "w.csv", ("bigger", "smaller"), SIZED), **options
    )
    configure(tmp_path / "s", tasks=["categorization"], categorization={"lags": [0, 1]})
    return tmp_path / "s"


def everything_read(study):
    paradigm = Study(study).task("categorization").paradigm
    return [paradigm.instructions[0], *(each.instruction for each in paradigm.wordings.values())]


def test_people_and_models_are_asked_the_studys_question_and_check_shows_it(tmp_path):
    question = "Is it bigger or smaller than a shoebox?"
    study = sized_study(tmp_path, question=question)
    assert all(question in text and "kind of" not in text for text in everything_read(study))
    done = cotrial("check", study)
    assert (done.returncode, done.stdout.count(question)) == (0, 2)
    assert "As plain text: whale: bigger" in done.stdout


def test_without_a_question_examples_that_are_no_targets_explain_the_categories(tmp_path):
    study = sized_study(tmp_path)
    examples = "bigger (like house, piano, horse) or smaller (like bee, coin, key)?"
    assert all(examples in text for text in everything_read(study))
    assert any("by examples alone" in note for note in workflows.check(study).notes)

    configure(study, categorization={"question": "Is it bigger or smaller than a truck?"})
    assert any("primes them: truck" in note for note in workflows.check(study).notes)
    configure(study, categorization={"question": ""})
    [problem] = workflows.check(study).problems
    assert problem.startswith("Nobody can tell what bigger or smaller refers to")
