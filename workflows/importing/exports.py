"""cotrial's own export, with what the study and the data set know of its further columns."""

from contextlib import suppress

from cotrial.analysis.factorial.importing.conversion import NUMBERS
from cotrial.analysis.factorial.importing.recognition import exported_task
from cotrial.analysis.importing.exported import described_columns, sessions_in
from cotrial.analysis.importing.options import Options
from cotrial.analysis.importing.sequences import Session
from cotrial.analysis.importing.sheets import Sheet
from cotrial.analysis.importing.tasks import A_FACTOR, ImportedTask, imported_tasks
from cotrial.analysis.repetition.importing.conversion import COUNTS, is_repetition
from cotrial.errors import CotrialError
from cotrial.stimuli.designs.latin_square.design import LatinSquare
from cotrial.stimuli.study import Study

_OF_A_TABLE = (A_FACTOR, "The column ")  # So begin the meanings of a Latin square's columns.


def read_export(
    study: Study, sheet: Sheet, options: Options
) -> tuple[list[Session], dict[str, ImportedTask], list[str]]:
    """Its sessions, its factorial tasks that the study does not have, and notes."""
    meanings, declared = described_columns(sheet), dict[str, str]()
    with suppress(CotrialError):  # A mistake in a table is no reason to refuse the data.
        declared = study.meanings
    known = declared | meanings

    def holds_numbers(name: str, column: str) -> bool:
        if task := study.tasks.get(name):
            if column in task.paradigm.meanings:
                return True
            if column in COUNTS and not isinstance(task.design, LatinSquare):
                return True
        return column in (*NUMBERS, *COUNTS) and not known.get(column, "").startswith(_OF_A_TABLE)

    sessions, notes = sessions_in(sheet, known, holds_numbers)
    by_task: dict[str, Session] = {}
    for rows in sessions:
        by_task.setdefault(rows[0]["task"], []).extend(rows)
    if options.task and set(by_task) != {options.task}:
        raise CotrialError(f"{sheet.path} is an export, whose tasks keep their names. Drop --task.")

    tasks, earlier = {}, imported_tasks(study)
    for name, rows in by_task.items():
        if name in study.tasks or is_repetition(rows):
            continue
        found = exported_task(rows, meanings, options.factors)
        if name in earlier and not meanings and options.factors is None:
            found = earlier[name]
        tasks[name] = ImportedTask(options.response or found.response, found.levels)
        factors = " and ".join(found.levels) or "none. If it has any, name them with --factor"
        notes.append(f"The study has no task '{name}'. Its factors are {factors}.")
    return sessions, tasks, notes
