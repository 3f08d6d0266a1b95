"""The items of a table, where a target can have a row for each of its exposures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cotrial.errors import CotrialError
from cotrial.stimuli.items import Item, read_role, with_role
from cotrial.stimuli.paradigms.base import Paradigm
from cotrial.tables import Record
from cotrial.text import folded, quoted


def read_items(paradigm: Paradigm, records: Sequence[Record]) -> list[Item]:
    items = paradigm.checked_items(records)
    if paradigm.fresh_texts:
        return _with_all_texts(paradigm, items, records[0].path)
    for name, count in Counter(item.name for item in with_role(items, "target")).items():
        if count > 1:
            raise CotrialError(f"{paradigm.file}: the item {quoted(name)} is a target twice.")
    return items


def implied_exposures(records: Sequence[Record]) -> dict[str, object]:
    """The setting for a table of frames, if every target has the same number of them."""
    written = [record["target"] for record in records if read_role(record) == "target"]
    for targets in (map(folded, written), written):
        counts = set(Counter(targets).values())
        if len(counts) == 1 and 2 <= min(counts) <= 20:
            return {"exposures": counts.pop()}
    return {}


def _with_all_texts(paradigm: Paradigm, rows: list[Item], path: Path | str) -> list[Item]:
    needed, targets = paradigm.design.exposures, dict[str, list[Item]]()
    for row in with_role(rows, "target"):
        targets.setdefault(folded(row.name, paradigm.language), []).append(row)
    words = [word for frames in targets.values() for word in _words(frames, needed)]
    others = [row for row in rows if row.role != "target"]
    return [_joined(frames, needed, path) for frames in words] + others


def _words(frames: list[Item], needed: int) -> list[list[Item]]:
    """`Weg` and `weg` are two targets if each has all its frames, and otherwise one."""
    spellings: dict[str, list[Item]] = {}
    for frame in frames:
        spellings.setdefault(frame.name, []).append(frame)
    complete = all(len(own) >= needed for own in spellings.values())
    return list(spellings.values()) if complete else [frames]


def _joined(frames: list[Item], needed: int, path: Path | str) -> Item:
    """A target with a frame for each exposure. Further frames are not used."""
    if len(frames) < needed:
        raise CotrialError(
            f"{path}: the target {quoted(frames[0].name)} needs {needed} frames, one for each "
            f"of the `exposures`, and has {len(frames)}. Add frames, or give them the role "
            "`filler`."
        )
    return replace(
        frames[0],
        texts=tuple(frame.texts[0] for frame in frames[:needed]),
        norms=tuple(frame.norms[0] for frame in frames[:needed]),
        normed_answers=tuple(frame.normed_answers[0] for frame in frames[:needed]),
    )
