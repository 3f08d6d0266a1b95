"""Imported trials: who gave them, and which were answered."""

import json

import pytest
from helpers.studies import imported

from cotrial import workflows
from cotrial.errors import CotrialError


@pytest.fixture
def cases(shared):
    return shared.parent / "cases"


def session(participant, first_ms=500):
    return "".join(f"{participant},{word},{first_ms + n}\n" for n, word in enumerate("abcdabcd"))


HEADER = "subject,word,rt_ms\n"


def test_errors_without_a_time_are_errors(study, cases):
    workflows.import_responses(study, cases / "errors-without-times.csv")
    rows = workflows.responses(study)
    assert (rows["unanswered"].sum(), rows["rt_ms"].isna().sum()) == (0, 6)
    assert rows.query("agent == 'c'")["correct"].mean() == 0.5
    assert rows.query("agent != 'c'")["correct"].mean() == pytest.approx(0.917, abs=0.0005)
    removed = workflows.tables(study)["exclusions"].set_index("rule")["participants"]
    assert removed["Under 80% right"] == 1


@pytest.mark.parametrize(
    ("names", "cells", "correct"),
    [
        ("correct,response", "NA,0,j", 0),
        ("correct,response", "0,0,j", 0),
        ("correct,response", ",1,j", 1),
        ("correct,notes", ",0,", 0),
        ("correct,response", ",0,", None),
        ("correct,response", "None,0,None", None),
        ("correct,response", "-1,0,timeout", None),
        ("correct,response", "0,0,-1", None),
        ("correct,notes", "NA,NA,", None),
    ],
)
def test_a_trial_without_a_time_is_unanswered_only_without_an_answer(study, names, cells, correct):
    rows = imported(study, f"subject,word,rt_ms,{names}\np,cat,500,1,f\np,dog,{cells}\n")
    assert list(rows["unanswered"]) == [0, correct is None]
    assert list(rows["correct"].dropna()) == [mark for mark in (1, correct) if mark is not None]
    assert list(rows["rt_ms"].dropna()) == [500]


def test_many_errors_and_none_with_a_time_or_a_response_are_no_time_outs(study):
    text = "subject,word,rt_ms,correct,response\n" + "p,cat,500,1,f\np,dog,NA,0,NA\n" * 10
    assert imported(study, text)["correct"].mean() == 0.5
    assert imported(study, text + "p,cat,500,0,j\n", replace=True)["unanswered"].sum() == 10


def test_a_response_without_a_time_is_marked_by_the_study(starter):
    rows = imported(starter, HEADER[:-1] + ",resp\np,antelope,500,living\np,alligator,,nonliving\n")
    assert list(rows["correct"]) == [1, 0]


def test_a_spreadsheets_own_words_for_true_and_false_are_marks(study):
    rows = imported(study, "Subject ID;Word;RT [ms];Correct?\np;a;500;WAHR\np;b;600;FALSCH\n")
    assert list(rows["correct"]) == [1, 0]


@pytest.mark.parametrize(
    ("column", "cells", "times"),
    [
        ("rt_ms", ["911", "1,054"], [911, 1054]),
        ("rt_ms", ["5.500", "12.054"], [5500, 12054]),
        ("rt_ms", ["911", "654.321"], [911, 654.321]),
        ("rt_s", ["2", "1.054"], [2000, 1054]),
    ],
)
def test_the_unit_settles_thousands_or_decimals(study, column, cells, times):
    text = f"subject;word;{column}\np;a;{cells[0]}\np;b;{cells[1]}\n"
    assert list(imported(study, text)["rt_ms"]) == times


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (session("p") + "p,NA,NA\n", "line 10: word is 'NA'. Pass it to --skip"),
        (session("p") + "p,NA,900\np,a,NA\n", "line 10: word is 'NA'"),
        (session("p") + "p,#N/A,900\n", "line 10: word is '#N/A'"),
        (session("p") + "nan,a,900\n", "line 10: subject is 'nan'. Fill it in"),
        (session("5.52E+23"), "line 2: .* has rounded this id"),
        (session("p") + session("q") + session("r", 0.5), "line 18: .* one unit"),
        (session("01") + session("1", 600), "Are the participants '01' and '1' the same"),
    ],
    ids=range(7),
)
def test_what_may_mean_something_else_is_refused(study, text, message):
    with pytest.raises(CotrialError, match=message):
        imported(study, HEADER + text)
    assert not (study / "data" / "people").exists()


def test_na_can_be_a_word_or_an_id(study):
    by_r = '"subject","word","rt_ms"\n"p","NA",500\n"p","a",NA\nNA,NA,NA\n'
    assert list(imported(study, by_r)["item"]) == ["NA", "a"]
    assert set(imported(study, HEADER + session("NA"), keep="NA")["agent"]) == {"p", "NA"}


def test_null_is_a_word_in_jspsych_too(study):
    rows = [f"html-keyboard-response,{n},{cells}" for n, cells in enumerate(["+,null", "null,500"])]
    assert list(
        imported(study, "\n".join(["trial_type,trial_index,stimulus,rt", *rows]))["item"]
    ) == ["null"]


def test_psychopys_other_rows_stay_out_after_a_trip_through_r(study):
    text = "participant,expName,word,key.rt,key.corr,key.keys\np,x,NA,NA,NA,NA\n"
    text += "p,x,a,0.5,1,f\np,x,NA,NA,NA,NA\np,x,a,NA,0,None\n"
    rows = imported(study, text)
    assert (list(rows["unanswered"]), rows["lag"].max()) == ([0, 1], 0)


def test_e_primes_accuracy_is_found_beside_its_time(study):
    names = "ExperimentName Subject Session Block Word Stim.ACC Stim.RESP Stim.RT"
    rows = ["x 7 1 1 NULL NULL NULL NULL", "x 7 1 2 a 1 f 500", "x 7 1 3 b 0 j 600"]
    text = "\n".join(["C:\\x.edat3", names, *rows, "x 7 1 4 a 0  0"]).replace(" ", "\t")
    with pytest.raises(CotrialError, match="episode=none --column order=block"):
        imported(study, text)
    rows = imported(study, text, columns={"episode": "none", "order": "block"})
    assert rows[["correct", "rt_ms", "unanswered"]].fillna(-1).to_numpy().tolist() == [
        [1, 500, 0],
        [0, 600, 0],
        [-1, -1, 1],
    ]


def test_jatos_results_are_read_whatever_their_name(study, cases):
    found = workflows.import_responses(study, cases / "jatos-results.txt")
    assert (found.trials, found.participants) == (16, 2)


def test_each_jatos_result_is_one_person(study):
    def result(**first):
        shown = {"trial_type": "html-keyboard-response", "stimulus": "cat", "rt": 500}
        return json.dumps([shown | {"trial_index": 0} | first, shown | {"trial_index": 1}])

    rows = imported(study, "\n".join([result(), result(subject="p"), result()]), "results.txt")
    assert rows["agent"].value_counts().to_dict() == {"results-1": 2, "p": 2, "results-3": 2}


@pytest.mark.parametrize("replace", [False, True])
def test_ids_that_lost_their_zeros_are_the_same_people(study, cases, replace):
    workflows.import_responses(study, cases / "ids-with-zeros.csv")
    notes = workflows.import_responses(study, cases / "ids-resaved.csv", replace=replace).notes
    rows = workflows.responses(study)
    assert rows["agent"].value_counts().to_dict() == {"001": 12, "002": 12, "003": 12}
    assert any("1 as 001" in note for note in notes)


RESPELLED = [("P01", "p01"), ("001", "1"), ("7", "7.0"), ("7", "007"), ("Sub-01", "sub-1")]


@pytest.mark.parametrize(("first", "second"), RESPELLED)
def test_a_respelled_id_overwrites_nobody_unasked_and_stays_erased(study, first, second):
    imported(study, HEADER + session(first))
    with pytest.raises(CotrialError, match=f"other trials of '{first}'"):
        imported(study, HEADER + session(second, 600))
    rows = imported(study, HEADER + session(second, 600), replace=True)
    assert (set(rows["agent"]), rows["rt_ms"].min()) == ({first}, 600)
    workflows.erase(study, first)
    assert imported(study, HEADER + session(second)).empty


def test_the_same_trials_under_another_name_are_pointed_out(study, tmp_path):
    for name in ("ann.csv", "ann (1).csv"):
        (tmp_path / name).write_text(HEADER + session("x"))
        found = workflows.import_responses(study, tmp_path / name, columns={"participant": "none"})
    assert any("two ids" in note and "ann and ann (1)" in note for note in found.notes)


def test_german_words_are_no_repeats_of_each_other(study):
    rows = imported(study, HEADER + "p,Maße,500\np,Masse,500\np,maße,500\n")
    assert list(zip(rows["item"], rows["lag"].fillna(-1), strict=True)) == [
        ("Maße", -1),
        ("Masse", -1),
        ("Maße", 1),
    ]
