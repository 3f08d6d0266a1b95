"""Doing many models' jobs. Models take turns, so that every worker loads each of them once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from filelock import FileLock, Timeout

from cotrial.errors import CotrialError, ProbeError
from cotrial.model_eval.catalog import GPU_SCALE, Checkpoint, Loading
from cotrial.model_eval.procedure import HALF_PRECISIONS, Checks, UnsoundError
from cotrial.model_eval.runs import library_versions
from cotrial.model_eval.workers import Order, Work, Workers, described, opened, workers
from cotrial.progress import Progress, silent, waiting

if TYPE_CHECKING:
    from cotrial.model_eval.loading import LanguageModel

UNIT_TOKENS = 16_384  # On a processor. It is also what an interruption can lose.


class Unit(NamedTuple):
    tokens: int
    work: Work  # Goes to a worker, and needs nothing there but the model.
    keep: Callable[[Any, str], None]  # Stays here, and takes the result and its device.


class Job(ABC):
    """What one model does under one configuration."""

    tokens = 0  # Left to do when the sweep began.
    memory_bytes = 0
    chat = False  # Whether its prompts go through the model's template.
    checks: Checks | None = None  # To be stored with its results.

    @abstractmethod
    def unfinished(self) -> bool:
        """It must answer without a model."""

    @abstractmethod
    def unvetted(self) -> list[Path]:
        """Where it has results that were stored without `checks`."""

    @abstractmethod
    def measure(self, model: "LanguageModel") -> int:
        """The tokens that are left. It needs no weights, and refuses what cannot be run."""

    @abstractmethod
    def locks(self) -> list[Path]:
        """Held during the work, so that a second process waits instead of doubling it."""

    @abstractmethod
    def units(self, model: "LanguageModel", tokens: int) -> Iterator[Unit]:
        """What is still left once the locks are held, in pieces of about so many tokens."""


Stage = Callable[[], Sequence[Job]]  # It may look at the results of the stages before it.


@dataclass
class Sweep:
    loading: Loading = field(default_factory=Loading)
    scheduler: str | None = None
    dry_run: bool = False
    progress: Progress = silent
    failures: list[tuple[str, Exception]] = field(default_factory=list)
    _checks: dict[tuple[Checkpoint, bool], Checks] = field(default_factory=dict, init=False)

    def do(self, plans: Mapping[Checkpoint, Sequence[Stage]]) -> None:
        """A model that fails is noted in `failures`, and the others go on."""
        with workers(None if self.dry_run else self.scheduler, self.progress) as pool:
            for checkpoint, stages in plans.items():
                try:
                    for stage in stages:
                        try:
                            self._stage(pool, checkpoint, stage())
                        except ProbeError as error:  # It can still be scored.
                            self.failures.append((checkpoint.name, error))
                except Exception as error:
                    self.failures.append((checkpoint.name, error))
                finally:
                    pool.release()

    def raise_failures(self, models: int) -> None:
        lines = list(dict.fromkeys(_described(*failure) for failure in self.failures))
        if lines:
            others = models > len(dict(self.failures)) and not self.dry_run
            rest = ["The other models' work is stored."] * others
            raise CotrialError("\n".join([*lines, *rest])) from self.failures[0][1]

    def _stage(self, pool: Workers, checkpoint: Checkpoint, jobs: Sequence[Job]) -> None:
        half = self.loading.dtype in HALF_PRECISIONS
        unvetted = {job: job.unvetted() for job in jobs if half or job.chat}
        if not (jobs := [job for job in jobs if job.unfinished() or unvetted.get(job)]):
            return  # Without so much as importing torch.
        model = opened(checkpoint, self.loading)
        if in_chat := [path for job in jobs if job.chat for path in unvetted[job]]:
            with _stored_wrongly(in_chat):
                _refuse_reply_marker(model)
        largest = UNIT_TOKENS * (GPU_SCALE if "cuda" in (self.loading.device or "") else 1)
        for job in jobs:
            job.tokens = job.measure(model)
            job.memory_bytes = model.memory_bytes(min(job.tokens, largest)) if job.tokens else 0
        if self.dry_run:
            return
        size = UNIT_TOKENS * pool.scale(self.loading.device)
        with ExitStack() as held:
            for path in sorted({path for job in jobs for path in job.locks()}):
                path.parent.mkdir(parents=True, exist_ok=True)
                try:
                    held.enter_context(FileLock(path, blocking=False))
                except Timeout:
                    with waiting(self.progress, "another process with the same work"):
                        held.enter_context(FileLock(path))
            order = Order(checkpoint, self.loading, library_versions())
            if half:
                with _stored_wrongly([path for paths in unvetted.values() for path in paths]):
                    self._vet(pool, order, chat=False)
            if any(job.chat for job in jobs):
                with _stored_wrongly(in_chat):
                    self._vet(pool, order, chat=True)
            for job in jobs:
                job.checks = self._checks.get((checkpoint, job.chat))
            if not (units := [unit for job in jobs for unit in job.units(model, size)]):
                return
            done, total = 0, sum(unit.tokens for unit in units)
            self.progress(checkpoint.name, done, total)
            for index, result, device in pool.results(order, [unit.work for unit in units]):
                units[index].keep(result, device)
                self.progress(checkpoint.name, done := done + units[index].tokens, total)

    def _vet(self, pool: Workers, order: Order, chat: bool) -> None:
        if (order.checkpoint, chat) not in self._checks:
            with waiting(self.progress, f"the checks of {order.checkpoint.name}"):
                [(_, checks, _)] = pool.results(order, [partial(_checks_of, chat)])
            self._checks[order.checkpoint, chat] = checks


def _checks_of(chat: bool, model: "LanguageModel") -> Checks:
    from cotrial.model_eval.vetting import vet  # It imports torch.

    return vet(model, chat)


def _refuse_reply_marker(model: "LanguageModel") -> None:
    """Results without `checks` were read straight after the template's generation prompt."""
    from cotrial.model_eval.chat import ChatTemplate

    name = model.checkpoint.name
    if marker := ChatTemplate(model.tokenizer, name).reply_marker:
        raise UnsoundError(f"{name} writes {marker!r} before an answer.")


@contextmanager
def _stored_wrongly(paths: list[Path]) -> Iterator[None]:
    """What a model is refused for also spoils the results that it gave before it was vetted."""
    try:
        yield
    except UnsoundError as error:
        if not paths:
            raise
        first, *rest = dict.fromkeys(paths)
        others = f", and {len(rest)} more like it" if rest else ""
        raise UnsoundError(
            f"{error} Results that were stored without this check cannot be trusted: delete "
            f"{first}{others}."
        ) from None


def _described(name: str, error: Exception) -> str:
    return text if name in (text := described(error)) else f"{name}: {text}"
