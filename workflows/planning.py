"""The jobs that `run` and `probe` give a model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from typing import Any

from cotrial.errors import CotrialError, require_extra
from cotrial.model_eval.catalog import Checkpoint
from cotrial.model_eval.jobs import Scoring
from cotrial.model_eval.procedure import Procedure, Script
from cotrial.model_eval.repetition.yoking import Partner, Yoking, partners
from cotrial.model_eval.runs import (
    ProbeProvenance,
    Provenance,
    Run,
    library_versions,
    with_attention,
)
from cotrial.responses import History, Layout, Row
from cotrial.stimuli.designs.repetition.remapping import remapping
from cotrial.stimuli.designs.repetition.trials import lag_of
from cotrial.stimuli.schedule import Schedule
from cotrial.stimuli.study import Study, Task
from cotrial.workflows.people import all_people, simulated_responses
from cotrial.workflows.selection import one_of

Limit = int | Mapping[tuple[str, Layout], int] | None


@dataclass(frozen=True)
class Sample:
    """Which episodes of each schedule are asked for."""

    list_number: int | None = None
    lags: Sequence[int] = ()  # In the blocked layout.
    limit: Limit = None

    def count(self, task: str, layout: Layout) -> int | None:
        limit = self.limit.get((task, layout)) if isinstance(self.limit, Mapping) else self.limit
        if limit is not None and limit < 1:
            raise CotrialError("The limit counts episodes, and must be at least 1.")
        return limit

    def of(self, schedule: Schedule) -> list[Script]:
        episodes = [e for e in schedule.episodes if self.list_number in (None, e.list)]
        if not episodes:
            raise CotrialError(
                f"The {schedule.layout} layout of {schedule.task} has lists 1 to "
                f"{schedule.list_count}, and no list {self.list_number}. "
                "Choose another list, --task or --layout."
            )
        if self.lags and schedule.layout == "blocked":
            if unknown := set(self.lags) - {lag_of(episode.trials[0]) for episode in episodes}:
                raise CotrialError(
                    f"{schedule.task} has no lag {min(unknown)}. Choose another --lag or --task."
                )
            episodes = [episode for episode in episodes if lag_of(episode.trials[0]) in self.lags]
        return [Script(e) for e in episodes[: self.count(schedule.task, schedule.layout)]]


class Planner:
    def __init__(self, study: Study, sample: Sample, dtype: str, dry_run: bool) -> None:
        self.study, self.sample, self.dtype = study, sample, dtype
        self.schedule = cache(Task.schedule if dry_run else Task.freeze)

    def scoring(
        self, model: Checkpoint, task: Task, layout: Layout, history: History, wording: str
    ) -> Scoring | Yoking:
        schedule, wordings = self.schedule(task, layout), task.paradigm.wordings
        worded = wordings[one_of("wording", wording, list(wordings))]
        procedure = Procedure(task.paradigm, worded, model.format, history, schedule.practice)
        provenance = self._provenance(model, procedure, schedule)
        if history == "participants":
            people = [
                p
                for p in self.partners(task)
                if self.sample.list_number in (None, p.rows[0]["list"])
            ]
            people = people[: self.sample.count(schedule.task, layout)]
            return Yoking(self.study.data, provenance, procedure, people)
        run = Run(self.study.data, provenance)
        return Scoring(run, procedure, schedule, self.sample.of(schedule))

    def partners(self, task: Task) -> list[Partner]:
        """People or, if the task has none, simulated participants."""
        name, options = task.paradigm.name, task.paradigm.options
        found = (partners(rows, name, options, self.study) for rows in self._trials)
        return next(filter(None, found), [])

    def attention(self, model: Checkpoint, task: Task) -> Scoring:
        plain = self.scoring(model, task, "blocked", "correct", "default")
        assert isinstance(plain, Scoring)
        run = self._probe_run(plain.provenance, "attention", {})
        procedure = replace(plain.procedure, watch=True)
        return Scoring(run, procedure, plain.schedule, plain.scripts, plain.run)

    def remap(self, model: Checkpoint, task: Task) -> Scoring:
        probes, paradigm = self.study.settings.probes, task.paradigm
        schedule, notes = remapping(paradigm, task.items, probes, self.study.settings.seed)
        wording = paradigm.wording.model_copy(update={"instruction": ""})  # The notes give it.
        procedure = Procedure(paradigm, wording, model.format, labels=probes.labels)
        settings = probes.model_dump(include={"mapping", "reversal"})
        run = self._probe_run(self._provenance(model, procedure, schedule), "remap", settings)
        scripts = [Script(e, notes=own) for e, own in zip(schedule.episodes, notes, strict=True)]
        count = self.sample.count(schedule.task, schedule.layout)
        return Scoring(run, procedure, schedule, scripts[:count])

    def ablations(self, model: Checkpoint, task: Task) -> list[Scoring]:
        """A job for each set of heads. They are ranked by the attention probe's stored results.
        In a dry run those may be missing, and the jobs then only stand for the amount of work."""
        require_extra("analysis")
        import pandas as pd

        from cotrial.analysis.repetition.probes.heads import halves, head_sets
        from cotrial.analysis.repetition.probes.items import item_cells

        intact, paradigm = self.attention(model, task), task.paradigm
        schedule, probes, choice = (
            intact.schedule,
            self.study.settings.probes,
            bool(paradigm.options),
        )
        scheduled = [schedule.row(s.episode, t) for s in intact.scripts for t in s.episode.scored()]
        tested, ranked = halves(pd.DataFrame(scheduled), choice)
        testing, ranking = (
            [script for script in intact.scripts if script.episode.trials[0].item in half]
            for half in (tested, ranked)
        )
        stored, keys = intact.run.episodes(), [script.episode[:2] for script in ranking]
        sets = {f"unranked {number}": [(0, 0)] for number in range(probes.random_sets + 1)}
        if stored.keys() >= set(keys):
            rows = with_attention([row for key in keys for row in stored[key]])
            cells = item_cells(pd.DataFrame(rows), paradigm.model_measure.column, choice)
            assert cells is not None
            sets = head_sets(cells, probes.heads, probes.random_sets, self.study.settings.seed)
        shared = {"intact": intact.provenance.id, "ranked_on": keys, "top": sets.get("top")}
        return [
            Scoring(
                self._probe_run(
                    intact.provenance, "ablate", shared | {"set": name, "heads": heads}
                ),
                replace(intact.procedure, watch=False, silenced=tuple(heads)),
                schedule,
                testing,
            )
            for name, heads in sets.items()
        ]

    @cached_property
    def _trials(self) -> tuple[list[Row], list[Row]]:
        return all_people(self.study).trials, simulated_responses(self.study)

    def _probe_run(self, base: Provenance, probe: str, settings: dict[str, Any]) -> Run:
        fields: dict[str, Any] = {**asdict(base), "probe": probe, "settings": settings}
        return Run(self.study.data, ProbeProvenance(**fields))

    def _provenance(self, model: Checkpoint, how: Procedure, schedule: Schedule) -> Provenance:
        return Provenance(
            model=model.name,
            revision=model.revision,
            tuning=model.tuning,
            format=how.format,
            dtype=self.dtype,
            task=schedule.task,
            layout=schedule.layout,
            history=how.history,
            schedule=schedule.hash,
            wording=how.wording.model_dump(),
            libraries=library_versions() | self.study.own_code(schedule.task),
        )
