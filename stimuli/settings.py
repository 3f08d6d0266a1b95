"""The keys of study.toml, with their defaults and limits."""

import re
import tomllib
from collections.abc import Container
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from cotrial.errors import CotrialError, suggestion
from cotrial.stimuli.presets import PRESETS
from cotrial.tables import read_text


def _distinct(values: tuple[object, ...]) -> tuple[object, ...]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice")
    return values


def _address(url: str) -> str:
    if url and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
        raise ValueError("it should be an address such as https://lab.example.org/study/")
    return url and url.rstrip("/") + "/"


IDENTIFIER = "[a-z][a-z0-9_]{0,39}"
BUILT_IN = ("categorization", "cloze")
Distinct = AfterValidator(_distinct)
Lags = Annotated[tuple[Annotated[int, Field(ge=0, le=500)], ...], Field(min_length=1), Distinct]
Milliseconds = Annotated[int, Field(ge=0, le=60_000)]
Share = Annotated[float, Field(gt=0, lt=1)]
Name = Annotated[str, Field(min_length=1)]
Key = Annotated[str, Field(pattern="^[a-z]$")]
Code = Annotated[str, Field(pattern=r"^[\w-]{0,64}$")]
Identifier = Annotated[str, Field(pattern=f"^{IDENTIFIER}$")]
Tuning = Literal["base", "instruct"]
Format = Literal["plain", "chat"]
Flag = Literal["anticipated", "pasted", "untyped", "text_changed", "dropped_frames"]


class Section(BaseModel):
    """None is made at import, since building the first validator would slow `--help`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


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
    instructions: tuple[Name, ...] = ()  # For people, in the place of the paradigm's own.
    prompt: Wording = Wording()  # Only the keys that are set replace the paradigm's own.
    wordings: dict[Identifier, Wording] = Field(default={}, max_length=50)  # Changes to `prompt`.

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        if taken := self.wordings.keys() & {"default", "all"}:
            raise ValueError(f"a wording cannot be named '{min(taken)}'. The default is `prompt`")
        return self


class CategorizationDesign(Design):
    lags: Lags = (1, 3, 7, 15)
    categories: Annotated[tuple[Name, Name], Distinct] = ("living", "nonliving")
    keys: Annotated[tuple[Key, Key], Distinct] = ("f", "j")
    question: str = ""  # What is to be decided about each word, for people and models alike.


class ClozeDesign(Design):
    lags: Lags = (1, 3, 7)


class OwnDesign(Design):
    """The section of a paradigm that the study brings."""

    file: Name
    lags: Lags = (1, 3, 7)


class ModelChoice(Section):
    id: Name
    tuning: Tuning | None = None
    format: Format | None = None


def name_in_runs(model_id: str, stored: Container[str]) -> str:
    """A folder's runs go by the folder's own name, also where the folder is gone."""
    return model_id if model_id in stored else Path(model_id).name


class Pair(Section):
    base: Name
    instruct: Name


class Family(Section):
    """Models that differ in size and tuning alone. A preset needs only its name."""

    name: Name
    pairs: tuple[Pair, ...] = ()

    @model_validator(mode="after")
    def _has_models(self) -> Self:
        if not self.pairs and self.name not in PRESETS:
            raise ValueError(
                f"'{self.name}' needs `pairs`, or a preset's name. "
                + suggestion(self.name, PRESETS).removesuffix(".")
            )
        return self

    def members(self) -> tuple[Pair, ...]:
        return self.pairs or tuple(Pair(base=b, instruct=i) for b, i in PRESETS[self.name])


class Probes(Section):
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


class Timing(Section):
    fixation_ms: Milliseconds = 500
    feedback_ms: Milliseconds = 1000
    ending_ms: Milliseconds = 2000


class Payment(Section):
    hourly_rate: float = Field(default=15, ge=0)
    currency: str = "USD"
    participants: int = Field(default=48, ge=1)
    platform_fee: float = Field(default=0.333, ge=0, le=2)  # A share of the pay, for estimates.
    minutes: int | None = Field(default=None, ge=1, le=600)  # In the place of the estimate.

    def for_minutes(self, minutes: int) -> float:
        return round(self.hourly_rate * minutes / 60, 2)


class Check(Section):
    """A question on the instructions."""

    text: Name
    options: Annotated[tuple[Name, ...], Field(min_length=2), Distinct]
    answer: Name

    @model_validator(mode="after")
    def _can_be_passed(self) -> Self:
        if self.answer not in self.options:
            raise ValueError(f"the answer '{self.answer}' is not among its options")
        return self


class Question(Section):
    """A closing question. Without options, it takes free text."""

    id: Identifier
    text: Name
    options: Annotated[tuple[Name, ...], Distinct] = ()


def _default_questions() -> tuple[Question, ...]:
    return (
        Question(id="first_language", text="Which language, or languages, did you learn first?"),
        Question(
            id="noticed",
            text="Did you notice that some words came up more than once?",
            options=("Yes", "No", "I am not sure"),
        ),
        Question(id="strategy", text="Did you use any strategy? If so, what was it?"),
    )


class Codes(Section):
    """Prolific's completion codes. The server generates any that is left empty."""

    completed: Code = ""
    no_consent: Code = ""
    incompatible_device: Code = ""
    failed_check: Code = ""


class Prolific(Section):
    required: bool = False
    signed_links: bool = False
    workspace_id: str = ""
    project: str = ""
    description: Name = (
        "You will make quick decisions about words, or finish short sentences. "
        "You need a computer with a keyboard, and a quiet place."
    )
    filters: tuple[dict[str, JsonValue], ...] = ()
    codes: Codes = Field(default_factory=Codes)


class Exclusions(Section):
    min_rt_ms: float = Field(default=200, ge=0)
    max_rt_ms: float = Field(default=3000, gt=0)
    min_accuracy: float = Field(default=0.8, ge=0, le=1)
    max_typing_ms: float = Field(default=30_000, gt=0)
    flags: tuple[Flag, ...] = ()  # Trials with any of these are left out.
    unfinished: bool = False  # Leave out those who did not reach the last page.
    participants: tuple[Name, ...] = ()  # By pseudonym.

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


class Settings(Section):
    format_version: Literal[1] = 1
    title: Name = "Words and sentences"
    contact: str = ""
    ethics: str = ""
    url: Annotated[str, AfterValidator(_address)] = ""
    language: Annotated[str, Field(pattern="^[A-Za-z]{2,3}(-[A-Za-z0-9]+)*$")] = "en"
    idle_minutes: int = Field(default=20, ge=1)
    stimuli_source: str = ""
    seed: int = 1
    tasks: Annotated[tuple[str, ...], Field(min_length=1), Distinct] = BUILT_IN
    paradigms: dict[Identifier, OwnDesign] = Field(default={}, max_length=20)
    models: tuple[ModelChoice, ...] = ()
    families: tuple[Family, ...] = ()
    probes: Probes = Field(default_factory=Probes)
    categorization: CategorizationDesign = Field(default_factory=CategorizationDesign)
    cloze: ClozeDesign = Field(default_factory=ClozeDesign)
    timing: Timing = Field(default_factory=Timing)
    payment: Payment = Field(default_factory=Payment)
    checks: tuple[Check, ...] | None = None  # By default, the paradigms' own.
    questions: tuple[Question, ...] = Field(default_factory=_default_questions, max_length=50)
    prolific: Prolific = Field(default_factory=Prolific)
    exclusions: Exclusions = Field(default_factory=Exclusions)
    simulation: Effects = Field(default_factory=Effects)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if taken := self.paradigms.keys() & set(BUILT_IN):
            raise ValueError(f"'{min(taken)}' is built in: give your paradigm another name")
        for task in self.tasks:
            if task not in (known := [*BUILT_IN, *self.paradigms]):
                advice = suggestion(task, known)
                raise ValueError(f"tasks has '{task}'. {advice} Or declare [paradigms.{task}]")
        if len({question.id for question in self.questions}) < len(self.questions):
            raise ValueError("two questions have the same id")
        if self.prolific.signed_links and not self.url:
            raise ValueError("signed_links needs `url`, the address that the links are for")
        return self

    def known_families(self) -> list[Family]:
        """The declared ones, and the presets that they do not replace."""
        presets = {name: Family(name=name) for name in PRESETS}
        return list((presets | {family.name: family for family in self.families}).values())

    def model_ids(self) -> list[str]:
        """Those that the file lists, alone or in its families."""
        pairs = [pair for family in self.families for pair in family.members()]
        return [m.id for m in self.models] + [m for p in pairs for m in (p.base, p.instruct)]

    def design(self, task: str) -> Design:
        design: Design = self.paradigms.get(task) or getattr(self, task)
        return design


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text := read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        curly = ' Text needs straight quotation marks: "so".' * bool(re.search("= *[“‘„]", text))
        raise CotrialError(f"{path} is not valid TOML: {error}.{curly}") from None


def read_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(read_toml(path))
    except ValidationError as error:
        errors = error.errors()
        # A mistyped key also shows as a missing one, and is the better thing to name.
        first = next((e for e in errors if e["type"] == "extra_forbidden"), errors[0])
        names = [part for part in first["loc"] if isinstance(part, str)]
        if first["type"] == "extra_forbidden":
            *parents, last = names
            problem = f"no such key. {suggestion(last, _section(parents).model_fields)}"
        else:
            problem = first["msg"].removeprefix("Value error, ") + "."
        raise CotrialError(f"{path}{', ' * bool(names)}{'.'.join(names)}: {problem}") from None


def _section(names: list[str]) -> type[Section]:
    section: type[Section] = Settings
    parts = iter(names)
    for name in parts:
        annotation: Any = section.model_fields[name].annotation
        if get_origin(annotation) is dict:  # The next name is the user's own.
            annotation, _ = get_args(annotation)[1], next(parts, None)
        while inner := get_args(annotation):
            annotation = inner[0]
        section = annotation
    return section
