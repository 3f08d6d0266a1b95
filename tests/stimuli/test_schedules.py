"""The design, recounted from the rows that `schedule` prints."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import groupby, pairwise, product

import pytest
from helpers.studies import configure, read_csv, write_csv
from hypothesis import given, settings
from hypothesis import strategies as st

from cotrial import workflows
from cotrial.errors import CotrialError, DesignError
from cotrial.stimuli.designs.repetition.audit import audit
from cotrial.stimuli.designs.repetition.layouts import build_schedule
from cotrial.stimuli.items import Item
from cotrial.stimuli.paradigms import PARADIGMS
from cotrial.stimuli.sessions import condition_count, session
from cotrial.stimuli.settings import Settings
from cotrial.stimuli.study import Study


def name(prefix, number):
    return prefix + "".join("bcfhjklmnp"[int(digit)] for digit in str(number))


def made_up(task, targets, fillers, exposures):
    items = []
    for role, count in (("target", targets), ("filler", fillers), ("practice", 2)):
        for number in range(count):
            word = name(role, number)
            if task == "categorization":
                category = ("living", "nonliving")[number % 2]
                items.append(Item(word, role, category, (word,), category))
            else:
                frames = range(exposures if role == "target" else 1)
                items.append(
                    Item(word, role, word, tuple(f"{role} {number} {n} ___." for n in frames))
                )
    return items


def recount(rows, lags, exposures, limit=100):
    episodes = defaultdict(list)
    for row in rows:
        if row["episode"]:
            episodes[row["list"], row["episode"]].append(row)
    met, as_control, lists = Counter(), Counter(), defaultdict(list)
    for (number, _), episode in episodes.items():
        shown = [row for row in episode if row["role"] != "control"]
        assert [row["position"] for row in shown] == list(range(1, len(shown) + 1))
        assert len(shown) <= limit
        for item in {row["item"] for row in shown}:
            own = [row for row in shown if row["item"] == item]
            if own[0]["role"] == "filler":
                assert len(own) == 1
                continue
            assert [row["exposure"] for row in own] == list(range(1, exposures + 1))
            assert all(b["position"] - a["position"] - 1 == b["lag"] for a, b in pairwise(own))
            assert len({row["text"] for row in own}) == (
                exposures if rows[0]["task"] == "cloze" else 1
            )
            met.update((row["text"], row["lag"], row["exposure"]) for row in own)
            lists[number].append(own[0])
        if rows[0]["task"] == "categorization":
            assert max(len(list(run)) for _, run in groupby(row["answer"] for row in shown)) <= 6
        for control in (row for row in episode if row["role"] == "control"):
            repeat = shown[control["position"] - 1]
            assert control["item"] not in {row["item"] for row in shown}
            assert rows[0]["task"] == "cloze" or control["answer"] == repeat["answer"]
            as_control[control["text"], repeat["lag"], repeat["exposure"]] += 1

    texts = {text for text, _, _ in met}
    assert met == dict.fromkeys(product(texts, lags, range(1, exposures + 1)), 1)
    assert as_control == {cell: 1 for cell in met if cell[2] > 1}
    if rows[0]["layout"] == "interleaved":
        for firsts in lists.values():
            assert sorted(row["item"] for row in firsts) == sorted(
                {row["item"] for row in lists[1]}
            )
            by_lag = [sum(row["lag"] == lag for row in firsts) for lag in lags]
            assert max(by_lag) - min(by_lag) <= 1
            for lag in lags if rows[0]["task"] == "categorization" else ():
                answers = Counter(row["answer"] for row in firsts if row["lag"] == lag)
                assert abs(answers["living"] - answers["nonliving"]) <= 1


@settings(max_examples=150)
@given(
    task=st.sampled_from(["categorization", "cloze"]),
    layout=st.sampled_from(["blocked", "interleaved"]),
    lags=st.lists(st.integers(0, 15), min_size=1, max_size=5, unique=True),
    exposures=st.integers(2, 5),
    targets=st.integers(4, 70),
    spare_fillers=st.integers(4, 20),
    spare_trials=st.integers(0, 80),
    seed=st.integers(),
)
@pytest.mark.slow
def test_any_possible_design_is_exact_and_balanced(
    task, layout, lags, exposures, targets, spare_fillers, spare_trials, seed
):
    limit = (exposures - 1) * (max(lags) + 1) + 1 + spare_trials
    design = {"lags": lags, "exposures": exposures, "max_episode_trials": limit}
    paradigm = PARADIGMS[task](Settings.model_validate({task: design}))
    items = made_up(task, targets, (exposures - 1) * max(lags) + spare_fillers, exposures)
    schedule = build_schedule(paradigm, items, layout, seed)
    recount(list(schedule.rows()), lags, exposures, limit)
    assert [finding for finding in audit(schedule, paradigm, items) if finding.problems] == []


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_starter_has_the_papers_size(starter, seed):
    configure(starter, seed=seed)
    for task, lags in (("categorization", [1, 3, 7, 15]), ("cloze", [1, 3, 7])):
        for layout in ("blocked", "interleaved"):
            recount(workflows.schedule(starter, task, layout), lags, 4)
    trials = [
        row
        for row in workflows.schedule(starter, "categorization")
        if row["role"] in ("target", "filler")
    ]
    sizes = Counter((row["layout"], row["list"]) for row in trials)
    assert sizes.pop(("blocked", 1)) == 17_108
    assert len(sizes) == 4
    assert max(sizes.values()) <= 940
    assert workflows.check(starter).problems == []


def test_the_hash_follows_the_trials_and_not_the_order_of_rows(study):
    def hashes():
        return [each.hash for each in workflows.check(study).schedules]

    before, rows = hashes(), read_csv(study / "words.csv")
    write_csv(study / "words.csv", rows[::-1])
    assert hashes() == before
    write_csv(study / "words.csv", [rows[0] | {"word": "narwhal"}, *rows[1:]])
    assert [a == b for a, b in zip(before, hashes(), strict=True)] == [False, False, True, True]
    configure(study, seed=2)
    assert not set(hashes()) & set(before)


def test_a_frozen_schedule_outlives_the_algorithm_and_shows_damage(study, monkeypatch):
    frozen = Study(study).task("cloze").freeze("blocked")
    monkeypatch.setattr("cotrial.stimuli.designs.repetition.design.build_schedule", None)
    loaded = Study(study).task("cloze").schedule("blocked")
    assert (loaded, loaded.hash) == (frozen, frozen.hash)
    [path] = study.glob("data/schedules/*.json")
    path.write_text(path.read_text().replace("beach", "bench", 1))
    with pytest.raises(CotrialError, match="does not match its hash"):
        Study(study).task("cloze").schedule("blocked")


def swapped(episode):
    first, second, *rest = episode.trials
    return episode._replace(trials=(replace(second, position=1), replace(first, position=2), *rest))


def with_filler_twice(episode):
    filler = next(trial for trial in episode.trials if trial.role == "filler")
    return episode._replace(
        trials=(*episode.trials, replace(filler, position=len(episode.trials) + 1))
    )


def with_shown_control(episode):
    control = replace(episode.controls[0], item=episode.trials[0].item)
    return episode._replace(controls=(control, *episode.controls[1:]))


@pytest.mark.parametrize(
    ("topic", "damage"),
    [
        ("lags", lambda episodes: [swapped(episodes[0]), *episodes[1:]]),
        ("balance", lambda episodes: episodes[1:]),
        ("episodes", lambda episodes: [with_filler_twice(episodes[0]), *episodes[1:]]),
        ("controls", lambda episodes: [with_shown_control(episodes[0]), *episodes[1:]]),
    ],
)
def test_the_audit_finds_a_damaged_schedule(study, topic, damage):
    task = Study(study).task("categorization")
    schedule = task.schedule("blocked")
    damaged = replace(schedule, episodes=tuple(damage(schedule.episodes)))
    assert topic in [f.topic for f in audit(damaged, task.paradigm, task.items) if f.problems]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"frame": "Empty beaches need a ___."}, "'beach' is in the frame"),
        ({"frame": "It snowed all over the ___."}, "'snow' is in the frame"),
        ({"target": "Interviews"}, "'interview' is also the filler"),
        ({"answers": "park|the beach"}, "'beach' is a normed answer"),
    ],
)
def test_contamination_in_any_inflection_stops_the_study(study, change, problem):
    rows = [row | {"answers": ""} for row in read_csv(study / "frames.csv")]
    next(row for row in rows if row["role"] == "filler").update(change)
    write_csv(study / "frames.csv", rows)
    [found] = workflows.check(study).problems
    assert problem in found
    with pytest.raises(DesignError, match=problem):
        workflows.simulate(study, 1)


@pytest.mark.parametrize(
    ("design", "keep", "reason"),
    [
        ({"lags": [1, 40]}, None, "span 124 trials, and an episode holds 100"),
        ({"lags": [20]}, None, "need 60 fillers"),
        ({}, lambda row: row["word"] > "c" or row["category"] != "living", "must balance"),
        ({}, lambda row: row["role"] != "target" or row["category"] == "living", "at least two"),
        (
            {"lags": [3]},
            lambda row: (row["role"], row["category"]) != ("filler", "living"),
            "in a row",
        ),
    ],
)
def test_an_impossible_design_is_refused_with_the_reason(starter, design, keep, reason):
    configure(starter, categorization=design)
    write_csv(starter / "words.csv", list(filter(keep, read_csv(starter / "words.csv"))))
    with pytest.raises(DesignError, match=reason):
        workflows.check(starter)


def test_lists_keys_and_task_order_are_fully_crossed(starter):
    tasks = [(t.paradigm, t.schedule("interleaved")) for t in Study(starter).tasks.values()]

    def condition(number):
        parts = session(tasks, number)
        words, cloze = sorted(parts, key=lambda part: part.paradigm.name)
        return parts[0] is words, words.keys["f"], words.episodes[0].list, cloze.episodes[0].list

    conditions = [condition(number) for number in range(condition_count(tasks))]
    assert len(set(conditions)) == 48
    assert set(Counter(each[:3] for each in conditions).values()) == {3}
    for count, factor in product((4, 8, 20), range(3)):
        assert len(set(Counter(each[factor] for each in conditions[:count]).values())) == 1
