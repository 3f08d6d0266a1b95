"""The probes of repetition priming: remapped labels, attention to a word's earlier presentations,
and silenced heads."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from cotrial.model_eval.jobs import Scoring
from cotrial.model_eval.procedure import EpisodeKey, Procedure
from cotrial.model_eval.runs import Provenance, Record, Run, ScoredResponse
from cotrial.stimuli.designs.repetition.trials import exposure_of
from cotrial.stimuli.requests import Request, ScoreOptions
from cotrial.stimuli.schedule import Episode, Trial


@dataclass(frozen=True)
class RepetitionProcedure(Procedure):
    labels: tuple[str, ...] = ()  # In the place of the paradigm's options.
    ablated: tuple[tuple[int, int], ...] = ()
    watch: bool = False

    episode_limits: ClassVar[str] = "max_episode_trials or the lags"

    def requests(self, trial: Trial) -> list[Request]:
        requests = self.paradigm.requests(trial)
        if not self.labels:
            return requests
        return [
            replace(each, options=self.labels) if isinstance(each, ScoreOptions) else each
            for each in requests
        ]

    def watched(self, episode: Episode, trial: Trial) -> list[int]:
        """A repeat, and the control in its place, watch the earlier presentations of its word."""
        if not self.watch or (exposure_of(trial) or 1) == 1:
            return []
        *earlier, repeat = episode.trials[: trial.position]
        return [each.position for each in earlier if each.item == repeat.item]

    @property
    def silenced(self) -> tuple[tuple[int, int], ...]:
        return self.ablated

    @property
    def needs_heads(self) -> bool:
        return self.watch or bool(self.ablated)


@dataclass(frozen=True)
class ProbeProvenance(Provenance):
    probe: str
    settings: Record

    shelf: ClassVar[str] = "probes"

    @classmethod
    def of(cls, plain: Provenance, probe: str, settings: Record) -> Self:
        return cls(**plain.fields(), probe=probe, settings=settings)

    @property
    def kind(self) -> str:
        return self.probe


class Watching(Scoring):
    """The attention probe. It changes no score, so it also fills the `plain` run."""

    def __init__(self, data: Path, plain: Scoring) -> None:
        run = Run(data, ProbeProvenance.of(plain.provenance, "attention", {}))
        own = plain.procedure
        self.watching = RepetitionProcedure(
            own.paradigm, own.wording, own.format, own.history, own.practice, watch=True
        )
        super().__init__(run, self.watching, plain.schedule, plain.episodes)
        self.plain = plain.run
        self._in_plain: set[EpisodeKey] = set()

    def also_fills(self) -> list[Path]:
        return [self.plain.folder]

    def unvetted(self) -> list[Path]:
        return [run.folder for run in (self.run, self.plain) if run.unvetted()]

    def locks(self) -> list[Path]:
        return [self.run.lock, self.plain.lock]

    def describe(self, facts: Record) -> None:
        """The locks are held by now, so nobody else adds to the plain run."""
        super().describe(facts)
        self.plain.describe(facts)
        self._in_plain = set(self.plain.episodes())

    def store(self, rows: list[ScoredResponse], device: str) -> None:
        new = [row.copy() for row in rows if (row["list"], row["episode"]) not in self._in_plain]
        for row in new:
            row.pop("attention", None)
        if new:
            self.plain.add(new, device)
        super().store(rows, device)  # Last, since it decides what is left.
