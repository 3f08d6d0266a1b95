"""What a person sees and does in one part of a trial.

A screen is data. Each kind has one jsPsych plugin, and each that takes an answer has one check of
that answer, `read`, and one way to be simulated, `giving`. A trial has exactly one of those.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

BLANK = "___"
SCALE_KEYS = "1234567890-"  # The keyboard's top row, from the lowest point of a scale.


class Given(NamedTuple):
    """What was answered, as the response table has it."""

    response: str
    key: str | None = None  # The answer's key, also where it was clicked.


@dataclass(frozen=True)
class Show:
    """A text to read, for a time or, without one, until the participant goes on."""

    kind: ClassVar[str] = "show"
    text: str
    duration_ms: int | None = None
    filling: str = ""  # It stands, stressed, in the text's blank.
    caption: str = ""  # The name of a line of texts.toml, which is shown above.
    owed: bool = False  # It is still shown, once, if the page closes after the trial has begun.

    def in_words(self) -> str:
        return self.text.replace(BLANK, self.filling) if self.filling else self.text


@dataclass(frozen=True)
class Feedback:
    """Whether the answer just given was the right one."""

    kind: ClassVar[str] = "feedback"
    text: str
    answer: str
    duration_ms: int

    def in_words(self) -> str:
        return f"Whether they answered {self.answer}."


@dataclass(frozen=True)
class Choice:
    """A text, and a key for each answer."""

    kind: ClassVar[str] = "choice"
    text: str
    keys: Mapping[str, str]  # From key to answer, in the order in which they are shown.
    # By answer. With these, the text is a question, and each answer a sentence that can be clicked.
    sentences: Mapping[str, str] = field(default_factory=dict)

    def in_words(self) -> str:
        keys = (f"[{key.upper()}] {self.sentences.get(own, own)}" for key, own in self.keys.items())
        return "  ".join([self.text, *keys])

    def read(self, sent: str) -> Given:
        if sent not in self.keys:
            raise ValueError(f"It takes the keys {', '.join(self.keys)}.")
        return Given(self.keys[sent], sent)

    def giving(self, response: str) -> Given:
        return next(self.read(key) for key, answer in self.keys.items() if answer == response)


@dataclass(frozen=True)
class Typed:
    """A text with a blank, and a box to type in."""

    kind: ClassVar[str] = "typed"
    text: str

    def in_words(self) -> str:
        return self.text

    def read(self, sent: str) -> Given:
        return Given(sent)

    def giving(self, response: str) -> Given:
        return Given(response)


@dataclass(frozen=True)
class Rating:
    """A text above a scale, whose points are numbered from 1 and taken by key or click."""

    kind: ClassVar[str] = "rating"
    text: str
    question: str
    points: int
    labels: tuple[str, str]  # Of the lowest point and the highest.

    def in_words(self) -> str:
        low, high = self.labels
        return f"{self.text}  {self.question}  From [1] {low} to [{self.points}] {high}"

    @property
    def keys(self) -> dict[str, str]:
        return {key: str(point) for point, key in enumerate(SCALE_KEYS[: self.points], 1)}

    def read(self, sent: str) -> Given:
        return Choice(self.text, self.keys).read(sent)

    def giving(self, response: str) -> Given:
        return Choice(self.text, self.keys).giving(response)


Answered = Choice | Typed | Rating
Screen = Show | Feedback | Answered
