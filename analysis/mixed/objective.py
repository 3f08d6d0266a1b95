"""What the search for a maximum needs to know of a family's likelihood."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.mixed.effects import Effects, System


@dataclass(frozen=True)
class Evaluation:
    """The negative log-likelihood at one point."""

    point: Floats  # Λ's entries, then any fixed parameters that are not profiled out.
    value: float
    gradient: Floats
    system: System
    mode: Floats  # û


class NoMaximumError(Exception):
    """The search is over, without a result. The message becomes a note of the fit."""


E = TypeVar("E", bound=Evaluation)


class Objective(Protocol[E]):
    effects: Effects
    precision: float  # In standard errors. It ends the search, and is the step of differences.

    def __call__(self, point: Floats) -> E:
        """Raises LinAlgError at a point that has no likelihood."""

    def check(self, at: E) -> None:
        """Raises NoMaximumError if a search that has come here can lead to nothing."""

    def fixed_information(self, at: E) -> Floats:
        """A guess at the Hessian in the point's fixed parameters."""

    def hessian(self, at: E, steps: Floats) -> Floats | None:
        """Along the columns of `steps`, if there is a quicker way than by differences."""
