"""Files of a factorial experiment, as rows of the response table."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from cotrial.analysis.factorial.importing.answers import Marker, kind_in, kind_of_paradigm
from cotrial.analysis.factorial.importing.lists import Taken, placed
from cotrial.analysis.factorial.importing.reading import FileTrial, read
from cotrial.analysis.factorial.importing.stimuli import Shown, Spellings, StudyTable, as_in_file
from cotrial.analysis.importing.further import (
    RESERVED,
    column_across,
    further_cells,
    refuse_identifying,
)
from cotrial.analysis.importing.mapping import Raw, Reading
from cotrial.analysis.importing.options import CONDITION, Options
from cotrial.analysis.importing.sequences import Converted, Session, by_participant
from cotrial.analysis.importing.sheets import Sheet
from cotrial.analysis.importing.tasks import AnswerKind, ImportedTask, imported_tasks
from cotrial.errors import CotrialError
from cotrial.responses import Cell, Response
from cotrial.stimuli.designs.latin_square.design import LatinSquare
from cotrial.stimuli.designs.latin_square.table import MAX_CELLS, SWAPPED
from cotrial.stimuli.paradigms.acceptability import CHOSE_TEXT, RATING
from cotrial.stimuli.study import Study
from cotrial.text import first_few, quoted

NUMBERS = (RATING.column, CHOSE_TEXT.column, SWAPPED)  # The further columns that hold no text.
_KINDS: dict[AnswerKind, str] = {
    "rating": "ratings",
    "choice": "choices between two sentences",
    "key": "keyed choices",
    "typed": "typed answers",
}


def converted(
    study: Study, sheets: Sequence[Sheet], options: Options, name: str, stored: Sequence[Response]
) -> Converted:
    """`stored` are the rows that were imported earlier under that name."""
    task, earlier = study.tasks.get(name), imported_tasks(study).get(name)
    table = StudyTable(task.design.table) if task and isinstance(task.design, LatinSquare) else None
    if task and not table:
        raise CotrialError(
            f"The study's task '{name}' has no factors. Give these data another name with --task."
        )
    factors = table.table.factors if table else _factors(sheets, options, earlier)
    named = [each for each in options.factors or () if each not in factors]
    options = replace(options, factors=factors, keep_columns=[*options.keep_columns, *named])
    files = [read(sheet, options, table.conditions if table else factors) for sheet in sheets]
    readings = [reading for reading, _ in files]
    paradigm = task.paradigm if task else None
    if paradigm:
        kind = kind_of_paradigm(paradigm)
        if options.response not in (None, kind):
            raise CotrialError(
                f"The study's task '{name}' takes {_KINDS[kind]}. Drop --response, or give these "
                "data another name with --task."
            )
    else:
        kind = options.response or (earlier.response if earlier else _kind(readings))
        for factor in factors:
            refuse_identifying(factor, column_across(readings, factor), "--factor")

    shown = _shown([trial for _, trials in files for trial in trials], table, factors, stored)
    if not any(each.role == "target" for each in shown.values()):
        raise CotrialError("No trial is a target. Check the columns of the roles and the factors.")
    answers, taken, notes = dict[Raw, dict[str, Cell]](), dict[Raw, Taken](), list[str]()
    for reading, trials in files:
        marker = Marker(kind, reading, paradigm, options.recode)
        for trial in trials:
            own = shown[trial.raw]
            answers[trial.raw] = marker.cells(trial, own)
            taken[trial.raw] = Taken(trial.raw, own, marker.swapped(trial, own))
        notes += [*reading.notes, *marker.notes]

    declared = {**task.design.meanings, **task.paradigm.meanings} if task else {}
    of_table = table.table.further if table else {}
    further, on_columns = further_cells(
        readings,
        replace(options, keep_columns=[c for c in options.keep_columns if c not in of_table]),
        taken=[*NUMBERS, *factors, *declared],
        used=[*factors, *of_table],
        stimuli={raw: (s.item, s.role, s.text, *s.levels.values()) for raw, s in shown.items()},
    )
    # An item that the table lacks has that table's further columns from the file.
    unlisted = {new: column_across(readings, old) for old, new in of_table.items()}
    people = {who: [taken[r] for r in own] for who, (_, own) in by_participant(readings).items()}
    schedule = task.schedule("interleaved") if task else None
    sessions: dict[str, Session] = {}
    for who, places in placed(people, schedule, options.gaps == "trials").items():
        sessions[who] = []
        for (raw, own, swapped), place in places.items():
            row: dict[str, Cell] = {"task": name, "layout": "interleaved", "interrupted": 0}
            row |= {"item": own.item, "role": own.role, "text": own.text or None}
            row |= {"answer": own.answer, **own.levels}
            row |= {column: cells[raw] or None for column, cells in unlisted.items()}
            row |= {**own.columns, **({SWAPPED: swapped} if kind == "choice" else {})}
            sessions[who].append(cast(Response, row | further[raw] | place | answers[raw]))

    notes += [*on_columns, *_on_design(name, kind, factors, shown)]
    if table:
        notes += _on_matches(name, shown.values(), factors, named)
        if doubled := [c for c in of_table if any(c in sheet.names for sheet in sheets)]:
            notes.append(f"For its own items, the study's table gives {first_few(doubled)}.")
    levels = {factor: earlier.levels.get(factor, ()) if earlier else () for factor in factors}
    return Converted(sessions, notes, None if task else ImportedTask(kind, levels))


def _factors(
    sheets: Sequence[Sheet], options: Options, earlier: ImportedTask | None
) -> tuple[str, ...]:
    if options.factors is not None:
        factors = tuple(options.factors)
    elif earlier:
        factors = tuple(earlier.levels)
    else:
        factors = (CONDITION,) if any(CONDITION in sheet.names for sheet in sheets) else ()
    for factor in factors:
        for sheet in sheets:
            sheet.column(factor)
        if factor in (*RESERVED, *NUMBERS, "alternative") or factor in options.columns.values():
            raise CotrialError(
                f"A factor cannot be called {quoted(factor)}, which stands for something else "
                "here. Rename the column."
            )
    return factors


def _kind(readings: Sequence[Reading]) -> AnswerKind:
    kinds = {kind_in(reading): reading.sheet.path for reading in readings}
    if len(kinds) > 1:
        found = " and ".join(f"{path} has {_KINDS[kind]}" for kind, path in kinds.items())
        raise CotrialError(f"{found}. Import them one by one, each with its own --task.")
    return next(iter(kinds))


def _shown(
    trials: Sequence[FileTrial],
    table: StudyTable | None,
    factors: Sequence[str],
    stored: Sequence[Response],
) -> dict[Raw, Shown]:
    own = [row.levels for row in table.table.stimuli] if table else []
    spellings = Spellings([*own, *stored], ["item", *factors])
    known: dict[tuple[object, ...], Shown] = {}
    found = {}
    for trial in trials:
        texts = trial.raw.item, trial.text, trial.alternative, trial.answer
        key = *texts, trial.raw.stated_role(), *trial.cells.items()
        if key not in known:
            known[key] = (table and table.shown(trial)) or as_in_file(trial, factors, spellings)
        found[trial.raw] = known[key]
    return found


def _on_design(
    name: str, kind: AnswerKind, factors: Sequence[str], shown: Mapping[Raw, Shown]
) -> Iterator[str]:
    targets = {raw: each for raw, each in shown.items() if each.role == "target"}
    items, others = {each.item for each in targets.values()}, len(shown) - len(targets)
    yield (
        f"The task is '{name}': {len(targets):,} {_KINDS[kind]} on {len(items):,} items, and "
        f"{others:,} filler or practice trials."
    )
    if not factors:
        yield "It has no factors. If it should, name their columns with --factor."
    for factor in factors:
        counts = Counter(each.levels[factor] or "" for each in targets.values())
        if len(counts) > MAX_CELLS:
            raise CotrialError(
                f"The factor {quoted(factor)} has {len(counts):,} levels, and the limit is "
                f"{MAX_CELLS:,}. If it is a measure or a text, pass it to --keep-column instead."
            )
        levels = first_few(f"{level} ({count:,})" for level, count in sorted(counts.items()))
        yield f"The factor {factor}, with its trials: {levels}."
    met = {(raw.participant, s.item, *s.levels.values()) for raw, s in targets.items()}
    if again := len(targets) - len(met):
        yield (
            f"Trials whose participant had already had that item in that condition: {again:,}. "
            "They are analysed. Check for doubled rows, and for a factor that you have not named."
        )


def _on_matches(
    name: str, shown: Collection[Shown], factors: Sequence[str], named: Sequence[str]
) -> Iterator[str]:
    targets = [each for each in shown if each.role == "target"]
    known = [each for each in targets if each.is_the_studys]
    yield (
        f"Among the study's items: {len({each.item for each in known}):,} of "
        f"{len({each.item for each in targets}):,}, with {len(known):,} of the trials."
    )
    if others := dict.fromkeys(each.item for each in shown if not each.is_the_studys):
        yield (
            "Not among them, so analysed as the file has them, with no model's score to set "
            f"beside them: {first_few(map(quoted, others))}."
        )
    if named:
        yield (
            f"The factors of '{name}' are the study's own ({', '.join(factors) or 'none'}). To "
            f"analyse by {' and '.join(named)}, give these data another name with --task."
        )
