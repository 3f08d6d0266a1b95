import pytest
from helpers.studies import configure

from cotrial import workflows
from cotrial.stimuli.designs.repetition import simulation
from cotrial.stimuli.study import Study


@pytest.mark.slow
def test_the_defaults_give_the_papers_human_figures(starter):
    workflows.simulate(starter, 240)
    rows = workflows.responses(starter).query("role == 'target'")
    words, cloze = (rows[rows["task"] == task] for task in ("categorization", "cloze"))

    means = words.groupby("exposure")[["rt_ms", "correct"]].mean()
    assert list(means.loc[[1, 4], "rt_ms"]) == pytest.approx([648, 539], rel=0.025)
    assert list(means.loc[[1, 4], "correct"]) == pytest.approx([0.923, 0.971], abs=0.008)
    by_lag = words[words["exposure"] > 1].groupby("lag")["rt_ms"].mean()
    assert (by_lag[15] - by_lag[1]) / 14 == pytest.approx(1.72, abs=0.25)
    frequency = words["item"].map(
        {i.name: i.frequency for i in Study(starter).task("categorization").items}
    )
    times = words.groupby([frequency < frequency.median(), "exposure"])["rt_ms"].mean().unstack()
    assert list(times[1] - times[4]) == pytest.approx([87, 131], abs=8)
    assert 0.8 < words["rt_ms"].skew() < 2
    assert words.groupby("agent")["rt_ms"].mean().std() > 50
    assert words.groupby("item")["rt_ms"].mean().std() > 20

    produced = cloze.groupby("exposure")["correct"].mean()
    assert list(produced[[1, 2, 4]]) == pytest.approx([0.112, 0.284, 0.417], abs=0.035)
    assert cloze.query("exposure > 1 and lag == 7")["correct"].mean() == pytest.approx(
        0.198, abs=0.03
    )
    times = cloze[cloze["correct"] == 1].groupby("exposure")["rt_ms"].mean()
    assert list(times[[2, 4]]) == pytest.approx([4820, 3410], rel=0.06)


@pytest.mark.slow
def test_the_spreads_that_power_assumes_are_those_of_simulated_times(starter, monkeypatch):
    monkeypatch.setattr(simulation, "_TRIAL_SD", 0)
    configure(starter, tasks=["categorization"], simulation={"rt_lag_slope_ms": 0})
    workflows.simulate(starter, 200)
    rows, study = workflows.responses(starter).query("role == 'target'"), Study(starter)
    items = study.task("categorization").items
    spreads = simulation.priming_spreads(study.settings.simulation, items, binary=False)
    for group, column in {"participant": "agent", "word": "item"}.items():
        times = rows.groupby([column, rows["exposure"] > 1])["rt_ms"].mean().unstack()
        gains = times[False] - times[True]
        assert gains.std() / gains.mean() == pytest.approx(spreads[group], rel=0.1)


def test_simulating_is_seeded_and_replaces_the_last_simulation(study):
    configure(study, tasks=["cloze"])
    workflows.simulate(study, 3)
    first = workflows.responses(study)
    workflows.simulate(study, 3, seed=5)
    assert not workflows.responses(study).equals(first)
    workflows.simulate(study, 3)
    assert workflows.responses(study).equals(first)
    assert set(first["agent_kind"]) == {"simulated"}
    assert not (study / "data" / "participants.sqlite").exists()
