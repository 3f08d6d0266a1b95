"""A file's other columns. Each is kept, or named in a note, and none may identify a person."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence

from cotrial.analysis.importing.mapping import Raw, Reading, cells_of
from cotrial.analysis.importing.options import CONDITION, Options
from cotrial.analysis.importing.sheets import listed_columns
from cotrial.analysis.importing.values import label
from cotrial.errors import CotrialError
from cotrial.responses import COLUMNS
from cotrial.text import first_few, letters_and_digits, quoted

Column = dict[Raw, str]

RESERVED = (*COLUMNS, "sequence", "options", "attention", "participant")
_PERSONAL_NAME = re.compile(
    r"mail|phone(number|no)?$|address|birth|postcode|zipcode|postalcode|latitude|longitude|useragent|prolific"
    r"|worker(id)?$|mturk|assignmentid|sessionid|studentid|studentnumber|sonaid|signature|initials"
    r"|^(ip|dob|zip|pid|name|surname)$|^(first|last|full|real|user|participant|subject)name"
)
# An e-mail address, a Prolific id, a Mechanical Turk worker's id, or an IP address.
_PERSONAL_CELL = re.compile(
    r"\w@[\w-]+\.\w|[0-9a-f]{24}|^A(?=.*\d)[A-Z0-9]{11,20}$|\b\d{1,3}(\.\d{1,3}){3}\b"
    r"|\b([0-9a-f]{1,4}:){4}"
)
_MANY_PEOPLE = 8  # So many do not each have a value of their own by chance.


def could_identify(name: str, cells: Sequence[str], people: Sequence[str]) -> bool:
    """By its name, by the look of a cell, or because each person has one value, and their own."""
    if _PERSONAL_NAME.search(letters_and_digits(name)):
        return True
    distinct = set(cells) - {""}
    if any(map(_PERSONAL_CELL.search, distinct)):
        return True
    pairs = {(person, cell) for person, cell in zip(people, cells, strict=True) if cell}
    everyone = {person for person, _ in pairs}
    is_repeated = len(cells) > len(set(people))  # Where each person has one trial, all is theirs.
    if len(everyone) > 1 and is_repeated and all(label(p) == label(c) for p, c in pairs):
        return len(everyone) >= _MANY_PEOPLE or not all(map(str.isdecimal, distinct))
    return is_repeated and len(pairs) == len(distinct) == len(everyone) >= _MANY_PEOPLE


def column_across(readings: Sequence[Reading], name: str) -> Column:
    """Empty in the files that lack it."""
    found: Column = {}
    for each in readings:
        cells = cells_of(each.sheet, name if name in each.sheet.names else "")
        found.update(zip(each.trials, cells, strict=True))
    return found


def refuse_identifying(name: str, column: Column, option: str) -> None:
    if _is_personal(name, column):
        raise CotrialError(
            f"The column {quoted(name)} could identify a person, so {option} cannot take it. If "
            "it is wanted, give it another name, and put groups in the place of personal values."
        )


def further_cells(
    readings: Sequence[Reading],
    options: Options,
    taken: Collection[str] = (),
    used: Collection[str] = (),
    stimuli: Mapping[Raw, Hashable] | None = None,
) -> tuple[dict[Raw, dict[str, str | None]], list[str]]:
    """Each trial's cells of the columns that are kept, and notes.

    Those are `condition`, the ones that the user asks for, and any that describe the `stimuli`. A
    name that is `taken` gets `imported_` before it. The design has already `used` some columns.
    """
    every = dict.fromkeys(name for each in readings for name in each.sheet.names if name)
    if missing := [name for name in options.keep_columns if name not in every]:
        raise CotrialError(
            f"No file has the column {quoted(missing[0])}. They have: {listed_columns([*every])}."
        )
    fields = {column for each in readings for column in each.names.values()}
    doubled = {n for each in readings for n in each.sheet.names if each.sheet.names.count(n) > 1}
    cells = {trial: dict[str, str | None]() for each in readings for trial in each.trials}
    kept, personal, others = [], [], []
    for name in every:
        is_wanted = name in options.keep_columns
        if not is_wanted and (name in fields or name in used):
            continue
        if not is_wanted and name in doubled:
            others.append(name)
            continue
        column = column_across(readings, name)
        if is_wanted:
            refuse_identifying(name, column, "--keep-column")
        elif not any(column.values()):
            continue
        elif _is_personal(name, column):
            personal.append(name)
            continue
        elif name != CONDITION and not (stimuli and _describes(column, stimuli)):
            others.append(name)
            continue
        stored = name
        while stored in (*RESERVED, *taken) or (stored != name and stored in every):
            stored = f"imported_{stored}"
        kept.append(name if stored == name else f"{name} as {stored}")
        for trial, cell in column.items():
            cells[trial][stored] = cell or None

    notes = [f"Further columns that were kept: {first_few(kept)}."] if kept else []
    if personal:
        notes.append(f"Not kept, since they could identify a person: {first_few(personal)}.")
    if others:
        listed = listed_columns(others) or first_few(others)
        notes.append(f"Not kept, unless you name them with --keep-column: {listed}.")
    return cells, notes


def _is_personal(name: str, column: Column) -> bool:
    return could_identify(name, list(column.values()), [trial.participant for trial in column])


def _describes(column: Column, stimuli: Mapping[Raw, Hashable]) -> bool:
    """Whether its cells belong to what was shown, and so to no person: everyone who had a stimulus
    has the same cell for it, most values show that, and a person has several of them."""
    values: dict[Hashable, str] = {}
    viewers: dict[Hashable, set[str]] = defaultdict(set)
    of_people: dict[str, set[str]] = defaultdict(set)
    for trial, cell in column.items():
        if values.setdefault(stimuli[trial], cell) != cell:
            return False
        viewers[stimuli[trial]].add(trial.participant)
        of_people[trial.participant].add(cell)
    shared = {values[each] for each, people in viewers.items() if len(people) > 1} - {""}
    is_shown = len(shared) > len(set(values.values()) - {""}) / 2
    return is_shown and any(len(own) > 1 for own in of_people.values())
