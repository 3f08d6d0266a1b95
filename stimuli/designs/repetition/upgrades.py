"""Tables that an earlier release read in another way, in a study whose schedule is frozen.

That release took Buße and Busse for one target, and a frequency of 1.054 beside 911 for a fraction.
People may be taking the schedule that it made, so the study keeps it until its design is changed.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from cotrial.errors import CotrialError
from cotrial.stimuli.designs.repetition.targets import read_items
from cotrial.stimuli.items import Item, read_role, with_role
from cotrial.stimuli.paradigms.base import Paradigm
from cotrial.stimuli.paradigms.categorization import Categorization
from cotrial.stimuli.paradigms.cloze import Cloze
from cotrial.tables import Record
from cotrial.text import folded, quoted


def items_as_frozen(
    paradigm: Paradigm, records: list[Record], is_frozen: Callable[[list[Item]], bool]
) -> list[Item]:
    if (earlier := _as_read_earlier(paradigm, records)) != records:
        with suppress(CotrialError):
            if is_frozen(items := read_items(paradigm, earlier)):
                return items
    return read_items(paradigm, records)


def upgrade_notes(paradigm: Paradigm, records: list[Record], items: list[Item]) -> Iterator[str]:
    """What the frozen reading costs, and how to leave it."""
    if isinstance(paradigm, Categorization) and (problem := _unreadable_frequency(records)):
        yield f"{problem} Until then, the table's frequencies are not used."
    if isinstance(paradigm, Cloze):
        used = {folded(item.name, paradigm.language) for item in with_role(items, "target")}
        written = (record["target"] for record in records if read_role(record) == "target")
        for target in dict.fromkeys(written):
            if folded(target, paradigm.language) not in used:
                yield (
                    f"{paradigm.file}: the frozen schedule has no target {quoted(target)}, which "
                    "was taken for another spelling of an earlier one. To add it, change `seed` "
                    "while nobody is taking the study."
                )


def _as_read_earlier(paradigm: Paradigm, records: list[Record]) -> list[Record]:
    if isinstance(paradigm, Categorization) and _unreadable_frequency(records):
        return [replace(record, cells=record.cells | {"frequency": ""}) for record in records]
    if not isinstance(paradigm, Cloze):
        return records
    spellings: dict[str, str] = {}
    respelled = []
    for record in records:
        target = record["target"]
        if read_role(record) == "target":
            target = spellings.setdefault(target.casefold(), target)
        respelled.append(replace(record, cells=record.cells | {"target": target}))
    return respelled


def _unreadable_frequency(records: list[Record]) -> str:
    try:
        for record in records:
            record.number("frequency")
    except CotrialError as error:
        return str(error)
    return ""
