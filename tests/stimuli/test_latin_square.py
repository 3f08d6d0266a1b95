"""The Latin square's promises, counted from `schedule`'s rows."""

import shutil
import tempfile
from collections import Counter, defaultdict
from itertools import groupby, pairwise, product
from pathlib import Path
from random import Random

import pytest
from helpers.studies import configure, cotrial, read_csv, write_csv
from hypothesis import given, settings
from hypothesis import strategies as st

from cotrial import workflows
from cotrial.errors import CotrialError
from cotrial.stimuli.study import Study

EXAMPLE = Path(__file__).parents[2] / "examples" / "lexical-decision"
KINDS = st.sampled_from(["within", "within", "items", "participants"])


def study_of(folder, rows, **section):
    folder.mkdir(exist_ok=True)
    write_csv(folder / "items.csv", rows)
    (folder / "study.toml").write_text('tasks = ["acceptability"]')
    (folder / "consent.md").write_text("A form.")
    configure(folder, acceptability=section)
    return folder


def table(factors, items, fillers, choice=False):
    """`factors` has each one's kind and number of levels."""
    names = {f"f{number}": own for number, own in enumerate(factors)}
    crossed = [name for name, (kind, _) in names.items() if kind != "items"]
    kinds = list(product(*(range(count) for kind, count in factors if kind == "items")))
    rows = []
    for item in range(max(items, len(kinds))):
        own = zip((n for n in names if n not in crossed), kinds[item % len(kinds)], strict=True)
        fixed = dict(own)
        for cell in product(*(range(names[name][1]) for name in crossed)):
            levels = fixed | dict(zip(crossed, cell, strict=True))
            rows.append({"item": item, "role": "target"} | {n: f"l{levels[n]}" for n in names})
    rows += [{"item": n, "role": "filler"} | dict.fromkeys(names, "") for n in range(fillers)]
    for number, row in enumerate(rows):
        row |= {"text": f"Text {number}.", "note": f"note {number}"}
        if choice:
            row["alternative"] = f"Other {number}."
    return rows


def two_by_two(items=8, fillers=8):
    return table([("within", 2), ("within", 2)], items, fillers)


@settings(max_examples=80)
@given(
    factors=st.lists(st.tuples(KINDS, st.integers(2, 3)), max_size=3),
    items=st.integers(1, 30),
    fillers=st.integers(0, 50),
    orders=st.integers(1, 4),
    longest=st.integers(2, 60),
    choice=st.booleans(),
    seed=st.integers(0, 99),
)
def test_the_promises_hold_for_any_design(factors, items, fillers, orders, longest, choice, seed):
    rows, names = table(factors, items, fillers, choice), [f"f{n}" for n in range(len(factors))]
    of = {k: [n for n, (kind, _) in zip(names, factors, strict=True) if kind == k] for k in
          ("within", "items", "participants")}  # fmt: skip
    with tempfile.TemporaryDirectory() as folder:
        section = {"factors": names, "between": of["participants"], "orders": orders}
        section |= {"max_episode_trials": longest, "response": "choice" if choice else "rating"}
        configure(study := study_of(Path(folder), rows, **section), seed=seed)
        scheduled = workflows.schedule(study, layout="interleaved")
        alone = workflows.schedule(study, layout="isolated")
        assert workflows.check(study).problems == []
        write_csv(study / "items.csv", Random(seed).sample(rows, len(rows)))
        assert workflows.schedule(study, layout="interleaved") == scheduled

    def cell(row, kinds=("within", "items", "participants")):
        return tuple(row[name] for kind in kinds for name in of[kind])

    by_text = {row["text"]: row for row in rows}
    assert sorted(row["text"] for row in alone) == sorted(by_text)
    assert len({row["episode"] for row in alone}) == len(rows)
    for row in scheduled:
        source = by_text[row["text"]]
        assert [row[name] or "" for name in (*names, "note")] == [
            source[n] for n in (*names, "note")
        ]

    targets = [row for row in rows if row["role"] == "target"]
    shown = Counter(row["text"] for row in scheduled)
    assert {shown[row["text"]] for row in targets} == {orders}
    if choice:
        first = Counter(row["text"] for row in scheduled if row["swapped"])
        assert {first[row["text"]] for row in targets} <= {orders // 2, (orders + 1) // 2}
    for _, found in groupby(scheduled, lambda row: row["list"]):
        trials = list(found)
        own = [row for row in trials if row["role"] == "target"]
        assert len({row["item"] for row in trials}) == len(trials)
        assert (len(own), len(trials) - len(own)) == (len({r["item"] for r in targets}), fillers)
        assert len({cell(row, ["participants"]) for row in own}) == 1
        counts = Counter(cell(row, ["within"]) for row in own)
        numbers = [counts[cell(row, ["within"])] for row in targets]
        assert max(numbers) - min(numbers) <= 1
        if len(set(map(cell, own))) > 1:
            assert max(len(list(run)) for _, run in groupby(map(cell, own))) <= 2
        blocks = defaultdict(list)
        for row in trials:
            blocks[row["episode"]].append(row["role"])
        assert max(map(len, blocks.values())) <= longest
        assert sum(roles[0] == "filler" for roles in blocks.values()) == min(fillers, len(blocks))
        if fillers >= len(own):
            assert all(("target", "target") not in pairwise(roles) for roles in blocks.values())


def test_the_first_participants_take_different_rows_and_orders_differ(tmp_path):
    study = study_of(tmp_path, two_by_two(), factors=["f0", "f1"])
    lists = defaultdict(list)
    for row in workflows.schedule(study, layout="interleaved"):
        lists[row["list"]].append(row["text"])
    assert len({frozenset(lists[number]) for number in (1, 2, 3, 4)}) == 4
    assert set(lists[1]) == set(lists[5])
    assert len(set(map(tuple, lists.values()))) == workflows.check(study).conditions == 16


def changed(rows, index, **cells):
    return [row | cells if number == index else row for number, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("rows", "section", "words"),
    [
        (
            two_by_two()[1:],
            {},
            "line 2: item '0' has no row with f0 = 'l0' and f1 = 'l0'.*add that",
        ),
        (
            changed(two_by_two(), 5, f1="l0"),
            {},
            "line 7: item '1' is already .* on line 6. Correct",
        ),
        (changed(two_by_two(), 5, f1=""), {}, "line 7: this target has no level of f1. Fill"),
        (changed(two_by_two(), 5, item=""), {}, "line 7: the item is empty"),
        (changed(two_by_two(), 5, text=""), {}, "line 7: the text is empty"),
        (changed(two_by_two(), 33, item=0), {}, "line 35: the filler '0' is already on line 34"),
        (two_by_two(), {"factors": ["f0"]}, "line 3: .* add it to `factors`"),
        (two_by_two(), {"factors": ["f0", "f2"]}, "no column 'f2'"),
        (two_by_two(), {"factors": ["f0", "f1", "role"]}, "cannot be called 'role'"),
        (two_by_two(), {"between": ["f3"]}, "list it in `factors` too"),
        (two_by_two(), {"lags": [1]}, "`lags` is for repetition priming"),
        ([r | {"f1": "same"} for r in two_by_two()[::2]], {}, "line 2: f1 is 'same' .* no factor"),
        ([r | {"role": "filler"} for r in two_by_two()[32:]], {}, "has no target"),
        (table([("items", 2)], 4, 0), {"factors": ["f0"], "between": ["f0"]}, "out of `between`"),
        (
            changed([r | {"f0": "many"} for r in table([("items", 2)], 9, 0)], 8, f0="few"),
            {"factors": ["f0"]},
            "line 2: 8 of a list's 9 targets .* or 9 more fillers",
        ),
        ([r | {"answer": "7"} for r in two_by_two()], {}, "line 2: only a catch item"),
        (
            [r | {"answer": "9" if r["role"] == "filler" else ""} for r in two_by_two()],
            {},
            "line 34: the answer is '9'. Write low, high",
        ),
    ],
)
def test_a_table_that_makes_no_square_is_refused_with_its_row_and_remedy(
    tmp_path, rows, section, words
):
    study = study_of(tmp_path, rows, **{"factors": ["f0", "f1"]} | section)
    with pytest.raises(CotrialError, match=words):
        workflows.check(study)


@pytest.mark.parametrize("topic", ["items", "balance", "episodes", "order"])
def test_the_audit_sees_a_broken_promise(tmp_path, topic):
    task = Study(study_of(tmp_path, two_by_two(16, 16), factors=["f0", "f1"])).task("acceptability")
    schedule = task.schedule("interleaved")
    first, second, *_ = schedule.episodes
    in_order = sorted(first.trials[1::2], key=lambda trial: tuple(trial.factors.values()))
    trials = {
        "items": first.trials[:-1],
        "balance": second.trials,
        "episodes": first.trials[::-1],
        "order": [
            trial for pair in zip(first.trials[::2], in_order, strict=True) for trial in pair
        ],
    }[topic]
    episodes = first._replace(trials=tuple(trials)), *schedule.episodes[1:]
    broken = schedule.hashed(schedule.task, schedule.layout, (), episodes)
    assert topic in [found.topic for found in task.design.audit(broken) if found.problems]


def test_a_column_can_be_added_or_corrected_after_people_took_part(tmp_path):
    study = study_of(tmp_path, rows := two_by_two(), factors=["f0", "f1"])
    workflows.simulate(study, 2)
    before = workflows.responses(study)
    write_csv(study / "items.csv", [r | {"note": r["note"].upper(), "list": "A"} for r in rows])
    after = workflows.responses(study)
    assert list(after["note"]) == list(before["note"].str.upper())
    assert set(after["item_list"]) == {"A"}
    assert after[["schedule", "list", "text"]].equals(before[["schedule", "list", "text"]])
    [row, *_] = workflows.schedule(study, layout="interleaved")
    assert (row["schedule"], row["item_list"]) == (before["schedule"][0], "A")
    write_csv(study / "items.csv", [row | {"context": "Read this first."} for row in rows])
    assert workflows.schedule(study, layout="interleaved")[0]["schedule"] != row["schedule"]


def test_check_notes_conditions_that_differ_in_length_or_not_at_all(tmp_path):
    rows = [r | {"text": r["text"] + " And more." * (r["f0"] == "l1")} for r in two_by_two(6)]
    rows = changed(rows, 1, text=rows[0]["text"])
    notes = " ".join(workflows.check(study_of(tmp_path, rows, factors=["f0", "f1"])).notes)
    for words in ("4.0 words where f0 is 'l1'", "same in these items: 0.", "do not divide by 4"):
        assert words in notes


def test_init_takes_a_table_as_people_save_it(tmp_path):
    rows = ["Items", "Item;Condition;Text;Alternative;Freq", ";;;;"]
    rows += [f"{n};{c};Good {n} {c}.;Bad {n} {c}.;1,5" for n in range(4) for c in ("A", "b")]
    rows[-2] = rows[-2].replace(";A;", ";a;")
    (file := tmp_path / "mine.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    workflows.init(study := tmp_path / "study", template="acceptability", items=file)
    own = Study(study).settings.acceptability
    assert (own.factors, own.response) == (("condition",), "choice")
    scheduled = workflows.schedule(study, layout="isolated")
    assert {(row["condition"], row["freq"]) for row in scheduled} == {("A", "1,5"), ("b", "1,5")}
    for options, words in [
        ({"template": "acceptability", "factors": ["a"]}, "pass --items too"),
        ({"items": file}, "need a --template"),
        ({"template": "acceptability", "items": file, "factors": ["freq"]}, "no factor"),
    ]:
        with pytest.raises(CotrialError, match=words):
            workflows.init(tmp_path / "refused", **options)
    assert not (tmp_path / "refused").exists()


@pytest.mark.slow
def test_the_template_passes_check_which_prints_what_is_read(tmp_path):
    assert "model-written" in cotrial("init", tmp_path, "--template", "acceptability").stdout
    done = cotrial("check", tmp_path)
    assert (done.returncode, done.stdout.count("Note:")) == (0, 1)  # Of the consent form.
    for words in ("From [1] Completely unacceptable", "Scored as it stands:", "In a chat:"):
        assert words in done.stdout
    header = cotrial("schedule", tmp_path).stdout.partition("\n")[0]
    assert header.startswith("list,episode,position,item,role,dependency,clause,verb,text,answer")


def test_the_lexical_decision_example_is_a_latin_square_by_its_settings_and_table_alone(tmp_path):
    workflows.init(tmp_path)
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    text = (tmp_path / "study.toml").read_text().partition("lags =")[0]
    (tmp_path / "study.toml").write_text(text + 'factors = ["case"]')
    rows = [
        row | {"item": row["string"], "case": case, "string": getattr(row["string"], case)()}
        for row in read_csv(tmp_path / "strings.csv")
        for case in (("lower", "upper") if row["role"] == "target" else ("lower",))
    ]
    write_csv(tmp_path / "strings.csv", rows)
    assert workflows.check(tmp_path).problems == []
    assert [each.id for each in Study(tmp_path).settings.questions] == [
        "first_language",
        "strategy",
    ]
    workflows.simulate(tmp_path, 4)
    targets = workflows.responses(tmp_path).query("role == 'target'")
    assert not targets.duplicated(["agent", "item"]).any()
    assert list(targets["text"].str.isupper()) == list(targets["case"] == "upper")
    assert "lag" not in targets


def test_cloze_without_factors_shows_each_frame_once_and_no_ending(starter):
    (starter / "study.toml").write_text('tasks = ["cloze"]\n[cloze]\nfactors = []')
    frames = [row["frame"] for row in read_csv(starter / "frames.csv")][:12]
    write_csv(starter / "frames.csv", [{"text": frame} for frame in frames])
    [texts] = workflows.check(starter).texts
    assert (len(texts.screens), "ending" in " ".join(texts.instructions)) == (1, False)
    first = [row for row in workflows.schedule(starter, layout="interleaved") if row["list"] == 1]
    assert sorted(row["text"] for row in first) == sorted(frames)
