"""A model on each participant's own trials, with that person's answers as its history.

The scores lie in the participant's folder, so that erasing the person erases them. They carry a
hash of the trials and answers, and count only while those are the same.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING

from cotrial.batches import batched
from cotrial.model_eval.jobs import runner_of, take
from cotrial.model_eval.procedure import PLACEHOLDER, Procedure, Script
from cotrial.model_eval.runs import FORMAT_VERSION, Provenance, Record, stamp
from cotrial.model_eval.sweep import Job, Unit
from cotrial.provenance import content_hash, read_record, write_record
from cotrial.responses import Row
from cotrial.stimuli.folder import is_erased
from cotrial.stimuli.schedule import Episode, Trial
from cotrial.stimuli.study import Study

if TYPE_CHECKING:
    from cotrial.model_eval.loading import LanguageModel

MAX_ANSWER_LENGTH = 40  # Characters. Nobody's essay should push an episode out of the window.


@dataclass(frozen=True, eq=False)
class Partner:
    """One participant's trials of one task, in order, without practice."""

    agent: str
    folder: Path
    rows: list[Row]
    options: tuple[str, ...]

    @cached_property
    def scripts(self) -> list[Script]:
        scripts = []
        for (number, episode), group in groupby(self.rows, lambda r: (r["list"], r["episode"])):
            rows = list(group)
            trials = tuple(
                Trial(place, row["item"], row["role"], row["text"], row["answer"])
                for place, row in enumerate(rows, 1)  # Anew, since a trial may never have come.
            )
            scripts.append(Script(Episode(number, episode, trials), tuple(map(self._said, rows))))
        return scripts

    @cached_property
    def hash(self) -> str:
        return content_hash(self.scripts)

    def runs(self, name: str = "*") -> Iterator[Record]:
        """The stored runs that are of these very trials. Their `rows` line up with ours."""
        for path in sorted(self.folder.glob(f"yoked/{self.rows[0]['task']}/{name}.json")):
            if (record := read_record(path, FORMAT_VERSION))["trials"] == self.hash:
                yield record

    def _said(self, row: Row) -> str:
        response = " ".join((row.get("response") or "").split())[:MAX_ANSWER_LENGTH]
        if self.options and response not in self.options:  # A key, in data from elsewhere.
            right = row.get("correct")
            fitting = [option for option in self.options if (option == row["answer"]) == right]
            return fitting[0] if len(fitting) == 1 else PLACEHOLDER
        return response or PLACEHOLDER


def partners(
    rows: Iterable[Row], task: str, options: tuple[str, ...], study: Study
) -> list[Partner]:
    """Those for whom every trial's text and right answer are known, and some of their own."""
    by_agent: dict[str, list[Row]] = {}
    for row in rows:
        if row["task"] == task and row["role"] != "practice":
            by_agent.setdefault(row["agent"], []).append(row)
    found = [
        Partner(
            agent,
            study.person_folder(agent, own[0]["agent_kind"]),
            sorted(own, key=_place),
            options,
        )
        for agent, own in sorted(by_agent.items())
        if all(r.get("text") and r.get("answer") in (options or [r["item"]]) for r in own)
    ]
    return [p for p in found if any(set(script.responses) - {PLACEHOLDER} for script in p.scripts)]


def _place(row: Row) -> tuple[int, int]:
    return row["episode"], row["position"]


class Yoking(Job):
    def __init__(
        self, data: Path, provenance: Provenance, procedure: Procedure, people: Sequence[Partner]
    ) -> None:
        self.provenance, self.procedure, self.people = provenance, procedure, people
        self.folder = people[0].folder.parent if people else data
        self.asked = sum(len(person.scripts) for person in people)
        self.left = self.scored = 0
        self.chat = procedure.format == "chat"
        self._sizes: dict[Partner, list[int]] = {}

    def unfinished(self) -> bool:
        self._sizes = {person: [] for person in self.people if not self._stored(person)}
        self.left = sum(len(person.scripts) for person in self._sizes)
        return bool(self.left)

    def unvetted(self) -> list[Path]:
        return [
            self._path(person)
            for person in self.people
            if any(not record.get("checks") for record in person.runs(self.provenance.id))
        ]

    def measure(self, model: "LanguageModel") -> int:
        runner = runner_of(model, self.procedure)
        self._sizes = {person: runner.measure(person.scripts) for person in self._sizes}
        return sum(map(sum, self._sizes.values()))

    def locks(self) -> list[Path]:
        return [self.folder / f".{self.provenance.id}.lock"]

    def units(self, model: "LanguageModel", tokens: int) -> Iterator[Unit]:
        left = [(p, sum(sizes)) for p, sizes in self._sizes.items() if not self._stored(p)]
        self.left = sum(len(person.scripts) for person, _ in left)
        for people, total in batched(left, tokens):
            scripts = [script for person in people for script in person.scripts]
            sizes = [size for person in people for size in self._sizes[person]]
            work = partial(take, self.procedure, scripts, sizes)
            yield Unit(total, work, partial(self._keep, people))

    def trace(self, model: "LanguageModel") -> Iterator[Row]:
        runner = runner_of(model, self.procedure)
        names = ("task", "layout", "list", "episode", *Trial._fields)
        for person in self.people:
            rows = (
                {"participant": person.agent} | {name: own.get(name) for name in names} | measures
                for own, measures in zip(person.rows, self._stored(person), strict=True)
            )
            for script in person.scripts:
                yield from runner.trace(script, list(islice(rows, len(script.responses))))

    def _path(self, person: Partner) -> Path:
        return person.folder / "yoked" / self.provenance.task / f"{self.provenance.id}.json"

    def _stored(self, person: Partner) -> list[Row]:
        return next((record["rows"] for record in person.runs(self.provenance.id)), [])

    def _keep(self, people: list[Partner], results: list[list[Row]], device: str) -> None:
        found, provenance = iter(results), self.provenance
        for person in people:
            rows = [row for script in islice(found, len(person.scripts)) for row in script]
            record = {"run": provenance.id, **asdict(provenance), **stamp(device)}
            record |= {"checks": self.checks, "trials": person.hash, "rows": rows}
            if not is_erased(person.folder):  # While the model was at work.
                write_record(self._path(person), FORMAT_VERSION, record)
        self.scored, self.left = self.scored + len(results), self.left - len(results)
