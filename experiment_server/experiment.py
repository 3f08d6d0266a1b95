"""A study as the browser meets it: what is sent out, and what an answer means."""

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from cotrial.consent.form import ConsentForm, read_form
from cotrial.provenance import content_hash
from cotrial.responses import Row
from cotrial.stimuli.schedule import Episode, Trial
from cotrial.stimuli.sessions import Part, condition_count, expected_minutes, session
from cotrial.stimuli.settings import Settings
from cotrial.stimuli.study import Study

MAX_RESPONSE_LENGTH = 200

Milliseconds = Annotated[float, Field(ge=0)]


class Answer(BaseModel):
    """All that the browser is trusted to say about a trial. The schedule gives the rest."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    sequence: int = Field(ge=0)
    response: str = Field(max_length=MAX_RESPONSE_LENGTH)  # The key, or the typed text.
    rt_ms: Milliseconds
    first_key_ms: Milliseconds | None = None
    resumed: bool = False


def contact(settings: Settings) -> str:
    return settings.contact or "the researcher who invited you"


def consent_form(study: Study, minutes: int) -> ConsentForm:
    payment = study.settings.payment
    fields = {
        "title": study.settings.title,
        "minutes": str(minutes),
        "pay": f"{payment.for_minutes(minutes):.2f} {payment.currency}",
        "contact": contact(study.settings),
    }
    return read_form(study.folder / "consent.md", fields)


class Experiment:
    def __init__(self, study: Study) -> None:
        self.settings = settings = study.settings
        tasks = study.freeze_for_people()
        trials = [(schedule.hash, paradigm.options, paradigm.keys) for paradigm, schedule in tasks]
        self.design = content_hash([trials, settings.timing.model_dump()])
        self._sessions = [_steps(session(tasks, n)) for n in range(condition_count(tasks))]
        self.form = consent_form(study, expected_minutes(tasks, settings.timing))

    def trial_count(self, arrival: int) -> int:
        return len(self._session(arrival))

    def remaining(self, arrival: int, answered: Collection[int]) -> dict[str, Any]:
        """What the browser needs for the unanswered trials. It is not told which are targets."""
        steps = self._session(arrival)
        parts = {part.paradigm.name: part for part, _, _ in steps}
        tasks = {
            name: {
                "number": number,
                "kind": part.paradigm.response_kind,
                "instructions": part.paradigm.instructions(),
                "keys": list(part.keys.items()),
                "episodes": part.episodes[-1].number,
            }
            for number, (name, part) in enumerate(parts.items(), 1)
        }
        trials = [
            {
                "sequence": sequence,
                "task": part.paradigm.name,
                "episode": episode.number,
                "text": trial.text,
                # For feedback in practice, and as the ending that follows a free-text trial.
                "answer": trial.answer if trial.role == "practice" or not part.keys else None,
            }
            for sequence, (part, episode, trial) in enumerate(steps)
            if sequence not in answered
        ]
        timing = self.settings.timing.model_dump()
        return {"tasks": tasks, "trials": trials, "total": len(steps), "timing": timing}

    def row(self, arrival: int, answer: Answer) -> Row:
        """The trial to store. Raises ValueError for an answer that this session cannot have."""
        steps = self._session(arrival)
        if answer.sequence >= len(steps):
            raise ValueError(f"This session has no trial {answer.sequence}.")
        part, episode, trial = steps[answer.sequence]
        row = part.schedule.row(episode, trial) | answer.model_dump()
        if part.paradigm.response_kind == "choice":
            if answer.response not in part.keys:
                raise ValueError(f"Trial {answer.sequence} takes the keys {', '.join(part.keys)}.")
            row |= {"key": answer.response, "response": part.keys[answer.response]}
        marks = part.paradigm.mark(row["response"], trial.answer)
        return row | marks | {"resumed": int(answer.resumed)}

    def _session(self, arrival: int) -> list[tuple[Part, Episode, Trial]]:
        return self._sessions[arrival % len(self._sessions)]


def _steps(parts: list[Part]) -> list[tuple[Part, Episode, Trial]]:
    return [(part, episode, trial) for part in parts for episode, trial in part.trials()]
