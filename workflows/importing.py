"""People's data from files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from cotrial.analysis.importing import exported
from cotrial.analysis.importing.identities import other_spellings, under_stored_ids
from cotrial.analysis.importing.mapping import FIELDS, Gaps, Options, Raw, Unit, raw_trials
from cotrial.analysis.importing.sequences import Sequencer
from cotrial.analysis.importing.sheets import JSPSYCH, listed_columns, read_sheet
from cotrial.errors import CotrialError
from cotrial.experiment_server.import_key import imported_name, is_pseudonym
from cotrial.provenance import read_record, write_record
from cotrial.records import json_records
from cotrial.responses import FORMAT_VERSION, UNSCHEDULED, Row
from cotrial.stimuli.sections import IDENTIFIER
from cotrial.stimuli.study import Study
from cotrial.tables import MissingColumnError, read_text
from cotrial.text import first_few, folded, quoted
from cotrial.workflows.hosting import served
from cotrial.workflows.people import IMPORTED, served_people
from cotrial.workflows.selection import one_of, several

_SQLITE = b"SQLite format 3\0"


@dataclass
class Imported:
    participants: int = 0
    trials: int = 0
    notes: list[str] = field(default_factory=list)


def import_responses(
    folder: Path | str,
    files: Path | str | Sequence[Path | str],
    *,
    columns: Mapping[str, str] | None = None,
    unit: Unit | None = None,
    where: Mapping[str, str] | None = None,
    skip: Sequence[str] = (),
    keep: Sequence[str] = (),
    gaps: Gaps | None = None,
    task: str | None = None,
    replace: bool = False,
) -> Imported:
    """Take in people's data: the dashboard's download, a table, jsPsych's or PsychoPy's files,
    cotrial's own export, or the file that a participant's page offered.

    `columns` maps fields (participant, item, rt, response, correct, episode, order, role, text) to
    columns. `where` keeps the rows that have those values. `skip` and `keep` say whether an item
    that nobody answers is a trial. Exposure and lag come from the order of trials. Unless all the
    files can be read, no table is stored.
    """
    if not all(isinstance(each or {}, Mapping) for each in (columns, where)):
        raise CotrialError('`columns` and `where` are dictionaries, such as {"item": "word"}.')
    for name in columns or {}:
        one_of("field", name, list(FIELDS))
    one_of("unit", unit or "ms", get_args(Unit))
    one_of("kind of gap", gaps or "ignore", get_args(Gaps))
    if task is not None and not re.fullmatch(IDENTIFIER, task):
        raise CotrialError("--task needs a name of small letters, digits and underscores.")
    study, found = Study(folder), Imported()
    options = Options(
        columns=dict(columns or {}),
        unit=unit,
        where=dict(where or {}),
        skip=several(skip),
        keep=several(keep),
        language=study.settings.language,
    )
    paths = list(dict.fromkeys(map(Path, [files] if isinstance(files, str | Path) else files)))
    with study.changing():
        servers = [path for path in paths if _is_the_servers(path)]
        tables = [path for path in paths if path not in servers]
        sessions = _read_tables(study, tables, options, gaps, task, found.notes)
        for path in servers:
            _take_in_the_servers(study, path, found)
        if sessions:
            _store(study, sessions, replace, found)
    found.notes = list(dict.fromkeys(found.notes))
    return found


def _is_the_servers(path: Path) -> bool:
    """A download, a backup, or the file that a participant's page offered."""
    from cotrial.experiment_server import rescue

    start = _start_of(path)
    return start.startswith(_SQLITE) or rescue.FORMAT.encode() in start


def _start_of(path: Path) -> bytes:
    if not path.is_file():  # The reader of tables says what is wrong.
        return b""
    with path.open("rb") as file:
        return file.read(100)


def _take_in_the_servers(study: Study, path: Path, found: Imported) -> None:
    from cotrial.experiment_server import downloads, rescue

    if _start_of(path).startswith(_SQLITE):
        if (placed := downloads.placed_download(study)) and not placed.samefile(path):
            downloads.take_in(study, placed)
        taken = downloads.take_in(study, path, study.settings.title)
    else:
        with served(study) as host:
            taken = rescue.store_rescued(host, json_records(path, read_text(path))[0])
    found.participants += taken.participants
    found.trials += taken.trials
    found.notes += taken.notes


def _read_tables(
    study: Study,
    paths: list[Path],
    options: Options,
    gaps: Gaps | None,
    task: str | None,
    notes: list[str],
) -> list[list[Row]]:
    own: list[list[Row]] = []
    people: dict[str, tuple[Path, Gaps | None, list[Raw]]] = {}
    items = [options.columns["item"]] if "item" in options.columns else FIELDS["item"]
    for path in paths:
        try:
            sheet = read_sheet(path, *([name] for name in items))
        except MissingColumnError as error:
            raise CotrialError(
                f"{path} has no column for the item. Name it with --column item=COLUMN. "
                f"It has: {listed_columns(error.names)}."
            ) from None
        if set(sheet.names) >= set(exported.HEADER):
            own += (sessions := exported.by_agent_and_task(sheet))
            if task and any(rows[0]["task"] != task for rows in sessions):
                raise CotrialError(
                    f"{path} is an export, whose tasks keep their names. Drop --task."
                )
            continue
        trials, remarks = raw_trials(sheet, options)
        notes += remarks
        skips = gaps or ("ignore" if sheet.tool == JSPSYCH else None)
        for trial in trials:
            first, _, earlier = people.setdefault(trial.participant, (path, skips, []))
            if first != path:
                raise CotrialError(
                    f"{first} and {path} both have the participant {quoted(trial.participant)}. If "
                    "they are two people, pass --column participant=none to go by the files' "
                    "names."
                )
            earlier.append(trial)
    return own + _sequenced(study, task, people, notes)


def _task_of(study: Study, words: set[str]) -> str:
    """The study's own task, if it has all the items."""
    strangers = {
        name: words - {folded(item.name, study.settings.language) for item in task.items}
        for name, task in study.tasks.items()
    }
    name, others = min(strangers.items(), key=lambda pair: len(pair[1]))
    if others and len(others) <= len(words) / 4:
        examples = ", ".join(map(quoted, sorted(others)[:5]))
        raise CotrialError(
            f"Most items are those of {name}, but not {examples}. "
            "Correct them or --skip them, or say which task this is with --task."
        )
    return UNSCHEDULED if others else name


def _sequenced(
    study: Study,
    task: str | None,
    people: dict[str, tuple[Path, Gaps | None, list[Raw]]],
    notes: list[str],
) -> list[list[Row]]:
    if not people:
        return []
    language = study.settings.language
    words = {folded(trial.item, language) for _, _, trials in people.values() for trial in trials}
    name = task or _task_of(study, words)
    sequencer, by_agent = Sequencer(name, study.tasks.get(name), language), dict[str, list[Row]]()
    for participant, (_, gaps, trials) in people.items():
        who: Row = {"agent": imported_name(study, participant), "agent_kind": "human"}
        if who["agent"] in by_agent:
            raise CotrialError(f"{trials[0].where}: this person is also here under another id.")
        by_agent[who["agent"]] = [who | row for row in sequencer.rows(trials, gaps)]
    rows = [row for own in by_agent.values() for row in own]
    repeats = [row for row in rows if (row.get("exposure") or 0) > 1]
    matched = sum(own[0]["schedule"] != UNSCHEDULED for own in by_agent.values())
    lags = (
        f", at lags {min(r['lag'] for r in repeats)} to {max(r['lag'] for r in repeats)}"
        if repeats
        else ""
    )
    notes.append(f"The task is '{name}': {len(words):,} items, and {len(repeats):,} repeats{lags}.")
    counts = {
        "Participants who took one of this study's own lists": matched,
        "Ids that could identify a person, and so became pseudonyms": len(by_agent.keys() - people),
        "Trials without an answer or without a mark, which count as unanswered": sum(
            r["unanswered"] for r in rows
        ),
        "Repeats whose lag a break or a gap made unsure, which are not analysed": sum(
            row["interrupted"] for row in rows
        ),
    }
    if 0 < matched < len(by_agent):
        apart = [agent for agent, own in by_agent.items() if own[0]["schedule"] == UNSCHEDULED]
        notes.append(f"These took none of its lists, and are analysed apart: {first_few(apart)}.")
    notes += [f"{what}: {count:,}." for what, count in counts.items() if count]
    return list(by_agent.values())


def _store(study: Study, sessions: list[list[Row]], replace: bool, found: Imported) -> None:
    """Each session is one person's trials of one task. It may add to that task's earlier ones."""
    in_database = {row["agent"] for row in served_people(study).participants}
    stored = {
        path: read_record(path, FORMAT_VERSION)["rows"]
        for path in sorted(study.data.glob(f"people/*/{IMPORTED}"))
    }
    sessions, notes = under_stored_ids(sessions, [row for rows in stored.values() for row in rows])
    found.notes += notes
    records: dict[Path, list[Row]] = {}
    skipped = set()
    for rows in sessions:
        agent, task = rows[0]["agent"], rows[0]["task"]
        path = study.person_folder(agent) / IMPORTED
        ids = [agent] if path in stored or is_pseudonym(agent) else other_spellings(agent)
        if agent in in_database or any(study.has_erased(each, task) for each in ids):
            skipped.add(agent)
            continue
        records.setdefault(path, stored.get(path, []))
        if not replace and _trials([r for r in records[path] if r["task"] == task]) - _trials(rows):
            raise CotrialError(
                f"The study has other trials of {quoted(agent)} in the task '{task}'. Pass "
                "--replace to overwrite them, or --task NAME if this is another study."
            )
        records[path] = [row for row in records[path] if row["task"] != task] + rows
        found.trials += len(rows)
    if skipped:
        found.notes.append(
            f"Left out, as erased or in the database already: {len(skipped):,} people, such as "
            f"{quoted(min(skipped))}. Anyone else who has such an id needs another in the file."
        )
    for path, rows in records.items():
        write_record(path, FORMAT_VERSION, {"rows": rows})
    found.participants += len(records)


def _trials(rows: list[Row]) -> set[tuple[object, ...]]:
    return {tuple(map(row.get, ("episode", "position", "item", "rt_ms"))) for row in rows}
