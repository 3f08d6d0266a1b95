"""What a model is put through. These are plain values, so that they can travel to a worker."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from cotrial.errors import CotrialError
from cotrial.responses import History
from cotrial.stimuli.model_settings import Format
from cotrial.stimuli.paradigms.base import Paradigm
from cotrial.stimuli.schedule import Episode, Trial
from cotrial.stimuli.settings import Wording

PLACEHOLDER = "..."
HALF_PRECISIONS = ("bfloat16", "float16")

Checks = dict[str, float]  # What was measured when a model was vetted.
StartToken = bool | Literal["tokenizer"]  # Always, never, or where the tokenizer adds one.


class UnsoundError(CotrialError):
    """The model would give numbers in this format or dtype, but wrong ones."""


@dataclass(frozen=True)
class Procedure:
    paradigm: Paradigm
    wording: Wording
    format: Format
    history: History = "correct"
    # People learn the right answers in practice, so a model is given them under any history.
    practice: tuple[Trial, ...] = ()
    labels: tuple[str, ...] = ()  # In the place of the paradigm's options.
    silenced: tuple[tuple[int, int], ...] = ()  # Heads, by layer and number.
    watch: bool = False  # Read the attention of repeats and controls to earlier presentations.


class Script(NamedTuple):
    """An episode, and what else its context shows."""

    episode: Episode
    responses: tuple[str, ...] = ()  # A participant's, to each trial.
    notes: tuple[tuple[int, str], ...] = ()  # Each is read before the trial at its position.
