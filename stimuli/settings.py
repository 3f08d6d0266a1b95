"""The keys of study.toml, with their defaults and limits."""

import tomllib
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from cotrial.errors import CotrialError, suggestion
from cotrial.tables import read_text


def _distinct(values: tuple[object, ...]) -> tuple[object, ...]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice")
    return values


Distinct = AfterValidator(_distinct)
Lags = Annotated[tuple[Annotated[int, Field(ge=0, le=500)], ...], Field(min_length=1), Distinct]
Milliseconds = Annotated[int, Field(ge=0, le=60_000)]
Share = Annotated[float, Field(gt=0, lt=1)]
Name = Annotated[str, Field(min_length=1)]
Key = Annotated[str, Field(pattern="^[a-z]$")]
Tuning = Literal["base", "instruct"]
Format = Literal["plain", "chat"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Wording(Section):
    """How a task is put to a model.

    `plain` is one whole trial as plain text, and `chat` the user's turn of one trial. In both,
    {text} is the word or frame, and {stem} a frame up to its blank. `ending` shows a cloze ending
    after the model's own completion.
    """

    instruction: str = ""
    plain: str = "{text} {answer}"
    chat: str = "{text}"
    ending: str = "One possible ending: {answer}"

    @model_validator(mode="after")
    def _fields_are_usable(self) -> Self:
        shapes = {
            "plain": ([["text", "answer"], ["stem", "answer"]], "{text} or {stem}, then {answer}"),
            "chat": ([["text"], ["stem"]], "{text} or {stem}"),
            "ending": ([["answer"]], "{answer}"),
        }
        for key, (allowed, described) in shapes.items():
            parts = Formatter().parse(getattr(self, key))
            fields = [name + (spec or "") for _, name, spec, _ in parts if name is not None]
            if fields not in allowed:
                raise ValueError(f"{key} must hold {described}, and no other field")
        return self


class Design(Section):
    """What every task's section has."""

    lags: Lags
    exposures: int = Field(default=4, ge=2, le=20)
    max_episode_trials: int = Field(default=100, ge=2, le=1000)
    prompt: Wording = Wording()  # Only the keys that are set replace the paradigm's own.


class CategorizationDesign(Design):
    lags: Lags = (1, 3, 7, 15)
    categories: Annotated[tuple[Name, Name], Distinct] = ("living", "nonliving")
    keys: Annotated[tuple[Key, Key], Distinct] = ("f", "j")


class ClozeDesign(Design):
    lags: Lags = (1, 3, 7)


class ModelChoice(Section):
    id: Name
    tuning: Tuning | None = None
    format: Format | None = None


class Timing(Section):
    fixation_ms: Milliseconds = 500
    feedback_ms: Milliseconds = 1000
    ending_ms: Milliseconds = 2000


class Payment(Section):
    hourly_rate: float = Field(default=15, ge=0)
    currency: str = "USD"
    participants: int = Field(default=48, ge=1)

    def for_minutes(self, minutes: int) -> float:
        return round(self.hourly_rate * minutes / 60, 2)


class Exclusions(Section):
    min_rt_ms: float = Field(default=200, ge=0)
    max_rt_ms: float = Field(default=3000, gt=0)
    min_accuracy: float = Field(default=0.8, ge=0, le=1)
    max_typing_ms: float = Field(default=30_000, gt=0)

    @model_validator(mode="after")
    def _range_is_not_empty(self) -> Self:
        if self.min_rt_ms >= self.max_rt_ms:
            raise ValueError("min_rt_ms must be below max_rt_ms")
        return self


class Effects(Section):
    """The population that `simulate` draws from. Lists run over exposures, from the first."""

    rt_ms: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(648, 590, 558, 539), min_length=1
    )
    accuracy: tuple[Share, ...] = Field(default=(0.923, 0.951, 0.964, 0.971), min_length=1)
    rt_lag_slope_ms: float = -1.72
    rare_word_gain: float = Field(default=0.2, ge=-1, le=1)
    production: tuple[Share, ...] = Field(default=(0.112, 0.284, 0.36, 0.417), min_length=1)
    production_lag_slope: float = -0.0467
    cloze_rt_ms: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(5500, 4820, 4000, 3410), min_length=1
    )


class Settings(Section):
    format_version: Literal[1] = 1
    title: Name = "Words and sentences"
    contact: str = ""
    stimuli_source: str = ""
    seed: int = 1
    tasks: Annotated[
        tuple[Literal["categorization", "cloze"], ...], Field(min_length=1), Distinct
    ] = ("categorization", "cloze")
    models: tuple[ModelChoice, ...] = ()
    categorization: CategorizationDesign = CategorizationDesign()
    cloze: ClozeDesign = ClozeDesign()
    timing: Timing = Timing()
    payment: Payment = Payment()
    exclusions: Exclusions = Exclusions()
    simulation: Effects = Effects()

    def design(self, task: str) -> Design:
        design: Design = getattr(self, task)
        return design


def read_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise CotrialError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        errors = error.errors()
        # A mistyped key also shows as a missing one, and is the better thing to name.
        first = next((e for e in errors if e["type"] == "extra_forbidden"), errors[0])
        *parents, last = names = [part for part in first["loc"] if isinstance(part, str)]
        if first["type"] == "extra_forbidden":
            problem = f"no such key. {suggestion(last, _section(parents).model_fields)}"
        else:
            problem = first["msg"].removeprefix("Value error, ") + "."
        raise CotrialError(f"{path}, {'.'.join(names)}: {problem}") from None


def _section(names: list[str]) -> type[Section]:
    section: type[Section] = Settings
    for name in names:
        annotation: Any = section.model_fields[name].annotation
        section = (*get_args(annotation), annotation)[0]
    return section
