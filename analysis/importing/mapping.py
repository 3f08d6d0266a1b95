"""A sheet's rows as trials: which column is which, and whose trials they are."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from cotrial.analysis.importing import screens, values
from cotrial.analysis.importing.screens import plain
from cotrial.analysis.importing.sheets import (
    EPRIME,
    JSPSYCH,
    PSYCHOPY,
    TABLE,
    Sheet,
    listed_columns,
    survey_answer,
)
from cotrial.analysis.importing.values import Unit as Unit
from cotrial.cells import NOTHING, WORDS_FOR_NOTHING, Notation
from cotrial.errors import CotrialError
from cotrial.stimuli.items import MAX_TEXT_LENGTH
from cotrial.text import first_few, folded, shortened

Gaps = Literal["trials", "ignore"]

# The usual names of each field's column, the likeliest first.
FIELDS = {
    "participant": (
        *("participant", "participant_id", "subject", "subject_id", "subj", "sub", "pid"),
        *("prolific_pid", "worker_id"),
    ),
    "item": ("word", "item", "target", "stimulus", "stim"),
    "rt": ("rt_ms", "rt_s", "rt (ms)", "rt (s)", "rt", "response_time", "reaction_time"),
    "response": ("response", "resp"),
    "correct": ("correct", "accuracy", "acc", "corr", "is_correct"),
    "episode": ("episode", "block", "run"),
    "order": ("trial_index", "trial", "trial_number", "trial_num", "order", "position"),
    "role": ("role",),
    "text": ("frame", "sentence"),
}
NO_COLUMN = "none"
# PsychoPy and E-Prime name these after the component that took the answer.
_ENDINGS = {"response": (".keys", ".resp"), "correct": (".corr", ".acc")}
_FLAWLESS = 200  # Trials. So many without an error are suspicious.
_UNIT_IN_NAME = re.compile(r"[\W_]+(ms|msec|milliseconds|s|sec|secs|seconds)\W?$")
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Options:
    columns: Mapping[str, str] = field(default_factory=dict)  # From field to column.
    unit: Unit | None = None
    where: Mapping[str, str] = field(default_factory=dict)  # From column to the value to keep.
    skip: Sequence[str] = ()  # Items whose rows are no trials.
    keep: Sequence[str] = ()  # Items and ids that are such, though they do not look it.
    language: str = ""


class Raw(NamedTuple):
    """A trial as its file has it."""

    where: str
    participant: str
    item: str
    answered: bool
    rt_ms: float | None
    response: str
    correct: int | None
    episode: str
    order: float | None
    role: str
    text: str


def raw_trials(sheet: Sheet, options: Options) -> tuple[list[Raw], list[str]]:
    """In the file's order, with notes on how they were read."""
    keep = set(map(folded, options.keep))
    sheet, names, notes = _trial_rows(sheet, options, keep)
    unit = _unit(sheet, names["rt"], options.unit)
    times, on_times = values.times_ms(sheet, names["rt"], unit)
    people = _participants(sheet, names["participant"], keep)
    items = _items(sheet, names["item"])
    values.refuse_mixed_units(sheet, names["rt"], people, times)
    responses, episodes, roles, texts = (
        _optional(sheet, names[name]) for name in ("response", "episode", "role", "text")
    )
    if sheet.tool == JSPSYCH:
        responses = list(map(survey_answer, responses))
    marks = values.marks(sheet, names["correct"])
    answered = values.answered(times, responses, marks)
    orders = _orders(sheet, names["order"])
    trials = [
        Raw(
            where=row.where,
            participant=people[index],
            item=items[index],
            answered=answered[index],
            rt_ms=times[index],
            response=responses[index] if answered[index] else "",
            correct=marks[index] if answered[index] else None,
            episode=values.label(episodes[index]),
            order=orders[index],
            role=roles[index].lower(),
            text=texts[index],
        )
        for index, row in enumerate(sheet.rows)
    ]
    language = options.language
    screens.refuse_near_twins(((trial.participant, trial.where) for trial in trials), language)
    screens.refuse_near_twins(((folded(t.item, language), t.where) for t in trials), language)
    screens.refuse_messages(((trial.item, trial.where) for trial in trials), keep)
    if "episode" not in options.columns:
        _refuse_unclear_episodes(sheet, names, trials)

    used = ", ".join(f"{name}={shortened(column)}" for name, column in names.items() if column)
    notes = [f"Read as {sheet.tool}, with times in {unit}: {used}.", *notes, *on_times]
    if not names["order"]:
        notes.append("Trials were taken in the order of the file's rows.")
    if not names["participant"] and sheet.rows[-1].session:
        notes.append(f"Each run in {sheet.path.name} was taken for a participant, and numbered.")
    return trials, notes + _on_marks(trials, marks)


def _trial_rows(
    sheet: Sheet, options: Options, keep: Set[str]
) -> tuple[Sheet, dict[str, str], list[str]]:
    """The rows that are trials, each field's column, and notes on what was left out."""
    for name, value in options.where.items():
        sheet = sheet.only([folded(cell) == folded(value) for cell in sheet.column(name.lower())])
    item = _find(sheet, "item", options, required=True)
    if sheet.tool != TABLE:  # Such files also have rows for instructions and questions.
        sheet = sheet.only(sheet.column(item))
    # A timeline's data, such as its word, are also on the rows of its other screens.
    on_timeline = sheet.tool == JSPSYCH and "stimulus" in sheet.names and item != "stimulus"
    shown = ["stimulus", item] if on_timeline else [item]
    if skipped := {folded(text, options.language) for text in options.skip}:
        for column in shown:
            cells = sheet.column(column)
            sheet = sheet.only([folded(plain(c), options.language) not in skipped for c in cells])
    notes: list[str] = []
    if sheet.rows:
        rt = _find(sheet, "rt", options, required=True)
        sheet, notes = screens.without_missing_items(sheet, item, rt, keep)
    if not sheet.rows:
        raise CotrialError(f"{sheet.path} has no trials. Check --where, and the column '{item}'.")
    names = {
        name: _find(sheet, name, options, name == "participant" and sheet.tool == TABLE)
        for name in FIELDS
    }
    for column in shown if sheet.tool == JSPSYCH else ():
        sheet, left_out = screens.without_screens(sheet, column, names["rt"], keep)
        notes += left_out
    return sheet, names, notes


def _find(sheet: Sheet, name: str, options: Options, required: bool = False) -> str:
    if given := options.columns.get(name, "").strip().lower():
        if given == NO_COLUMN and name not in ("item", "rt"):
            return ""
        sheet.column(given)
        return given
    found = [column for column in FIELDS[name] if column in sheet.names]
    sure = sheet.tool == JSPSYCH or name not in ("episode", "order", "item")
    if not found:
        found, sure = _by_likeness(sheet, name, options), False
    if len(found) > 1 and not sure:
        raise CotrialError(
            f"{sheet.path}: the {name} could be {first_few(found, ' or ')}. "
            f"Say which, as in --column {name}={shortened(found[0])}."
        )
    if not found and required:
        advice = f"It has: {listed_columns(sheet.names)}."
        if name == "participant":
            advice += " If each file is one person, pass --column participant=none."
        raise CotrialError(
            f"{sheet.path} has no column for the {name}. Name it with --column {name}=COLUMN. "
            + advice
        )
    return found[0] if found else ""


def _by_likeness(sheet: Sheet, name: str, options: Options) -> list[str]:
    """`Trial Number`, R's `Trial.Number` and MATLAB's `TrialNumber` are `trial_number`."""

    def letters(column: str) -> str:
        return re.sub(r"[\W_]", "", _UNIT_IN_NAME.sub("", column) if name == "rt" else column)

    if name in _ENDINGS and (rt := _find(sheet, "rt", options)).endswith(".rt"):
        own = [rt.removesuffix(".rt") + ending for ending in _ENDINGS[name]]
        return [column for column in own if column in sheet.names]
    if name == "rt" and sheet.tool in (PSYCHOPY, EPRIME):
        timed = (column for column in sheet.names if column.endswith(".rt"))
        return [column for column in timed if not all(map(values.is_absent, sheet.column(column)))]
    if sheet.tool != TABLE and name in ("participant", "order"):  # Their own may mean otherwise.
        return []
    usual = set(map(letters, FIELDS[name]))
    return [
        column
        for column in sheet.names
        if letters(column) in usual or (name == "order" and column.endswith("_trial"))
    ]


def _unit(sheet: Sheet, column: str, given: Unit | None) -> Unit:
    """From the option, the column's name, or the tool's own documented unit. Never from sizes."""
    if given:
        return given
    if named := _UNIT_IN_NAME.search(column):
        return "ms" if named[1].startswith("m") else "s"
    if sheet.tool == JSPSYCH and column == "rt":
        return "ms"
    if sheet.tool == EPRIME and column.endswith(".rt"):
        return "ms"
    if sheet.tool == PSYCHOPY and column.endswith((".rt", ".time")):
        return "s"
    raise CotrialError(
        f"{sheet.path}: is '{column}' in milliseconds or seconds? Pass --unit ms or --unit s."
    )


def _optional(sheet: Sheet, column: str) -> list[str]:
    if not column:
        return ["" for _ in sheet.rows]
    return ["" if cell in NOTHING else cell for cell in sheet.column(column)]


def _participants(sheet: Sheet, column: str, keep: Set[str]) -> list[str]:
    """A tool may log an id on some rows only. Without any, a person goes by the file's name."""
    cells = sheet.column(column) if column else ["" for _ in sheet.rows]
    nothing = {cell for cell in NOTHING | WORDS_FOR_NOTHING if folded(cell) not in keep}
    named: dict[int, set[str]] = {}
    for index, (row, cell) in enumerate(zip(sheet.rows, cells, strict=True)):
        if _ROUNDED_ID.fullmatch(cell):
            advice = "A spreadsheet has rounded this id. Import the file as it was before."
            raise sheet.refusal(index, column, advice)
        if cell not in nothing:
            named.setdefault(row.session, set()).add(cell)
    people = []
    for index, (row, cell) in enumerate(zip(sheet.rows, cells, strict=True)):
        others = named.get(row.session, set())
        if cell not in nothing:
            people.append(cell)
        elif column and (sheet.tool == TABLE or len(others) > 1):
            advice = "Fill it in on every row, or pass it to --keep if it is an id."
            raise sheet.refusal(index, column, advice if cell else "Fill it in on every row.")
        elif others:
            people.append(min(others))
        else:
            people.append(f"{sheet.path.stem}-{row.session}" if row.session else sheet.path.stem)
    return people


def _items(sheet: Sheet, column: str) -> list[str]:
    items = (
        list(map(plain, sheet.column(column))) if sheet.tool == JSPSYCH else sheet.column(column)
    )
    for index, item in enumerate(items):
        if not 0 < len(item) <= MAX_TEXT_LENGTH:
            advice = "If this row is no trial, leave it out with --where COLUMN=VALUE."
            raise sheet.refusal(index, column, advice)
    return items


def _orders(sheet: Sheet, column: str) -> list[float | None]:
    if not column:
        return [None for _ in sheet.rows]
    cells = sheet.column(column)
    orders = values.numbers(sheet, column, cells, Notation.of(cells, sheet.mark))
    if None in orders:
        advice = "Number every trial, or pass --column order=none to go by the order of the rows."
        raise sheet.refusal(orders.index(None), column, advice)
    return orders


def _refuse_unclear_episodes(sheet: Sheet, names: dict[str, str], trials: list[Raw]) -> None:
    if "session" in sheet.names and not names["order"]:
        people = (trial.participant for trial in trials)
        sessions = set(zip(people, sheet.column("session"), strict=True))
        if len(sessions) > len(dict(sessions)):
            raise CotrialError(
                f"{sheet.path} has people with several sessions. Import one with --where "
                "session=VALUE, or count exposures across them with --column episode=session."
            )
    changes = all(one.episode != other.episode for one, other in pairwise(trials))
    if sheet.tool == EPRIME and changes and len(trials) > 2:
        raise CotrialError(
            f"{sheet.path}: '{names['episode']}' counts the trials, and no blocks between breaks. "
            f"Pass --column episode=none --column order={names['episode']}."
        )


def _on_marks(trials: list[Raw], marks: list[int | None]) -> list[str]:
    given = [trial.correct for trial in trials if trial.correct is not None]
    counts = {
        "Answers without a time, which count towards accuracy alone": sum(
            trial.answered and trial.rt_ms is None for trial in trials
        ),
        "Trials marked wrong with neither a time nor a response, taken for time-outs (to count "
        "them as errors, pass --column response=none)": sum(
            mark == 0 and not trial.answered for trial, mark in zip(trials, marks, strict=True)
        ),
    }
    notes = [f"{what}: {count:,}." for what, count in counts.items() if count]
    if len(given) >= _FLAWLESS and all(given):
        notes.append("No answer is wrong. If errors were removed, some exposures will be too low.")
    return notes
