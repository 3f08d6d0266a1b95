"""Making a study and inspecting its design."""

from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from cotrial.experiment_server.experiment import consent_form
from cotrial.experiment_server.texts import Texts
from cotrial.responses import Layout, Row
from cotrial.stimuli.audit import Finding, audit
from cotrial.stimuli.inflections import stems, stems_in
from cotrial.stimuli.items import with_role
from cotrial.stimuli.paradigms.base import BLANK
from cotrial.stimuli.readability import wording_notes, wording_problems
from cotrial.stimuli.scaffold import write_study
from cotrial.stimuli.schedule import Schedule
from cotrial.stimuli.sessions import Scheduled, condition_count, expected_minutes, session
from cotrial.stimuli.study import Study, Task
from cotrial.stimuli.upgrades import upgrade_notes
from cotrial.text import first_few
from cotrial.workflows.rows import Rows
from cotrial.workflows.selection import selected

_CHARACTERS_PER_TOKEN = 3.6


@dataclass(frozen=True)
class ScheduleCheck:
    task: str
    layout: Layout
    hash: str
    targets: int
    lists: int
    episodes: int
    trials: int
    controls: int
    tokens: int  # For one model on plain text, estimated from the number of characters.
    findings: list[Finding]


@dataclass(frozen=True)
class TaskTexts:
    """What is read before a task, and one trial as a model gets it."""

    task: str
    instructions: list[str]  # For people.
    model_instruction: str
    plain: str
    chat: str
    problems: list[str]


@dataclass(frozen=True)
class DesignCheck:
    schedules: Rows[ScheduleCheck]
    session_trials: int  # In the longest session, practice included.
    minutes: int
    participants: int
    conditions: int
    pay: float
    currency: str
    notes: list[str]
    texts: list[TaskTexts]

    @property
    def problems(self) -> list[str]:
        found = (p for each in self.schedules for f in each.findings for p in f.problems)
        return list(dict.fromkeys([*found, *(p for each in self.texts for p in each.problems)]))


def init(
    folder: Path | str,
    words: Path | str | None = None,
    frames: Path | str | None = None,
    *,
    language: str | None = None,
    question: str | None = None,
) -> str:
    """Make a study folder, and say where its items come from.

    `words` is a table of your own or the McRae feature file; `frames` is a table of your own, the
    Peelle norms, or "peelle2020" to download them. Without them the starter items are used.
    `language` is a code such as "de", and `question` what is to be decided about each word.
    """
    tables = Path(words) if words else None, Path(frames) if frames else None
    write_study(Path(folder), *tables, language=language, question=question)
    return Study(folder).settings.stimuli_source


def left_to_write(folder: Path | str) -> list[str]:
    """What a new study still lacks: fillers, and texts for people and models to read."""
    notes: list[str] = []
    for task in Study(folder).tasks.values():
        if not with_role(task.items, "filler"):
            notes.append(
                f"{task.paradigm.file} needs rows with the role `filler`. The starter's fillers "
                "do not fit its language or its categories."
            )
        notes += [*wording_problems(task.paradigm), *wording_notes(task.paradigm, task.items)]
    return notes


def schedule(
    folder: Path | str, task: str | None = None, layout: Layout | None = None
) -> Rows[Row]:
    """A row for each scheduled trial and control, of one task and layout or of all."""
    chosen = selected(Study(folder), task, layout)
    return Rows(row for each, layout in chosen for row in each.schedule(layout).rows())


def check(folder: Path | str) -> DesignCheck:
    """Audit every schedule, and work out what the study takes. Nothing is written."""
    study = Study(folder)
    built = [(task, task.schedule(layout)) for task, layout in selected(study, None, None)]
    live: Scheduled = [(task.paradigm, s) for task, s in built if s.layout == "interleaved"]
    minutes, payment = expected_minutes(live, study.settings), study.settings.payment
    # A mistake in these should show now, and not on the day.
    form, _ = consent_form(study, minutes), Texts(study.folder, study.settings.contact)
    sessions = (session(live, number) for number in range(condition_count(live)))
    return DesignCheck(
        schedules=Rows(_checked(task, schedule) for task, schedule in built),
        session_trials=max(sum(len(part.trials()) for part in parts) for parts in sessions),
        minutes=minutes,
        participants=payment.participants,
        conditions=condition_count(live),
        pay=payment.for_minutes(minutes),
        currency=payment.currency,
        notes=_notes(study, form.placeholders),
        texts=[_texts(task) for task in study.tasks.values()],
    )


def _texts(task: Task) -> TaskTexts:
    paradigm, item = task.paradigm, with_role(task.items, "target")[0]
    text, wording = item.texts[0], paradigm.wording
    fields = {"text": text, "stem": text.partition(BLANK)[0].rstrip(), "answer": item.answer}
    return TaskTexts(
        task=paradigm.name,
        instructions=paradigm.instructions,
        model_instruction=wording.instruction,
        plain=wording.plain.format(**fields),
        chat=wording.chat.format(**fields),
        problems=list(wording_problems(paradigm)),
    )


def _checked(task: Task, schedule: Schedule) -> ScheduleCheck:
    wording = task.paradigm.wording
    trials = [t for episode in schedule.episodes for t in (*schedule.practice, *episode.scored())]
    framing = len(wording.plain.format(text="", stem="", answer="")) + 2 * _CHARACTERS_PER_TOKEN
    characters = sum(len(trial.text) + len(trial.answer) + framing for trial in trials)
    return ScheduleCheck(
        task=schedule.task,
        layout=schedule.layout,
        hash=schedule.hash,
        targets=len(with_role(task.items, "target")),
        lists=schedule.list_count,
        episodes=len(schedule.episodes),
        trials=sum(len(episode.trials) for episode in schedule.episodes),
        controls=sum(len(episode.controls) for episode in schedule.episodes),
        tokens=round(characters / _CHARACTERS_PER_TOKEN),
        findings=audit(schedule, task.paradigm, task.items),
    )


def _notes(study: Study, placeholders: list[str]) -> list[str]:
    """What deserves a look but does not stop a study."""
    notes = []
    for task, other in permutations(study.tasks.values(), 2):
        seen = stems_in(*(text for item in other.items for text in (item.name, *item.texts)))
        if shared := [t.name for t in with_role(task.items, "target") if stems(t.name) & seen]:
            notes.append(
                f"People also meet these {task.paradigm.name} targets in {other.paradigm.file}: "
                f"{first_few(shared)}."
            )
    for task in study.tasks.values():
        notes += wording_notes(task.paradigm, task.items)
        notes += upgrade_notes(task.paradigm, task.records, task.items)
        table = study.folder / task.paradigm.file
        if table.exists() and table != (book := table.with_suffix(".xlsx")) and book.exists():
            notes.append(f"{book.name} is not read while {table.name} is there.")
        normed = any(any(item.normed_answers) for item in task.items)
        if task.paradigm.response_kind == "text" and not normed:
            notes.append(
                f"{task.paradigm.file} has no normed answers, so contamination was checked in the "
                "frames' text and endings only."
            )
    if placeholders:
        notes.append(
            f"The consent form still has placeholders ({', '.join(placeholders)}), so the server "
            "gives previews only."
        )
    return notes
