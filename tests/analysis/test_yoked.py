"""Models on participants' own trials."""

import numpy as np
import pandas as pd
import pytest
from helpers.oracle import Oracle, traced
from helpers.population import PROFILES, Laboratory
from helpers.studies import read_csv
from helpers.visitors import Visitor, application

from cotrial import workflows
from cotrial.analysis.repetition.people.exclusions import apply_exclusions
from cotrial.analysis.repetition.people.linking import TRIAL, linked
from cotrial.analysis.study.series import split_series

YOKED = {"history": "participants"}


@pytest.mark.slow
def test_the_history_is_the_persons_own_answers_and_goes_with_the_person(study, tiny, tmp_path):
    workflows.simulate(study, 2)
    with application(study) as app:
        people = [Visitor(app).start() for _ in range(2)]
        for visitor, typed in zip(people, ("my  guess", "<|end|>"), strict=True):
            for trial in visitor.session["trials"][:-3]:
                key = "fj"[trial["sequence"] % 3 == 0]
                visitor.send(trial["sequence"], response=typed if trial["task"] == "cloze" else key)
    lines = traced(study, tiny(), **YOKED)
    Oracle(tiny()).check(lines[::9])
    trials = workflows.responses(study).query("agent_kind == 'human' and role != 'practice'")
    assert len(lines) == len(trials)
    for line in lines:
        same = trials[["agent", "task", "episode"]] == [
            line[k] for k in ("participant", "task", "episode")
        ]
        own = trials[same.all(axis=1) & (trials["position"] < line["position"])]
        shown = line["context"].split("\n\n")[-1 - len(own) : -1]
        if line["task"] == "categorization":
            assert shown == list(own["item"] + ": " + own["response"])
        else:
            said = "my guess" if line["participant"] == people[0].name else "..."
            ends = [f" {said}.\nOne possible ending: {item}" for item in own["item"]]
            assert all(map(str.endswith, shown, ends))

    def scored():
        return sum(s.scored for s in workflows.run(study, [str(tiny())], tuning="base", **YOKED))

    assert scored() == 0
    with application(study) as app:
        people[0].client.application = app
        people[0].send(people[0].session["trials"][-3]["sequence"])
    assert scored() > 0
    workflows.erase(study, people[1].name)
    workflows.export(study, tmp_path / "out")
    rows = read_csv(tmp_path / "out" / "data" / "source-yokedPeople_data.csv")
    assert {row["participant"] for row in rows} == {people[0].name}
    assert len(list(study.glob("data/people/*/yoked"))) == 1


@pytest.mark.slow
def test_the_report_marks_runs_that_were_yoked_to_simulated_participants(study, tiny):
    workflows.simulate(study, 8)
    workflows.run(study, [str(tiny())], tuning="base", task="categorization", **YOKED)
    assert "of held-out simulated participants" in workflows.report(study).read_text("utf-8")
    [row] = read_csv(study / "report" / "yoked.csv")
    assert (row["participant_kind"], row["problem"]) == ("simulated", "")
    assert "Simulated participants" in (study / "report" / "yoked-categorization.svg").read_text(
        "utf-8"
    )
    workflows.simulate(study, 8, seed=2)
    assert "yoked" not in workflows.tables(study)


@pytest.mark.parametrize("binary", [False, True])
def test_only_a_score_that_holds_news_predicts_held_out_people(starter, binary):
    laboratory, rng = Laboratory(starter), np.random.default_rng(0)
    rows = laboratory.collect(PROFILES["hybrid"], 20, 0)
    word = pd.factorize(rows["item"])[0]
    by_word, repeat = rng.normal(size=(2, word.max() + 1))[:, word], rows["exposure"] > 1
    news = (by_word[0] * repeat + rng.normal(size=len(rows))) / np.sqrt(1.75)
    rows["rt_ms"] -= 40 * news
    if binary:
        rows = rows.assign(task="cloze", correct=1.0 * (rng.logistic(size=len(rows)) < news - 1))
    [series] = split_series(rows, laboratory.study.outlines)
    series = apply_exclusions(series, None)[0]

    def found(score):
        return linked(series, {}, rows[TRIAL].assign(score=score), {})["yoked"][0]

    informed = found(news)
    assert informed["gain_low"] > 2
    if not binary:
        assert informed["slope_low"] - 2 < -40 < informed["slope_high"] + 2
    assert 0.5 < informed["r_estimate"] < informed["ceiling"] + 0.1 < 1.1
    assert informed["split_half_r"] < informed["ceiling"]
    for idle in (by_word[1], rows["exposure"].fillna(0) + rng.normal(0, 0.01, len(rows))):
        assert found(idle)["gain_low"] < 0 or found(idle)["gain_high"] < 0.02
