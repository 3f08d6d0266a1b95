"""The keys of study.toml that belong to repetition priming."""

from string import Formatter
from typing import Annotated, Self

from pydantic import Field, model_validator

from cotrial.stimuli.sections import Distinct, Name, Question, SettingsSection, Share

Lags = Annotated[tuple[Annotated[int, Field(ge=0, le=500)], ...], Field(min_length=1), Distinct]

NOTICED = Question.model_construct(
    id="noticed",
    text="Did you notice that some words came up more than once?",
    options=("Yes", "No", "I am not sure"),
)


class RepetitionKeys(SettingsSection):
    """In a task's section."""

    lags: Lags = (1, 3, 7)
    exposures: int = Field(default=4, ge=2, le=20)


class LongRepetitionKeys(RepetitionKeys):
    """For a task whose trials are quick."""

    lags: Lags = (1, 3, 7, 15)


class ProbeSettings(SettingsSection):
    labels: Annotated[tuple[Name, Name], Distinct] = ("A", "B")
    mapping: Name = "Answer {0} if a word is {1}, and {2} if it is {3}."
    reversal: Name = "The labels are now reversed."
    heads: int = Field(default=10, ge=1, le=200)
    random_sets: int = Field(default=10, ge=2, le=100)

    @model_validator(mode="after")
    def _mapping_is_usable(self) -> Self:
        parts = Formatter().parse(self.mapping)
        if {name + (spec or "") for _, name, spec, _ in parts if name is not None} != {*"0123"}:
            raise ValueError("mapping must hold {0} to {3}: a label, its category, and the others")
        return self


class Population(SettingsSection):
    """The population that `simulate` draws from. Lists run over exposures, from the first."""

    rt_ms: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(648, 590, 558, 539), min_length=1
    )
    accuracy: tuple[Share, ...] = Field(default=(0.923, 0.951, 0.964, 0.971), min_length=1)
    rt_lag_slope_ms: float = -1.72
    same_key_ms: tuple[Annotated[float, Field(ge=-500, le=500)], ...] = Field(
        default=(), max_length=8
    )
    after_error_ms: float = Field(default=0, ge=-500, le=5000)
    rare_word_gain: float = Field(default=0.2, ge=-1, le=1)
    production: tuple[Share, ...] = Field(default=(0.112, 0.284, 0.36, 0.417), min_length=1)
    production_lag_slope: float = -0.0467
    cloze_rt_ms: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(5500, 4820, 4000, 3410), min_length=1
    )
