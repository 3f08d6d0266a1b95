"""Files of a repetition experiment, as rows of the response table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

from cotrial.analysis.importing import screens
from cotrial.analysis.importing.columns import USUAL
from cotrial.analysis.importing.further import further_cells
from cotrial.analysis.importing.mapping import Reading, read_trials
from cotrial.analysis.importing.options import FIELDS, Options
from cotrial.analysis.importing.sequences import Converted, Session, by_participant
from cotrial.analysis.importing.sheets import JSPSYCH, Sheet
from cotrial.analysis.repetition.importing.sequences import Sequencer
from cotrial.errors import CotrialError
from cotrial.responses import UNSCHEDULED, Response
from cotrial.stimuli.designs.repetition.design import MEANINGS, Repetition
from cotrial.stimuli.designs.repetition.trials import RepetitionResponse
from cotrial.stimuli.study import Study
from cotrial.text import folded, quoted

COUNTS = tuple(MEANINGS)  # The columns that are worked out from the order of trials.
_FLAWLESS = 200  # Trials. So many without an error are suspicious.


def converted(study: Study, sheets: Sequence[Sheet], options: Options) -> Converted:
    if options.recode or set(options.columns) & (set(FIELDS) - set(USUAL)):
        raise CotrialError(
            "--recode and the fields alternative, answer and swapped are for factorial data. "
            "If these are such data, name their factors with --factor."
        )
    readings = [_read(sheet, options) for sheet in sheets]
    people, language = by_participant(readings), options.language
    words = {folded(trial.item, language) for each in readings for trial in each.trials}
    name = options.task or _task_of(study, words)
    sequencer = Sequencer(name, study.tasks.get(name), language)
    further, on_columns = further_cells(readings, options, taken=COUNTS)

    sessions: dict[str, Session] = {}
    for participant, (reading, trials) in people.items():
        gaps = options.gaps or ("ignore" if reading.sheet.tool == JSPSYCH else None)
        rows = sequencer.rows(trials, gaps)
        sessions[participant] = [cast(Response, {**r, **further[t]}) for t, r in rows.items()]
    every = [cast(RepetitionResponse, row) for rows in sessions.values() for row in rows]
    notes = [note for reading in readings for note in (*reading.notes, *_on_errors(reading))]
    return Converted(sessions, [*notes, *on_columns, *_on_repeats(name, len(words), every)])


def is_repetition(rows: Iterable[Mapping[str, object]]) -> bool:
    """Whether stored rows are of this design: their targets, if any, count their exposures."""
    counted = [isinstance(row.get("exposure"), int) for row in rows if row["role"] == "target"]
    return any(counted) or not counted


def words_of(study: Study) -> dict[str, set[str]]:
    """The folded items of each of the study's tasks that has this design."""
    return {
        name: {folded(item.name, study.settings.language) for item in task.items}
        for name, task in study.tasks.items()
        if isinstance(task.design, Repetition)
    }


def _read(sheet: Sheet, options: Options) -> Reading:
    """A misspelled word or a message among the trials would make a wrong exposure and lag."""
    reading, language = read_trials(sheet, USUAL, options, needs_times=True), options.language
    trials = reading.trials
    screens.refuse_near_twins(((folded(t.item, language), t.where) for t in trials), language)
    screens.refuse_messages(((t.item, t.where) for t in trials), set(map(folded, options.keep)))
    return reading


def _task_of(study: Study, words: set[str]) -> str:
    """The study's own task, if it has all the items."""
    strangers = {name: words - own for name, own in words_of(study).items()}
    name, others = min(strangers.items(), key=lambda pair: len(pair[1]), default=("", words))
    if others and len(others) <= len(words) / 4:
        examples = ", ".join(map(quoted, sorted(others)[:5]))
        raise CotrialError(
            f"Most items are those of {name}, but not {examples}. "
            "Correct them or --skip them, or say which task this is with --task."
        )
    return UNSCHEDULED if others else name


def _on_errors(reading: Reading) -> Iterator[str]:
    marks = [trial.correct for trial in reading.trials if trial.correct is not None]
    if len(marks) >= _FLAWLESS and all(marks):
        yield "No answer is wrong. If errors were removed, some exposures will be too low."


def _on_repeats(task: str, items: int, rows: Sequence[RepetitionResponse]) -> Iterator[str]:
    lags = [row["lag"] or 0 for row in rows if (row.get("exposure") or 0) > 1]
    spread = f", at lags {min(lags)} to {max(lags)}" if lags else ""
    yield f"The task is '{task}': {items:,} items, and {len(lags):,} repeats{spread}."
    if not lags:
        yield "If this is a factorial experiment, name its factors with --factor, and --replace."
    if unsure := sum(row["interrupted"] for row in rows):
        yield f"Repeats whose lag a break or a gap made unsure, which are not analysed: {unsure:,}."
