"""What a paradigm declares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from cotrial.stimuli.items import Item
from cotrial.stimuli.settings import Check, Settings, Wording
from cotrial.tables import Record

BLANK = "___"


@dataclass(frozen=True)
class Measure:
    """A column of the response table, read as evidence of priming."""

    name: str
    column: str
    label: str
    unit: str
    sign: Literal[1, -1] = 1  # -1 where less is better, so that facilitation is always positive.
    correct_only: bool = False
    binary: bool = False


@dataclass(frozen=True)
class Outline:
    """What the analysis needs to know of a task."""

    name: str
    title: str
    response_kind: Literal["choice", "text"]
    human_measures: tuple[Measure, ...]
    model_measure: Measure


RESPONSE_TIME = Measure("rt_ms", "rt_ms", "Response time", "ms", sign=-1, correct_only=True)
ACCURACY = Measure("accuracy", "correct", "Accuracy", "log-odds", binary=True)
MARGIN = Measure("margin", "margin", "Margin", "nats")


class Paradigm(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    response_kind: ClassVar[Literal["choice", "text"]]
    file: ClassVar[str]
    columns: ClassVar[tuple[str, ...]]  # Those that the file must have.
    human_measures: ClassVar[tuple[Measure, ...]]  # The first one decides the headline profile.
    model_measure: ClassVar[Measure]
    typical_rt_ms: ClassVar[int] = 1000  # For the expected duration only.
    cued: ClassVar[bool] = False  # A target's own frame may hold a form of it.

    options: tuple[str, ...] = ()  # The answers of a choice, and the keys that give them.
    keys: tuple[str, ...] = ()

    def __init__(self, settings: Settings) -> None:
        self.design = settings.design(self.name)
        self.language = settings.language

    @classmethod
    def outline(cls) -> Outline:
        return Outline(
            cls.name, cls.title, cls.response_kind, cls.human_measures, cls.model_measure
        )

    @property
    def wording(self) -> Wording:
        return _changed(self.default_wording(), self.design.prompt)

    @property
    def wordings(self) -> dict[str, Wording]:
        """By name, the default first."""
        others = self.other_wordings() | self.design.wordings
        return {"default": self.wording} | {n: _changed(self.wording, w) for n, w in others.items()}

    @abstractmethod
    def default_wording(self) -> Wording:
        """How the task is put to a model, unless the study file says otherwise."""

    def other_wordings(self) -> dict[str, Wording]:
        """The same task in other words, to show whether a result hangs on the wording."""
        return {}

    @property
    def instructions(self) -> list[str]:
        return list(self.design.instructions) or self.default_instructions()

    @abstractmethod
    def default_instructions(self) -> list[str]:
        """The paragraphs that a participant reads before the task."""

    def checks(self) -> list[Check]:
        """Questions that the default instructions answer."""
        return []

    @abstractmethod
    def items(self, records: Sequence[Record]) -> list[Item]:
        """The items in the rows of the paradigm's file."""

    @staticmethod
    def implied_design(records: Sequence[Record]) -> dict[str, object]:
        """The settings that a new study needs in order to use a user's table."""
        return {}

    def mark(self, response: str, answer: str) -> dict[str, int]:
        """The columns that say how good a response is: `correct`, and `near_miss` if it applies."""
        return {"correct": int(response == answer)}


def _changed(wording: Wording, changes: Wording) -> Wording:
    return wording.model_copy(update=changes.model_dump(exclude_unset=True))
