"""Factorial data from elsewhere, with and without the study having their items."""

import pytest
from helpers.published_judgments import blimp_choices, lau_ratings
from helpers.studies import configure, read_csv, write_csv
from helpers.visitors import Visitor, application

from cotrial import workflows
from cotrial.errors import CotrialError

PEOPLE = "data/source-people_data.csv"


@pytest.fixture
def judgments(tmp_path):
    workflows.init(tmp_path / "judgments", template="acceptability")
    return tmp_path / "judgments"


def imported(study, rows, **options):
    write_csv(file := study / "lab.csv", rows)
    return " ".join(workflows.import_responses(study, file, **options).notes)


def of_list(study, number):
    rows = workflows.schedule(study, layout="interleaved")
    return [row for row in rows if row["list"] == number and row["role"] != "practice"]


def ratings(people=4, items=6):
    return [
        {"subject": f"s{person}", "item": item, "condition": "ab"[(person + item) % 2]}
        | {"rating": 2 + 3 * ((person + item) % 2) + item % 2, "length": f"{item + 3} words"}
        for person in range(people)
        for item in range(items)
    ]


def test_the_studys_own_sentences_get_its_conditions_columns_marks_and_lists(judgments):
    lists = {"a": of_list(judgments, 2), "b": of_list(judgments, 7)[::-1]}
    rows = [
        {"Subject": who, "Sentence": trial["text"].upper(), "Rating": 7}
        for who, trials in lists.items()
        for trial in trials
    ]
    assert "took none of its lists, and are analysed apart: b" in imported(judgments, rows)
    found = workflows.responses(judgments).astype(object).fillna("")
    for who, trials in lists.items():
        own = found[found["agent"] == who].to_dict("records")
        for name in ("item", "text", "role", "dependency", "clause", "verb"):
            assert [row[name] for row in own] == [trial[name] or "" for trial in trials]
        marks = {"high": 1, "low": 0, "": ""}
        assert [row["correct"] for row in own] == [marks[trial["answer"]] for trial in trials]
    assert set(zip(found["agent"], found["schedule"], found["list"], strict=True)) == {
        ("a", lists["a"][0]["schedule"], 2),
        ("b", "imported", 1),
    }


def test_a_condition_is_kept_with_what_describes_the_items_and_nothing_personal(study):
    rows = [
        row | {"email": f"{row['subject']}@example.org", "mood": n}
        for n, row in enumerate(ratings())
    ]
    notes = imported(study, rows, task="survey")
    for words in ("identify a person: email", "--keep-column: mood", "a (12), b (12)"):
        assert words in notes
    found = workflows.responses(study)
    for name in ("condition", "rating", "length"):
        assert sorted(zip(found["agent"], found["item"], found[name], strict=True)) == sorted(
            (row["subject"], str(row["item"]), row[name]) for row in rows
        )
    assert not {"email", "mood"} & set(found)
    with pytest.raises(CotrialError, match="could identify a person"):
        imported(study, rows, task="survey", keep_columns=["email"])
    means = workflows.tables(study)["condition_means"]
    assert dict(zip(means["condition"], means["mean"], strict=True)) == {"a": 2.5, "b": 5.5}
    workflows.erase(study, "s0")
    imported(study, rows, task="survey")
    assert set(workflows.responses(study)["agent"]) == {"s1", "s2", "s3"}


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"rating": "3.5"}, {}, "line 2: the rating is '3.5', which is no whole number"),
        ({"condition": "", "role": "target"}, {}, "line 2: the item '0' has no level of condition"),
        ({}, {"factors": ["size"]}, "no columns named 'size'"),
        ({}, {"task": "cloze", "factors": ["condition"]}, "has no factors"),
    ],
)
def test_what_cannot_be_read_is_named_and_nothing_is_stored(study, change, options, words):
    first, *others = (row | {"role": "target"} for row in ratings())
    with pytest.raises(CotrialError, match=words):
        imported(study, [first | change, *others], **options)
    assert not list(study.glob("data/people/*"))


def test_a_choice_is_read_by_its_sentence_whichever_came_first(tmp_path):
    pairs = [{"item": n, "text": f"Good {n}.", "alternative": f"Bad {n}."} for n in range(4)]
    write_csv(tmp_path / "pairs.csv", pairs)
    workflows.init(study := tmp_path / "s", template="acceptability", items=tmp_path / "pairs.csv")
    rows = [
        {"subject": "p", "text": "Good 0.", "alternative": "Bad 0.", "choice": 1},
        {"subject": "p", "text": "Bad 1.", "alternative": "Good 1.", "choice": 1},
        {"subject": "p", "text": "Bad 2.", "alternative": "Good 2.", "choice": "Good 2."},
    ]
    imported(study, rows)
    found = workflows.responses(study)
    assert list(zip(found["text"], found["chose_text"], strict=True)) == [
        *(("Good 0.", 1), ("Good 1.", 0), ("Good 2.", 1))
    ]


def test_keyed_choices_keep_their_times_and_marks(study):
    rows = [
        {"subject": row["subject"], "word": f"zq{row['item']}", "case": row["condition"]}
        | {"rt_ms": 500 + 10 * row["item"], "correct": int(row["item"] > 0)}
        for row in ratings()
    ]
    imported(study, rows, task="decisions", factors=["case"])
    found = workflows.responses(study).sort_values(["agent", "position"])
    assert found[["item", "case", "rt_ms", "correct"]].to_numpy().tolist() == [
        [row["word"], row["case"], row["rt_ms"], row["correct"]] for row in rows
    ]


def test_an_export_comes_back_cell_for_cell_in_any_study(judgments, study, tmp_path):
    configure(judgments, contact="lab@example.org", ethics="a board", checks=[])
    with application(judgments) as app:
        for point in "25":
            Visitor(app).start().answer(response=point)
    workflows.export(judgments, tmp_path / "first", xlsx=False)
    workflows.init(twin := tmp_path / "twin", template="acceptability")
    before = read_csv(tmp_path / "first" / PEOPLE)

    def ordered(rows):
        own = ([row[name] for name in before[0]] for row in rows)
        return sorted(own)

    for other in (twin, study):
        workflows.import_responses(other, tmp_path / "first" / PEOPLE)
        workflows.export(other, out := tmp_path / f"{other.name}-out", xlsx=False)
        assert ordered(read_csv(out / PEOPLE)) == ordered(before)
    workflows.import_responses(twin, out / PEOPLE)
    workflows.init(third := tmp_path / "third")
    notes = workflows.import_responses(third, out / PEOPLE).notes
    assert "Its factors are dependency and clause." in " ".join(notes)


@pytest.mark.slow
def test_blimps_people_are_right_as_often_as_published(shared, study):
    imported(study, blimp_choices(shared), task="blimp", factors=["none"])
    [mean] = workflows.tables(study)["condition_means"]["mean"]
    assert mean == pytest.approx(0.885, abs=0.001)


@pytest.mark.slow
def test_laus_ratings_agree_between_contexts_as_published(shared, study):
    imported(study, lau_ratings(shared), task="lau", factors=["setting"])
    found = workflows.responses(study)
    means = found.groupby(["item", "setting"])["rating"].mean().unstack()
    assert (len(means), means["none"].corr(means["real"])) == (250, pytest.approx(0.940, abs=0.001))


def test_jspsychs_buttons_count_from_0_and_a_screen_without_an_item_is_named(study):
    rows = [
        {"trial_type": "html-button-response", "trial_index": n, "subject": "p", "rt": 900}
        | {"stimulus": f"<p>Sentence {n}.</p>", "item": n or "", "response": n}
        for n in range(4)
    ]
    options = {"task": "survey", "response": "rating"}
    with pytest.raises(CotrialError, match="does not say what 2 stands for"):
        imported(study, rows, recode={"1": "2"}, **options)
    assert "no item: 1 screens" in imported(study, rows, **options)
    assert list(workflows.responses(study)["rating"]) == [2, 3, 4]
    imported(study, rows, columns={"item": "none"}, replace=True, **options)
    assert list(workflows.responses(study)["rating"]) == [1, 2, 3, 4]
