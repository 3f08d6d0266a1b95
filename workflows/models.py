"""Models take the trials, and are probed."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from pathlib import Path
from typing import get_args

from cotrial.errors import CotrialError, require_extra
from cotrial.model_eval.catalog import Checkpoint, Loading
from cotrial.model_eval.jobs import Scoring
from cotrial.model_eval.repetition.yoking import Yoking
from cotrial.model_eval.runs import Provenance
from cotrial.model_eval.sweep import Stage, Sweep
from cotrial.model_eval.workers import opened, release
from cotrial.progress import Progress, silent
from cotrial.provenance import atomic_text
from cotrial.responses import History, Layout
from cotrial.stimuli.model_settings import Format, Tuning
from cotrial.stimuli.settings import ModelChoice
from cotrial.stimuli.study import Study, Task
from cotrial.workflows.planning import Limit, Planner, Sample
from cotrial.workflows.rows import Rows
from cotrial.workflows.selection import (
    DType,
    Probe,
    checkpoints,
    model_choices,
    one_of,
    selected,
    several,
)

_Jobs = Sequence[Scoring | Yoking]
_Stages = list[Callable[[Checkpoint], _Jobs]]


@dataclass(frozen=True)
class RunSummary:
    provenance: Provenance
    folder: Path
    episodes: int  # Asked for.
    scored: int  # Those of them that this call had to score.
    left: int  # Those of them that a dry run found missing.
    tokens: int  # About how many this call computed, or would compute.
    memory_gb: float  # For the weights and a batch; 0 if there was nothing to do.


def run(
    folder: Path | str,
    models: Sequence[str | ModelChoice] = (),
    *,
    task: str | None = None,
    layout: Layout | None = None,
    history: History | Sequence[History] = "correct",
    wording: str | Sequence[str] = "default",
    everything: bool = False,
    list_number: int | None = None,
    lags: Sequence[int] = (),
    limit: Limit = None,
    tuning: Tuning | None = None,
    format: Format | None = None,
    device: str | None = None,
    dtype: DType = "float32",
    trust_remote_code: bool = False,
    scheduler: str | None = None,
    dry_run: bool = False,
    trace: Path | str | None = None,
    progress: Progress = silent,
) -> Rows[RunSummary]:
    """Take models through the study's trials, and store their scores under `data/runs`.

    `models` are Hugging Face ids, folders or families; by default, those of the study file.
    `wording` may be "all". `everything` adds the paper's controls and probes. `limit` is the
    number of episodes: one for all tasks and layouts, or one for each (task, layout). Stored
    episodes are not scored again, so an interrupted call resumes. `scheduler` is the address of a
    Dask cluster. `trace` gets a JSON line for each trial of the chosen episodes. If some models
    fail, the others finish before the error is raised.
    """
    require_extra("models")
    planner = Planner(study := Study(folder), Sample(list_number, lags, limit), dtype, dry_run)
    histories = [one_of("history", each, get_args(History)) for each in several(history)]
    chosen = selected(study, task, layout)
    tasks = list(dict.fromkeys(each for each, _ in chosen))
    asked = [
        (each, shape, past, name)
        for (each, shape), past in product(chosen, histories)
        if past != "participants" or (shape == "interleaved" and planner.partners(each))
        for name in (each.paradigm.wordings if "all" in several(wording) else several(wording))
    ]
    if "participants" in histories and all(past != "participants" for _, _, past, _ in asked):
        raise CotrialError(
            "--history participants needs the interleaved layout, and people or simulated "
            "participants who took this study's items, with their answers or marks."
        )

    def scoring(model: Checkpoint) -> _Jobs:
        jobs = [planner.scoring(model, *each) for each in asked]
        for each in tasks if everything else ():
            jobs += _controls(planner, model, each)
        return list({job.provenance.id: job for job in jobs}.values())

    stages: _Stages = [scoring]
    if everything:
        attention, ablation = _probe_stages(planner, "ablate", tasks)
        stages = [attention, scoring, *_probe_stages(planner, "remap", tasks), ablation]
    sweep = Sweep(Loading(device, dtype, trust_remote_code), scheduler, dry_run, progress)
    return _swept(sweep, study, model_choices(study, models, tuning, format), stages, trace)


def probe(
    kind: Probe,
    folder: Path | str,
    models: Sequence[str | ModelChoice] = (),
    *,
    task: str | None = None,
    list_number: int | None = None,
    lags: Sequence[int] = (),
    limit: Limit = None,
    tuning: Tuning | None = None,
    format: Format | None = None,
    device: str | None = None,
    dtype: DType = "float32",
    trust_remote_code: bool = False,
    scheduler: str | None = None,
    dry_run: bool = False,
    trace: Path | str | None = None,
    progress: Progress = silent,
) -> Rows[RunSummary]:
    """Run the `remap`, `attention` or `ablate` probe, and store it under `data/probes`.

    Attention and ablation use the blocked layout, and fill its plain run on the way. Ablation
    runs the attention probe first. The options are those of `run`.
    """
    require_extra("models")
    planner = Planner(study := Study(folder), Sample(list_number, lags, limit), dtype, dry_run)
    tasks = [each for each, _ in selected(study, task, "blocked")]
    if one_of("probe", kind, get_args(Probe)) == "remap" and not any(map(_is_choice, tasks)):
        raise CotrialError("Labels can be remapped only in a choice, such as categorization.")
    sweep = Sweep(Loading(device, dtype, trust_remote_code), scheduler, dry_run, progress)
    choices = model_choices(study, models, tuning, format)
    return _swept(sweep, study, choices, _probe_stages(planner, kind, tasks), trace)


def _is_choice(task: Task) -> bool:
    return len(task.paradigm.options) == 2


def _controls(planner: Planner, model: Checkpoint, task: Task) -> Iterator[Scoring | Yoking]:
    """Each changes one thing in the paper's blocked run."""
    for name in task.paradigm.wordings:
        yield planner.scoring(model, task, "blocked", "correct", name)
    yield planner.scoring(model, task, "blocked", "placeholder", "default")
    yield planner.scoring(replace(model, format="plain"), task, "blocked", "correct", "default")


def _probe_stages(planner: Planner, kind: Probe, tasks: list[Task]) -> _Stages:
    if kind == "remap":
        return [lambda model: [planner.remap(model, task) for task in filter(_is_choice, tasks)]]
    stages: _Stages = [lambda model: [planner.attention(model, task) for task in tasks]]
    if kind == "ablate":
        require_extra("analysis")
        stages.append(lambda model: [job for t in tasks for job in planner.ablations(model, t)])
    return stages


def _swept(
    sweep: Sweep,
    study: Study,
    choices: list[ModelChoice],
    stages: _Stages,
    trace: Path | str | None,
) -> Rows[RunSummary]:
    one_of("dtype", sweep.loading.dtype, get_args(DType))
    done: dict[str, tuple[Checkpoint, Scoring | Yoking]] = {}

    def noted(stage: Callable[[Checkpoint], _Jobs], model: Checkpoint) -> _Jobs:
        jobs = stage(model)
        if sweep.dry_run:  # What the attention probe would score, it would also store as a run.
            probes = (job for _, job in done.values() if isinstance(job, Scoring) and job.tokens)
            covered = {job.plain.folder for job in probes if job.plain}
            jobs = [job for job in jobs if job.folder not in covered]
        done.update((job.provenance.id, (model, job)) for job in jobs)
        return jobs

    models = list(dict.fromkeys(checkpoints(choices, study.folder, sweep)))
    for one, other in combinations(models, 2):
        if one.name == other.name and one.source != other.source:
            raise CotrialError(
                f"{one.source} and {other.source} would both be '{one.name}' in the results. "
                "Rename one of the folders."
            )
    plans: dict[Checkpoint, list[Stage]] = {}
    for model in models:  # One that is listed in two formats is loaded once.
        plans.setdefault(replace(model, format="plain"), []).extend(
            partial(noted, stage, model) for stage in stages
        )
    sweep.do(plans)
    sweep.raise_failures(len(choices))
    if trace and not sweep.dry_run:
        with atomic_text(Path(trace)) as file:
            for run_id, (model, job) in done.items():
                agent = {"agent": model.name, "history": job.provenance.history, "run": run_id}
                for line in job.trace(opened(model, sweep.loading)):
                    file.write(json.dumps(agent | line) + "\n")
        release()
    return Rows(
        RunSummary(
            j.provenance, j.folder, j.asked, j.scored, j.left, j.tokens, j.memory_bytes / 1e9
        )
        for _, j in done.values()
    )
