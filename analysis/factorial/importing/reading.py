"""A factorial experiment's file: what each trial showed, and in which condition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cotrial.analysis.importing.columns import USUAL, Fields, find
from cotrial.analysis.importing.mapping import Raw, Reading, cells_of, read_trials, responses_of
from cotrial.analysis.importing.options import Options
from cotrial.analysis.importing.screens import plain
from cotrial.analysis.importing.sheets import JSPSYCH, Sheet
from cotrial.analysis.importing.values import is_absent, marks
from cotrial.cells import NOTHING
from cotrial.stimuli.designs.latin_square.table import SWAPPED
from cotrial.stimuli.paradigms.acceptability import CHOSE_TEXT, RATING

FIELDS: Fields = {
    **USUAL,
    "item": ("item", "item_id", "item_number", "item_num", "item_no", "sentence_id"),
    "text": ("text", "sentence", "frame", "word", "target", "stimulus", "stim"),
    "response": (
        *(RATING.column, CHOSE_TEXT.column, "response", "resp"),
        *("choice", "chosen", "judgment", "judgement"),
    ),
    "alternative": ("alternative",),
    "answer": ("correct_answer", "correct_response", "corrans", "expected", "answer"),
    "swapped": (SWAPPED,),
}


@dataclass(frozen=True, eq=False, slots=True)
class FileTrial:
    raw: Raw
    is_named: bool  # Whether it has an item beside its text.
    text: str
    alternative: str
    swapped: int | None
    response: str
    answer: str  # The right one.
    cells: Mapping[str, str]  # Of the columns that can tell its condition.


def read(
    sheet: Sheet, options: Options, conditions: Sequence[str]
) -> tuple[Reading, list[FileTrial]]:
    """Where there is no item, as fillers often have none, a trial goes by its text."""
    item, text = item_and_text(sheet, options)
    if text and not item:
        options = replace(options, columns={**options.columns, "item": text})
    elif text and sheet.tool != JSPSYCH:  # There, instructions have a text too.
        sheet = _with_items(sheet, item, text)
    reading = read_trials(sheet, FIELDS, options, needs_times=False)
    if item and sheet.tool == JSPSYCH:
        reading = replace(reading, notes=[*reading.notes, *_on_unnamed(sheet, item)])
    sheet, names = reading.sheet, reading.names
    texts, alternatives, answers = (
        _texts(sheet, names[name]) for name in ("text", "alternative", "answer")
    )
    responses, swaps = (
        responses_of(sheet, names["response"]),
        marks(sheet, names["swapped"], SWAPPED),
    )
    columns = {name: cells_of(sheet, name) for name in conditions if name in sheet.names}
    trials = [
        FileTrial(
            raw,
            raw.item != texts[index],
            texts[index],
            alternatives[index],
            swaps[index],
            responses[index],
            answers[index],
            {name: cells[index] for name, cells in columns.items()},
        )
        for index, raw in enumerate(reading.trials)
    ]
    return reading, trials


def item_and_text(sheet: Sheet, options: Options) -> tuple[str, str]:
    """The names of those two columns, of which either can be missing."""
    return find(sheet, "item", FIELDS, options), find(sheet, "text", FIELDS, options)


def _texts(sheet: Sheet, column: str) -> list[str]:
    cells = cells_of(sheet, column)
    if sheet.tool == JSPSYCH:
        return ["" if is_absent(cell) else plain(cell) for cell in cells]
    return cells


def _on_unnamed(sheet: Sheet, item: str) -> list[str]:
    """Screens of the trials' own type that have no item may be instructions, or fillers."""
    rows = list(zip(sheet.column("trial_type"), sheet.column(item), strict=True))
    kinds = {kind for kind, own in rows if own not in NOTHING}
    if not (count := sum(kind in kinds and own in NOTHING for kind, own in rows)):
        return []
    return [
        f"Left out, since they have no {item}: {count:,} screens of the trials' type. If they are "
        "fillers, pass --column item=none to go by the texts."
    ]


def _with_items(sheet: Sheet, item: str, text: str) -> Sheet:
    place, rows = sheet.names.index(item), []
    for row, own, shown in zip(sheet.rows, sheet.column(item), sheet.column(text), strict=True):
        if own in NOTHING and shown not in NOTHING:
            row = row._replace(cells=[*row.cells[:place], shown, *row.cells[place + 1 :]])
        rows.append(row)
    return replace(sheet, rows=rows)
