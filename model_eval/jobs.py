"""A model on the episodes of a schedule, as a job of a sweep."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cotrial.batches import batched
from cotrial.model_eval.procedure import Procedure, Script
from cotrial.model_eval.runs import Run
from cotrial.model_eval.sweep import Job, Unit
from cotrial.responses import Row
from cotrial.stimuli.schedule import Schedule

if TYPE_CHECKING:
    from cotrial.model_eval.loading import LanguageModel
    from cotrial.model_eval.runner import Runner


def runner_of(model: "LanguageModel", procedure: Procedure) -> "Runner":
    from cotrial.model_eval.runner import Runner  # It imports torch.

    return Runner(model, procedure)


def take(
    procedure: Procedure, scripts: list[Script], sizes: list[int], model: "LanguageModel"
) -> list[list[Row]]:
    return runner_of(model, procedure).take(scripts, sizes)


class Scoring(Job):
    """A probe that changes no score also fills the `plain` run, which then has less to do."""

    def __init__(
        self,
        run: Run,
        procedure: Procedure,
        schedule: Schedule,
        scripts: Sequence[Script],
        plain: Run | None = None,
    ) -> None:
        self.run, self.procedure, self.schedule, self.scripts = run, procedure, schedule, scripts
        self.provenance, self.folder, self.asked = run.provenance, run.folder, len(scripts)
        self.left = self.scored = 0
        self.chat = procedure.format == "chat"
        self.plain, self._runs = plain, [run, plain] if plain else [run]
        self._sizes: dict[Script, int] = {}

    def unfinished(self) -> bool:
        self._sizes = dict.fromkeys(self._missing(self.run), 0)
        self.left = len(self._sizes)
        return bool(self.left)

    def unvetted(self) -> list[Path]:
        return [run.folder for run in self._runs if run.unvetted()]

    def measure(self, model: "LanguageModel") -> int:
        sizes = runner_of(model, self.procedure).measure(missing := list(self._sizes))
        self._sizes = dict(zip(missing, sizes, strict=True))
        return sum(sizes)

    def locks(self) -> list[Path]:
        return [run.folder / ".lock" for run in self._runs]

    def units(self, model: "LanguageModel", tokens: int) -> Iterator[Unit]:
        first = self.scripts[0]
        one, two, *_ = first.episode.trials
        example = runner_of(model, self.procedure).prompt(first, two, [one.answer]).context
        missing = {run: set(self._missing(run)) for run in self._runs}
        facts = {"example_prompt": example, "parameters": model.parameters, "checks": self.checks}
        for run in self._runs:
            run.describe(facts)
        left = [pair for pair in self._sizes.items() if pair[0] in missing[self.run]]
        self.left = len(left)  # Another process may have done some meanwhile.
        for scripts, total in batched(left, tokens):
            work = partial(take, self.procedure, scripts, [self._sizes[s] for s in scripts])
            yield Unit(total, work, partial(self._keep, scripts, missing))

    def trace(self, model: "LanguageModel") -> Iterator[Row]:
        runner, stored = runner_of(model, self.procedure), self.run.episodes()
        for script in self.scripts:
            yield from runner.trace(script, stored[script.episode[:2]])

    def _missing(self, run: Run) -> list[Script]:
        stored = run.episodes()
        return [script for script in self.scripts if script.episode[:2] not in stored]

    def _keep(
        self,
        scripts: list[Script],
        missing: dict[Run, set[Script]],
        results: list[list[Row]],
        device: str,
    ) -> None:
        for run in reversed(self._runs):  # The probe's last, since it decides what is left.
            rows = [
                self.schedule.row(script.episode, trial) | measures
                for script, found in zip(scripts, results, strict=True)
                if script in missing[run]
                for trial, measures in zip(script.episode.scored(), found, strict=True)
            ]
            for row in rows if run is not self.run else ():
                row.pop("attention", None)
            if rows:
                run.add(rows, device)
        self.scored, self.left = self.scored + len(scripts), self.left - len(scripts)
