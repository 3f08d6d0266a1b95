"""A study as the browser meets it: what is sent out, and what an answer means."""

from collections.abc import Collection
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from cotrial.consent.form import ConsentForm, read_form
from cotrial.experiment_server.texts import Texts, amount
from cotrial.provenance import content_hash
from cotrial.responses import BROWSER_FLAGS, Row
from cotrial.stimuli.schedule import Episode, Trial
from cotrial.stimuli.sessions import Part, Scheduled, condition_count, expected_minutes, session
from cotrial.stimuli.settings import Check
from cotrial.stimuli.study import Study

MAX_RESPONSE_LENGTH = 200
ANTICIPATION_MS = 100  # Nobody reads a word and decides as fast as this.

Milliseconds = Annotated[float, Field(ge=0, le=1e12)]


def storable(text: str) -> str:
    """PostgreSQL refuses a NUL, and would so refuse the trials that share its commit."""
    return text.replace("\0", "\ufffd")


class Answer(BaseModel):
    """All that the browser is trusted to say about a trial. The schedule gives the rest."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    sequence: int = Field(ge=0)
    # The key, or the typed text. It is empty, and there is no time, if the page closed meanwhile.
    response: Annotated[str, Field(max_length=MAX_RESPONSE_LENGTH), AfterValidator(storable)]
    rt_ms: Milliseconds | None
    first_key_ms: Milliseconds | None = None
    resumed: bool = False
    lost_focus: bool = False
    pasted: bool = False
    untyped: bool = False
    anticipated: bool = False
    text_changed: bool = False
    dropped_frames: int = Field(default=0, ge=0, le=10**9)

    @model_validator(mode="after")
    def _a_response_has_a_time(self) -> Self:
        if self.response and self.rt_ms is None:
            raise ValueError("a response needs its time")
        return self


def consent_form(study: Study, minutes: int) -> ConsentForm:
    settings = study.settings
    pay = settings.payment.for_minutes(minutes)
    fields = {
        "title": settings.title,
        "minutes": str(minutes),
        "pay": f"{amount(pay, settings.language)} {settings.payment.currency}",
        "contact": settings.contact,
        "ethics": settings.ethics,
    }
    return read_form(study.folder / "consent.md", fields)


class Experiment:
    def __init__(self, study: Study, tasks: Scheduled | None = None) -> None:
        """Unless it is given the `tasks` with their schedules, it freezes those."""
        self.settings = settings = study.settings
        tasks = tasks or study.freeze_for_people()
        trials = [(schedule.hash, paradigm.options, paradigm.keys) for paradigm, schedule in tasks]
        self.design = content_hash([trials, settings.timing.model_dump()])
        self.paradigms = [paradigm for paradigm, _ in tasks]
        self.conditions = [session(tasks, number) for number in range(condition_count(tasks))]
        self._steps = [_steps(parts) for parts in self.conditions]
        self.minutes = expected_minutes(tasks, settings)
        self.form = consent_form(study, self.minutes)
        # A paradigm's questions do not fit instructions that the study has replaced.
        unchanged = (paradigm for paradigm in self.paradigms if not paradigm.design.instructions)
        defaults = (check for paradigm in unchanged for check in paradigm.checks())
        self.checks: list[Check] = list(defaults if settings.checks is None else settings.checks)
        self.texts = Texts(study.folder, settings.contact)
        # All that a participant reads, beside the consent form and the trials.
        self.wording: dict[str, Any] = {
            "title": settings.title,
            "instructions": {paradigm.name: paradigm.instructions for paradigm in self.paradigms},
            "checks": [check.model_dump(mode="json") for check in self.checks],
            "questions": [question.model_dump(mode="json") for question in settings.questions],
            "texts": self.texts.everything(),
        }
        self.wording_version = content_hash(self.wording)

    def parts(self, condition: int) -> list[Part]:
        return self.conditions[condition % len(self.conditions)]

    def lists(self, condition: int) -> list[int]:
        """Its list in each task, in the study file's order of tasks."""
        numbers = {part.paradigm.name: part.episodes[0].list for part in self.parts(condition)}
        return [numbers[paradigm.name] for paradigm in self.paradigms]

    def steps(self, condition: int) -> list[tuple[Part, Episode, Trial]]:
        return self._steps[condition % len(self._steps)]

    def remaining(self, condition: int, answered: Collection[int]) -> dict[str, Any]:
        """What the browser needs for the unanswered trials. It is not told which are targets."""
        tasks = {
            part.paradigm.name: {
                "number": number,
                "kind": part.paradigm.response_kind,
                "instructions": part.paradigm.instructions,
                "keys": list(part.keys.items()),
                "episodes": part.episodes[-1].number,
            }
            for number, part in enumerate(self.parts(condition), 1)
        }
        steps = self.steps(condition)
        trials = [
            {
                "sequence": sequence,
                "after_practice": trial.role != "practice"
                and sequence > 0
                and steps[sequence - 1][2].role == "practice",
                "task": part.paradigm.name,
                "episode": episode.number,
                "text": trial.text,
                # For feedback in practice, and as the ending that follows a free-text trial.
                "answer": trial.answer if trial.role == "practice" or not part.keys else None,
            }
            for sequence, (part, episode, trial) in enumerate(steps)
            if sequence not in answered
        ]
        total, timing = len(steps), self.settings.timing.model_dump()
        return {"tasks": tasks, "trials": trials, "total": total, "timing": timing}

    def row(self, condition: int, answer: Answer) -> Row:
        """The trial to store. Raises ValueError for an answer that this session cannot have."""
        steps = self.steps(condition)
        if answer.sequence >= len(steps):
            raise ValueError(f"This session has no trial {answer.sequence}.")
        part, episode, trial = steps[answer.sequence]
        row = part.schedule.row(episode, trial) | vars(answer)
        row |= {flag: int(row[flag]) for flag in ("resumed", *BROWSER_FLAGS)}
        if answer.rt_ms is None:
            return row
        if part.paradigm.response_kind == "choice":
            if answer.response not in part.keys:
                raise ValueError(f"Trial {answer.sequence} takes the keys {', '.join(part.keys)}.")
            row |= {"key": answer.response, "response": part.keys[answer.response]}
        row["anticipated"] |= answer.rt_ms < ANTICIPATION_MS
        return row | part.paradigm.mark(row["response"], trial.answer)


def _steps(parts: list[Part]) -> list[tuple[Part, Episode, Trial]]:
    return [(part, episode, trial) for part in parts for episode, trial in part.trials()]
