"""People's data from other tools."""

import json

import pandas as pd
import pytest
from helpers.studies import cotrial, imported, read_csv, write_csv
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cotrial import workflows
from cotrial.errors import CotrialError

PLAIN = "subject,word,rt_ms\n1,cat,500\n1,null,600\n1,Cat ,450\n"


@pytest.mark.slow
def test_ds003789_gives_its_own_lags_and_the_reference_fits(starter, shared):
    path = shared / "humans" / "ds003789" / "trials.csv"
    source = pd.read_csv(path)
    source.drop(columns=["exposure", "lag"]).sample(frac=1, random_state=0).to_csv(
        starter / "shuffled.csv", index=False
    )
    assert "6,912 trials of 32" in cotrial("import", starter, starter / "shuffled.csv").stdout
    rows = workflows.responses(starter).sort_values(["agent", "episode", "position"])
    assert list(rows["exposure"]) == list(source["exposure"])
    assert list(rows["lag"].fillna(-1)) == list(source["lag"].fillna(-1))

    page = workflows.report(starter).read_text(encoding="utf-8")
    simple = pd.read_csv(starter / "report" / "simple_models.csv")
    assert list(simple["rows"][:2]) == [6860, 6860]
    assert list(simple["estimate"][:3]) == pytest.approx([-136.477, -219.746, 4.981], abs=1e-3)
    assert list(simple["se"][:3]) == pytest.approx([10.264, 10.255, 1.594], abs=1e-3)
    assert list(simple.loc[3, ["estimate", "se"]]) == pytest.approx([3.1, 2.2], abs=0.05)
    assert all(words in page for words in ("4.981", "3.096", "cannot be told from position"))
    profiles = read_csv(starter / "report" / "profiles.csv")
    assert [(row["estimand"], row["direction"], row["lag_dependence"]) for row in profiles] == [
        ("raw", "facilitation", "decays"),
        ("adjusted", "facilitation", "undetermined"),
    ]


def test_jspsych_files_lose_their_fixations_and_keep_missed_trials(starter, shared):
    workflows.import_responses(starter, sorted((shared / "humans" / "jspsych").glob("*_[kt]*.*")))
    people = dict(iter(workflows.responses(starter).groupby("agent")))
    for version in ("pre_v8", "v8"):
        assert list(people[f"{version}_keyboard_response"]["lag"][4:]) == [3] * 12
    assert list(people["v8_timeline_variables"]["rt_ms"][:3]) == [1398, 255, 64]
    trials = json.loads((shared / "humans/jspsych/pre_v8_timeline_variables.json").read_text())
    times = [trial["rt"] for trial in trials if trial.get("rt")]
    assert list(people["pre_v8_timeline_variables"]["rt_ms"]) == times


def test_psychopy_and_pavlovia_times_are_seconds(starter, shared):
    online, desktop = (
        next((shared / "humans" / d).glob("*.csv")) for d in ("pavlovia", "psychopy")
    )
    with pytest.raises(CotrialError, match=r"the rt could be .*partz_no_partm\.rt or security"):
        workflows.import_responses(starter, online, columns={"item": "test"})
    workflows.import_responses(starter, online, columns={"item": "test", "rt": "Partz_no_partm.rt"})
    source = pd.read_csv(online).dropna(subset="test")
    rows = workflows.responses(starter)
    assert list(rows["rt_ms"]) == pytest.approx(list(1000 * source["Partz_no_partm.rt"]))
    assert (set(rows["agent"]), list(rows["response"])) == (
        {"P001"},
        list(source["Partz_no_partm.keys"]),
    )
    with pytest.raises(CotrialError, match=r"line 2: mouse\.time is '\["):
        workflows.import_responses(
            starter, desktop, columns={"item": "cue_text", "rt": "mouse.time"}
        )
    clock = {"item": "cue_text", "rt": "trial.stopped"}
    with pytest.raises(CotrialError, match="milliseconds or seconds"):
        workflows.import_responses(starter, desktop, columns=clock)
    assert (
        workflows.import_responses(starter, desktop, columns=clock, unit="s", task="cue").trials > 3
    )


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=8), min_size=1, max_size=3))
def test_exposure_and_lag_follow_their_definitions(study, blocks):
    trials = [(number, word) for number, block in enumerate(blocks) for word in block]
    text = "pid,block,word,rt_s\n" + "".join(f"p,{block},{word},0.5\n" for block, word in trials)
    rows, words = imported(study, text, replace=True), [word for _, word in trials]
    for index, row in enumerate(rows.fillna({"exposure": 0, "lag": -1}).itertuples()):
        earlier = [i for i in range(index) if words[i] == row.item]
        assert row.exposure == (len(earlier) + 1 if words.count(row.item) > 1 else 0)
        assert row.lag == (index - earlier[-1] - 1 if earlier else -1)
        assert row.interrupted == bool(earlier and trials[earlier[-1]][0] != trials[index][0])
        assert row.rt_ms == 500


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PLAIN.replace("rt_ms", "rt"), {}, "milliseconds or seconds"),
        (PLAIN.replace("Cat ", "cat."), {}, r"are 'cat' and 'cat\.' the same"),
        (PLAIN + "".join(f"1,{w},500\n" for w in [*"abcd", "Take a break"]), {}, "may be no trial"),
        ("pid,session,word,rt_ms\n1,1,a,500\n1,2,a,500\n", {}, "several sessions"),
        (PLAIN, {"where": ["a=b"]}, "are dictionaries"),
        (PLAIN, {"unit": "s"}, "median time is 500,000 ms"),
        (PLAIN.replace("600", "6OO"), {}, "line 3: rt_ms is '6OO'"),
        (PLAIN.replace("subject", "who"), {}, "--column participant=COLUMN"),
        (PLAIN.replace("word", "string"), {}, "--column item=COLUMN. It has: subject, string"),
        (PLAIN, {"columns": {"itme": "word"}}, "Did you mean 'item'"),
        (PLAIN, {"where": {"subject": "2"}}, "has no trials"),
        (PLAIN, {"task": "../x"}, "small letters"),
        ("pid,trial,word,rt_ms\n1,1,a,500\n1,1,b,500\n", {}, "line 3: .* trial 1 twice"),
        ("pid,trial,word,rt_ms\n1,1,a,500\n1,4,a,500\n", {}, "line 3: the trial numbers skip"),
        ("pid,acc,word,rt_ms\n1,living,a,500\n", {}, "acc is 'living'"),
    ],
)
def test_what_would_be_a_guess_is_refused(study, text, options, message):
    with pytest.raises(CotrialError, match=message):
        imported(study, text, **options)
    assert not (study / "data" / "people").exists()


def test_removed_trials_still_count_towards_a_lag(study):
    text = "pid,trial,word,rt_ms\n1,4,a,500\n1,1,a,500\n"
    assert imported(study, text, gaps="trials")["lag"].max() == 2
    assert imported(study, text, gaps="ignore", replace=True)["lag"].max() == 0


def test_a_second_import_overwrites_nobody_unasked(study):
    assert list(imported(study, PLAIN)["item"]) == ["cat", "null", "cat"]
    assert len(imported(study, PLAIN)) == 3
    with pytest.raises(CotrialError, match="other trials of '1'"):
        imported(study, PLAIN.replace("500", "501"))
    assert len(imported(study, PLAIN.replace("500", "501"), task="second")) == 6


def test_exports_of_two_tasks_add_up_and_overwrite_nothing(study, tmp_path):
    for task in ("one", "two"):
        workflows.init(other := tmp_path / task)
        imported(other, PLAIN, task=task)
        workflows.export(other, tmp_path / f"{task}-out")
    files = sorted(tmp_path.glob("*-out/data/source-people_data.csv"))
    assert workflows.import_responses(study, files).trials == len(workflows.responses(study)) == 6
    with pytest.raises(CotrialError, match="other trials of '1' in the task 'one'"):
        imported(study, files[0].read_text().replace("600", "601"))


def test_a_word_that_is_never_answered_is_a_trial_or_feedback_only_if_you_say(study):
    rows = zip(["cat", "<p>dog</p>", "pig"] * 2, ["500", "null", "600"] * 2, strict=True)
    text = "trial_type,trial_index,stimulus,rt\n" + "".join(
        f"html-keyboard-response,{index},{word},{rt}\n" for index, (word, rt) in enumerate(rows)
    )
    with pytest.raises(CotrialError, match="'dog' is shown 2 times, and never answered"):
        imported(study, text)
    assert imported(study, text, keep="dog")["lag"].max() == 2
    assert imported(study, text, skip="dog", replace=True)["lag"].max() == 1


def test_a_decimal_comma_is_read_unless_it_could_be_a_thousands_separator(study):
    assert list(imported(study, "pid;word;rt_s\n1;a;0,532\n1;b;1,250\n")["rt_ms"]) == [532, 1250]
    with pytest.raises(CotrialError, match="rt_s is '1,250'"):
        imported(study, "pid;word;rt_s\n2;a;1,250\n")
    with pytest.raises(CotrialError, match=r"rt_ms is '1\.250'"):
        imported(study, "pid;word;rt_ms\n2;a;532,5\n2;b;1.250\n")


def test_a_prolific_id_becomes_a_pseudonym_and_can_be_erased(study):
    prolific = "5f" * 12
    [agent] = set(imported(study, PLAIN.replace("\n1,", f"\n{prolific},"))["agent"])
    assert agent.startswith("imported-")
    assert not any(prolific in path.read_text() for path in study.glob("data/people/*/*.json"))
    workflows.erase(study, prolific)
    assert workflows.responses(study).empty
    assert imported(study, PLAIN, f"{prolific}_task.csv", columns={"participant": "none"}).empty


def test_the_studys_own_lists_from_another_tool_are_matched(study, tmp_path):
    workflows.simulate(study, 6)
    source = workflows.responses(study).query("task == 'categorization'")
    table = source[["agent", "item", "response", "rt_ms"]].assign(agent=source["agent"].str[-2:])
    write_csv(tmp_path / "own.csv", table.rename(columns={"agent": "subject"}).to_dict("records"))
    (tmp_path / "typo.csv").write_text((tmp_path / "own.csv").read_text() + "01,Pause,f,900\n")
    with pytest.raises(CotrialError, match="those of categorization, but not 'pause'"):
        workflows.import_responses(study, tmp_path / "typo.csv")
    workflows.import_responses(study, tmp_path / "own.csv")
    rows = (
        workflows.responses(study)
        .query("agent_kind == 'human'")
        .sort_values("agent", kind="stable")
    )
    columns = ["schedule", "task", "list", "episode", "position", "role", "lag", "correct", "text"]
    pd.testing.assert_frame_equal(
        *(each[columns].reset_index(drop=True) for each in (rows, source))
    )


def test_a_list_with_its_errors_removed_keeps_its_exposures_and_lags(starter, tmp_path):
    workflows.simulate(starter, 4)
    source = workflows.responses(starter).query("task == 'categorization' and correct == 1")
    source[["agent", "item", "rt_ms", "correct"]].to_csv(tmp_path / "right.csv", index=False)
    found = workflows.import_responses(
        starter, tmp_path / "right.csv", columns={"participant": "agent"}
    )
    assert any("No answer is wrong" in note for note in found.notes)
    rows = workflows.responses(starter).query("agent_kind == 'human' and role == 'target'")
    sure, columns = rows.query("interrupted == 0"), ["agent", "item", "rt_ms", "exposure", "lag"]
    assert len(sure.merge(source, on=[*columns, "schedule"])) == len(sure) > 0.99 * len(rows)


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    """Simulated trials of the starter's lists, with columns as another tool might name them."""
    workflows.init(folder := tmp_path_factory.mktemp("lists"))
    workflows.simulate(folder, 6)
    rows = workflows.responses(folder).query("role != 'practice'")
    return rows.rename(columns={"agent": "pid", "text": "frame"})


def test_a_lost_row_makes_no_lag_of_its_own(starter, lists):
    rows = lists.query("task == 'categorization'").assign(word="x" + lists["item"])
    table, found = rows[["pid", "episode", "word", "role", "rt_ms"]], []
    for own in (table, table.drop(table.index[30])):
        assert imported(starter, own.to_csv(), replace=True)["lag"].nunique() > 4 * len(found)
        found.append((tables := workflows.tables(starter))["estimates"])
    assert list(found[1]["se"]) == pytest.approx(list(found[0]["se"]), rel=0.05)
    removed = tables["exclusions"].set_index("rule")["target_trials"]
    assert 0 < removed["At a stray lag or exposure"] < 10


def test_a_files_own_numbers_and_breaks_outweigh_a_list(starter, lists):
    rows = lists.query("task == 'categorization' and pid == pid.iloc[0]")
    targets = rows.query("role == 'target'")[["pid", "item", "rt_ms"]]
    numbered = targets.assign(trial=range(len(targets))).to_csv(index=False)
    assert set(imported(starter, numbered)["schedule"]) == {"imported"}
    warmed_up = rows.assign(trial=range(1, len(rows) + 1)).query("position > 3")
    text = warmed_up[["pid", "trial", "episode", "item", "rt_ms"]].to_csv(index=False)
    assert set(imported(starter, text, replace=True)["schedule"]) == set(rows["schedule"])

    blocks = rows[["pid", "item", "rt_ms"]].assign(block=[n // 40 for n in range(len(rows))])
    found = imported(starter, blocks.to_csv(index=False), replace=True)
    across = (blocks.groupby("item")["block"].diff() > 0) & (rows["exposure"] > 1)
    assert set(found["schedule"]) == set(rows["schedule"])
    assert list(found["interrupted"]) == list(across)


def test_a_practice_word_in_the_middle_of_a_list_counts_towards_lags(starter):
    words = pd.read_csv(starter / "words.csv").groupby("role")["word"].agg(list)
    (first, later, *_), filler, target = words["practice"], words["filler"][0], words["target"][0]
    shown = [first, target, later, filler, target, filler]
    rows = imported(starter, "pid,word,rt_ms\n" + "".join(f"1,{word},500\n" for word in shown))
    assert list(rows["role"]) == ["practice", "target", "filler", "filler", "target", "filler"]
    assert rows["lag"].max() == 2


def test_a_blank_answer_is_wrong_and_a_time_out_is_unanswered(starter, study, lists):
    rows = lists.query("task == 'cloze'")
    blanked = rows.assign(response=rows["response"].where(rows["correct"] == 1, ""))
    found = imported(starter, blanked[["pid", "item", "frame", "response", "rt_ms"]].to_csv())
    assert found["correct"].mean() == pytest.approx(rows["correct"].mean())
    found = imported(study, "pid,word,rt_ms,correct\n1,a,500,1\n1,b,2000,\n1,a,400,0\n")
    assert (list(found["unanswered"]), found["rt_ms"].max()) == ([0, 1, 0], 500)


def test_jspsychs_timeline_data_and_surveys_in_a_csv(study):
    rows = [
        {"trial_type": "survey-text", "word": word, "stimulus": shown, "rt": rt, "response": typed}
        for word in ["cat", "dog", "cat"]
        for shown, rt, typed in [("<p>+</p>", "null", "null"), (word, 500, '{"Q0":" pet"}')]
    ]
    found = imported(study, pd.DataFrame(rows).to_csv(index_label="trial_index"))
    assert (found["lag"].max(), list(found["response"])) == (1, ["pet"] * 3)
