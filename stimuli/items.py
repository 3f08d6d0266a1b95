"""An item: one row of a task's table, or one target's rows."""

from dataclasses import dataclass
from typing import Literal
from unicodedata import category

from cotrial.errors import suggestion
from cotrial.tables import Record
from cotrial.text import quoted

ItemRole = Literal["target", "filler", "practice"]
ITEM_ROLES: tuple[ItemRole, ...] = ("target", "filler", "practice")
MAX_ITEMS = 5000
MAX_TEXT_LENGTH = 500


@dataclass(frozen=True, slots=True)
class Item:
    name: str
    role: ItemRole
    answer: str  # The right category, or the ending that is shown.
    texts: tuple[str, ...]  # One text, or one for each time that it is shown.
    category: str = ""  # Balanced over a design, and shared by an item and its control.
    frequency: float | None = None
    normed_answers: tuple[tuple[str, ...], ...] = ()  # What people answered to each text.
    norms: tuple[str, ...] = ()  # Each text's cloze probability, as its table gives it.


def read_role(record: Record) -> ItemRole:
    """A row's role. A row without one is a target."""
    written = record.optional("role").lower() or "target"
    for role in ITEM_ROLES:
        if written == role:
            return role
    raise record.error(f"the role is {quoted(record['role'])}. {suggestion(written, ITEM_ROLES)}")


def read_stimulus(record: Record, column: str, longest: int = MAX_TEXT_LENGTH) -> str:
    """A cell that participants will see."""
    text = record[column]
    if not text:
        raise record.error(f"the {column} is empty. Fill it in, or remove the row.")
    if len(text) > longest:
        raise record.error(f"the {column} is longer than {longest} characters.")
    if any(category(character) == "Cc" for character in text):
        raise record.error(f"the {column} {quoted(text)} holds an invisible control character.")
    return text


def with_role(items: list[Item], role: ItemRole) -> list[Item]:
    return [item for item in items if item.role == role]
