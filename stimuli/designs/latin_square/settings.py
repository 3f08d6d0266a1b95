"""The keys of a task's section that make it a Latin square."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from cotrial.stimuli.sections import Distinct, Name, Section
from cotrial.text import trimmed

MAX_FACTORS = 6

# Columns are known by their names in small letters.
_Column = Annotated[Name, AfterValidator(lambda name: trimmed(name).lower())]
Columns = Annotated[tuple[_Column, ...], Field(max_length=MAX_FACTORS), Distinct]


class LatinSquareKeys(Section):
    factors: Columns | None = None  # Any list, the empty one too, chooses this design.
    between: Columns = ()  # Those of the factors that vary between participants.
    orders: int = Field(default=4, ge=1, le=100)  # Of each list.
    formula: str = ""  # In the place of the default mixed model.

    @model_validator(mode="after")
    def _between_names_factors(self) -> Self:
        if strangers := set(self.between) - set(self.factors or ()):
            raise ValueError(f"'{min(strangers)}' is in `between`, so list it in `factors` too")
        return self
