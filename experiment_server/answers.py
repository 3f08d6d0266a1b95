"""An answer, as the browser sends it and as it is stored."""

from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from cotrial.responses import Cells
from cotrial.stimuli.schedule import Episode, Schedule, Trial
from cotrial.stimuli.screens import Given
from cotrial.stimuli.sessions import Part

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


class MarkedTrial(NamedTuple):
    """A trial with its answer, checked by its screen and marked by its paradigm."""

    schedule: Schedule
    episode: Episode
    trial: Trial
    sent: Answer
    given: Given
    marks: Cells

    @property
    def anticipated(self) -> bool:
        rt_ms = self.sent.rt_ms
        return self.sent.anticipated or (rt_ms is not None and rt_ms < ANTICIPATION_MS)


def marked(part: Part, episode: Episode, trial: Trial, sent: Answer) -> MarkedTrial:
    """Raises ValueError for an answer that the trial's screen cannot have given."""
    if sent.rt_ms is None:
        return MarkedTrial(part.schedule, episode, trial, sent, Given(""), {})
    try:
        given = part.answered(trial).read(sent.response)
    except ValueError as error:
        raise ValueError(f"Trial {sent.sequence} cannot have that answer. {error}") from None
    marks = part.paradigm.mark(given.response, trial.answer)
    return MarkedTrial(part.schedule, episode, trial, sent, given, marks)
