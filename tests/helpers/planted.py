"""Model runs with known effects, stored as real ones are. Nothing is loaded or scored."""

import numpy as np

from cotrial.model_eval.runs import Provenance, Run, library_versions
from cotrial.stimuli.study import Study


def plant_run(
    folder, model, tuning, priming, *, parameters=10**9, limit=None, noise=0.2, **setting
):
    """`priming` is a function of a repeat's row. Words differ, and every trial gains from its
    position."""
    setting = {"task": "categorization", "layout": "blocked", "history": "correct"} | setting
    setting.setdefault("format", "chat" if tuning == "instruct" else "plain")
    task = (study := Study(folder)).task(setting["task"])
    schedule = task.freeze(setting["layout"])
    setting["wording"] = task.paradigm.wordings[setting.get("wording", "default")].model_dump()
    fixed = {"revision": "0" * 40, "dtype": "float32", "libraries": library_versions()}
    provenance = Provenance(model=model, tuning=tuning, schedule=schedule.hash, **fixed | setting)
    rng = np.random.default_rng(list(map(ord, repr([model, tuning, *sorted(setting.items())]))))
    ease, rows = {item.name: rng.normal(4, 1) for item in task.items}, []
    for episode in schedule.episodes[:limit]:
        for trial in episode.scored():
            row = schedule.row(episode, trial)
            score = ease[trial.item] + np.log(trial.position) + rng.normal(0, noise)
            score += priming(row) if trial.role == "target" and row["exposure"] > 1 else 0
            scores = {"margin": score, "logprob": score - 20, "logprob_isolated": -20.0}
            rows.append(row | {"response": trial.answer, "correct": 1} | scores)
    run = Run(study.data, provenance)
    run.describe({"example_prompt": "", "parameters": parameters})
    run.add(rows, "cpu")
