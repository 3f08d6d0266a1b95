"""A sheet's rows as trials, and whose trials they are."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise

from cotrial.analysis.importing import screens, values
from cotrial.analysis.importing.columns import Fields, find, unit_of
from cotrial.analysis.importing.options import Options
from cotrial.analysis.importing.screens import plain
from cotrial.analysis.importing.sheets import EPRIME, JSPSYCH, TABLE, Sheet, survey_answer
from cotrial.cells import NOTHING, WORDS_FOR_NOTHING, Notation
from cotrial.errors import CotrialError, suggestion
from cotrial.stimuli.items import ITEM_ROLES, MAX_TEXT_LENGTH, ItemRole
from cotrial.text import folded, quoted, shortened

_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


@dataclass(eq=False, slots=True)
class Raw:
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

    def stated_role(self) -> ItemRole | None:
        """None, where the file does not say."""
        if self.role and self.role not in ITEM_ROLES:
            raise CotrialError(
                f"{self.where}: the role is {quoted(self.role)}. "
                f"{suggestion(self.role, ITEM_ROLES)} To ignore it, pass --column role=none."
            )
        if self.role:
            return self.role
        return "practice" if self.episode == "practice" else None


@dataclass(frozen=True)
class Reading:
    """One file's trials, in its order."""

    sheet: Sheet  # With a row for each of them.
    names: Mapping[str, str]  # Each field's column, or nothing.
    trials: Sequence[Raw]
    notes: Sequence[str]


def read_trials(sheet: Sheet, fields: Fields, options: Options, needs_times: bool) -> Reading:
    keep = set(map(folded, options.keep))
    sheet, names, notes = _trial_rows(sheet, fields, options, keep, needs_times)
    times: list[float | None] = [None for _ in sheet.rows]
    manner = sheet.tool
    if names["rt"]:
        unit = unit_of(sheet, names["rt"], options.unit)
        times, on_times = values.times_ms(sheet, names["rt"], unit)
        manner, notes = f"{manner}, with times in {unit}", notes + on_times
    people = _participants(sheet, names["participant"], keep)
    items = _items(sheet, names["item"])
    values.refuse_mixed_units(sheet, names["rt"], people, times)
    episodes, roles, texts = (cells_of(sheet, names[name]) for name in ("episode", "role", "text"))
    responses = responses_of(sheet, names["response"])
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
    screens.refuse_near_twins(((t.participant, t.where) for t in trials), options.language)
    if "episode" not in options.columns:
        _refuse_unclear_episodes(sheet, names, trials)

    used = ", ".join(f"{name}={shortened(column)}" for name, column in names.items() if column)
    notes = [f"Read as {manner}: {used}.", *notes]
    if not names["order"]:
        notes.append("Trials were taken in the order of the file's rows.")
    if not names["participant"] and sheet.rows[-1].session:
        notes.append(f"Each run in {sheet.path.name} was taken for a participant, and numbered.")
    return Reading(sheet, names, trials, notes + (_on_marks(trials, marks) if names["rt"] else []))


def cells_of(sheet: Sheet, column: str) -> list[str]:
    """Empty, where there is nothing or no such column."""
    if not column:
        return ["" for _ in sheet.rows]
    return ["" if cell in NOTHING else cell for cell in sheet.column(column)]


def responses_of(sheet: Sheet, column: str) -> list[str]:
    cells = cells_of(sheet, column)
    return list(map(survey_answer, cells)) if sheet.tool == JSPSYCH else cells


def _trial_rows(
    sheet: Sheet, fields: Fields, options: Options, keep: Set[str], needs_times: bool
) -> tuple[Sheet, dict[str, str], list[str]]:
    """The rows that are trials, each field's column, and notes on what was left out."""
    for name, value in options.where.items():
        sheet = sheet.only([folded(cell) == folded(value) for cell in sheet.column(name.lower())])
    item = find(sheet, "item", fields, options, required=True)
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
    answers = _column_of_answers(sheet, fields, options, needs_times) if sheet.rows else ""
    if sheet.rows:
        sheet, notes = screens.without_missing_items(sheet, item, answers, keep)
    if not sheet.rows:
        raise CotrialError(f"{sheet.path} has no trials. Check --where, and the column '{item}'.")
    names = {
        name: find(sheet, name, fields, options, name == "participant" and sheet.tool == TABLE)
        for name in fields
    }
    for column in shown if sheet.tool == JSPSYCH else ():
        sheet, left_out = screens.without_screens(sheet, column, answers, keep)
        notes += left_out
    return sheet, names, notes


def _column_of_answers(sheet: Sheet, fields: Fields, options: Options, needs_times: bool) -> str:
    """One that is empty where nobody answered."""
    if needs_times:
        return find(sheet, "rt", fields, options, required=True)
    found = (find(sheet, name, fields, options) for name in ("rt", "response", "correct"))
    return next(filter(None, found), "") or find(sheet, "response", fields, options, required=True)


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


def _refuse_unclear_episodes(sheet: Sheet, names: Mapping[str, str], trials: list[Raw]) -> None:
    if "session" in sheet.names and not names["order"]:
        people = (trial.participant for trial in trials)
        sessions = set(zip(people, sheet.column("session"), strict=True))
        if len(sessions) > len(dict(sessions)):
            raise CotrialError(
                f"{sheet.path} has people with several sessions. Import one with --where "
                "session=VALUE, or all of them in a row with --column episode=session."
            )
    changes = all(one.episode != other.episode for one, other in pairwise(trials))
    if sheet.tool == EPRIME and changes and len(trials) > 2:
        raise CotrialError(
            f"{sheet.path}: '{names['episode']}' counts the trials, and no blocks between breaks. "
            f"Pass --column episode=none --column order={names['episode']}."
        )


def _on_marks(trials: list[Raw], marks: list[int | None]) -> list[str]:
    counts = {
        "Answers without a time, which count towards accuracy alone": sum(
            trial.answered and trial.rt_ms is None for trial in trials
        ),
        "Trials marked wrong with neither a time nor a response, taken for time-outs (to count "
        "them as errors, pass --column response=none)": sum(
            mark == 0 and not trial.answered for trial, mark in zip(trials, marks, strict=True)
        ),
    }
    return [f"{what}: {count:,}." for what, count in counts.items() if count]
