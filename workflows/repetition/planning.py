"""The jobs that only repetition priming has: chosen lags, yoked runs, controls and probes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from cotrial.errors import CotrialError, require_extra
from cotrial.model_eval.catalog import Checkpoint
from cotrial.model_eval.jobs import EpisodeJob, Scoring, Stage
from cotrial.model_eval.procedure import ModelEpisode, Procedure
from cotrial.model_eval.repetition.probes import ProbeProvenance, RepetitionProcedure, Watching
from cotrial.model_eval.repetition.yoking import YokedParticipant, Yoking, yoked_participants
from cotrial.model_eval.runs import Run, with_attention
from cotrial.responses import History, Layout
from cotrial.stimuli.designs.repetition.remapping import remapping
from cotrial.stimuli.designs.repetition.trials import lag_of
from cotrial.stimuli.schedule import Episode, Schedule
from cotrial.workflows.people import all_people, simulated_responses
from cotrial.workflows.planning import Planner
from cotrial.workflows.selection import Probe


@dataclass
class RepetitionPlanner(Planner):
    lags: Sequence[int] = ()  # Of the blocked episodes that are asked for. Without any, all are.

    procedure_class: ClassVar[type[Procedure]] = RepetitionProcedure

    def histories(self, layout: Layout, asked: Sequence[History]) -> list[History]:
        return [
            each
            for each in asked
            if each != "participants" or (layout == "interleaved" and self._participants)
        ]

    def job(
        self, model: Checkpoint, layout: Layout, history: History, wording: str
    ) -> EpisodeJob[Any]:
        if history != "participants":
            return self.scoring(model, layout, history, wording)
        schedule = self.schedule(layout)
        procedure = self.procedure(model, schedule, history, wording)
        people = [p for p in self._participants if self.list_number in (None, p.rows[0]["list"])]
        provenance = self.provenance(model, procedure, schedule)
        return Yoking(self.study.data, provenance, procedure, people[: self.count(layout)])

    def episodes(self, schedule: Schedule) -> list[Episode]:
        episodes = super().episodes(schedule)
        if not self.lags or schedule.layout != "blocked":
            return episodes
        if unknown := set(self.lags) - {lag_of(episode.trials[0]) for episode in episodes}:
            raise CotrialError(
                f"{schedule.task} has no lag {min(unknown)}. Choose another --lag or --task."
            )
        return [episode for episode in episodes if lag_of(episode.trials[0]) in self.lags]

    def requests_hash(self, schedule: Schedule) -> str:
        """None: here the trials and the paradigm's code decide the requests."""
        return ""

    def controls(self, model: Checkpoint) -> Iterator[Scoring]:
        """Each changes one thing in the paper's blocked run."""
        for name in self.paradigm.wordings:
            yield self.scoring(model, "blocked", "correct", name)
        yield self.scoring(model, "blocked", "placeholder", "default")
        yield self.scoring(replace(model, format="plain"), "blocked", "correct", "default")

    def attention(self, model: Checkpoint) -> Watching:
        return Watching(self.study.data, self.scoring(model, "blocked", "correct", "default"))

    @property
    def can_remap(self) -> bool:
        """Whether the task has an answer for each of the probe's two labels."""
        paradigm = self.paradigm
        return paradigm.is_choice and len(paradigm.options) == len(
            self.study.settings.probes.labels
        )

    def remap(self, model: Checkpoint) -> Scoring:
        probes, paradigm = self.study.settings.probes, self.paradigm
        schedule, notes = remapping(paradigm, self.task.items, probes, self.study.settings.seed)
        wording = paradigm.wording.model_copy(update={"instruction": ""})  # The notes give it.
        procedure = RepetitionProcedure(paradigm, wording, model.format, labels=probes.labels)
        settings = probes.model_dump(include={"mapping", "reversal"})
        plain = self.provenance(model, procedure, schedule)
        run = Run(self.study.data, ProbeProvenance.of(plain, "remap", settings))
        episodes = [
            ModelEpisode(episode, notes=own)
            for episode, own in zip(schedule.episodes, notes, strict=True)
        ]
        return Scoring(run, procedure, schedule, episodes[: self.count(schedule.layout)])

    def ablations(self, model: Checkpoint) -> list[Scoring]:
        """A job for each set of heads. They are ranked by the attention probe's stored results.
        In a dry run those may be missing, and the jobs then only stand for the amount of work."""
        import pandas as pd

        from cotrial.analysis.repetition.probes.heads import halves, head_sets
        from cotrial.analysis.repetition.probes.items import item_cells

        intact, paradigm, settings = self.attention(model), self.paradigm, self.study.settings
        schedule, probes = intact.schedule, settings.probes
        episodes = [each.episode for each in intact.episodes]
        scheduled = [schedule.row(each, trial) for each in episodes for trial in each.scored()]
        testing, ranking = (
            [each for each in intact.episodes if each.episode.trials[0].item in half]
            for half in halves(pd.DataFrame(scheduled), paradigm.is_choice)
        )
        stored, keys = intact.run.episodes(), [each.key for each in ranking]
        sets = {f"unranked {number}": [(0, 0)] for number in range(probes.random_sets + 1)}
        if stored.keys() >= set(keys):
            rows = pd.DataFrame(with_attention([row for key in keys for row in stored[key]]))
            cells = item_cells(rows, paradigm.model_measure.column, paradigm.is_choice)
            assert cells is not None
            sets = head_sets(cells, probes.heads, probes.random_sets, settings.seed)
        shared = {"intact": intact.provenance.id, "ranked_on": keys, "top": sets.get("top")}
        jobs = []
        for name, heads in sets.items():
            own = shared | {"set": name, "heads": heads}
            run = Run(self.study.data, ProbeProvenance.of(intact.plain.provenance, "ablate", own))
            procedure = replace(intact.watching, watch=False, ablated=tuple(heads))
            jobs.append(Scoring(run, procedure, schedule, testing))
        return jobs

    @cached_property
    def _participants(self) -> list[YokedParticipant]:
        """People or, if the task has none, simulated participants."""
        study, paradigm = self.study, self.paradigm
        people = yoked_participants(
            all_people(study).trials, paradigm.name, paradigm.options, study
        )
        return people or yoked_participants(
            simulated_responses(study), paradigm.name, paradigm.options, study
        )


def repeating(planners: Sequence[Planner], option: str) -> list[RepetitionPlanner]:
    """Those that `option` applies to. It is refused if there are none."""
    if found := [each for each in planners if isinstance(each, RepetitionPlanner)]:
        return found
    raise CotrialError(
        f"{option} is for repetition priming, and {planners[0].paradigm.name} is a Latin square, "
        "which repeats no item. Models take it with a plain `cotrial run`."
    )


def refuse_impossible(kind: Probe, planners: Sequence[RepetitionPlanner]) -> None:
    if kind == "ablate":
        require_extra("analysis")
    if kind == "remap" and not any(each.can_remap for each in planners):
        raise CotrialError("Labels can be remapped only in a choice, such as categorization.")


def probe_stages(
    kind: Probe, planners: Sequence[RepetitionPlanner], model: Checkpoint
) -> Iterator[Stage]:
    """A stage is planned only once the one before it is done."""
    if kind == "remap":
        yield [each.remap(model) for each in planners if each.can_remap]
        return
    yield [each.attention(model) for each in planners]
    if kind == "ablate":
        yield [job for each in planners for job in each.ablations(model)]


def with_controls_and_probes(
    jobs: Stage, planners: Sequence[RepetitionPlanner], model: Checkpoint
) -> Iterator[Stage]:
    """Attention comes first, since it also fills the blocked run."""
    attention_then_ablation = probe_stages("ablate", planners, model)
    yield next(attention_then_ablation)
    yield [*jobs, *(job for each in planners for job in each.controls(model))]
    yield from probe_stages("remap", planners, model)
    yield from attention_then_ablation
