"""Files from other tools: which design they have, and under which ids their people are stored."""

from collections.abc import Sequence
from dataclasses import replace

from cotrial.analysis.factorial.importing import conversion as factorial
from cotrial.analysis.factorial.importing.recognition import looks_factorial, own_task
from cotrial.analysis.importing.options import Options
from cotrial.analysis.importing.sequences import Converted, Session
from cotrial.analysis.importing.sheets import Sheet
from cotrial.analysis.repetition.importing import conversion as repetition
from cotrial.errors import CotrialError
from cotrial.experiment_server.import_key import imported_name
from cotrial.responses import UNSCHEDULED, Response
from cotrial.stimuli.study import Study
from cotrial.text import first_few, quoted
from cotrial.workflows.importing.storing import ImportedPeople


def read_other_tools(
    study: Study, sheets: Sequence[Sheet], options: Options, people: ImportedPeople
) -> Converted:
    """Its sessions are by agent."""
    name = options.task or own_task(study, sheets, options) or UNSCHEDULED
    stored = people.rows(name)
    if _is_factorial(study, sheets, options, name, stored):
        found = factorial.converted(study, sheets, options, name, stored)
    else:
        found = repetition.converted(study, sheets, options)

    by_agent: dict[str, Session] = {}
    for participant, rows in found.sessions.items():
        who = Response(agent=imported_name(study, participant), agent_kind="human")
        if who["agent"] in by_agent:
            raise CotrialError(f"{quoted(participant)} is also here under another id. Keep one.")
        by_agent[who["agent"]] = [who | row for row in rows]
    renamed = len(by_agent.keys() - found.sessions.keys())
    return replace(found, sessions=by_agent, notes=found.notes + _on_people(by_agent, renamed))


def _is_factorial(
    study: Study, sheets: Sequence[Sheet], options: Options, name: str, stored: Sequence[Response]
) -> bool:
    """By the options, or else by the task, or else by the look of the files."""
    if options.factors is not None or options.response:
        return True
    if name in study.tasks:
        return study.tasks[name].paradigm.design.is_factorial
    if stored and options.task:
        return not repetition.is_repetition(stored)
    if stored and repetition.is_repetition(stored):
        return False
    words = set[str]().union(*repetition.words_of(study).values())
    return all(looks_factorial(sheet, options, words, bool(stored)) for sheet in sheets)


def _on_people(by_agent: dict[str, Session], renamed: int) -> list[str]:
    apart = [agent for agent, rows in by_agent.items() if rows[0]["schedule"] == UNSCHEDULED]
    counts = {
        "Participants who took one of this study's own lists": len(by_agent) - len(apart),
        "Ids that could identify a person, and so became pseudonyms": renamed,
        "Trials without an answer or without a mark, which count as unanswered": sum(
            row["unanswered"] for rows in by_agent.values() for row in rows
        ),
    }
    notes = [f"{what}: {count:,}." for what, count in counts.items() if count]
    if 0 < len(apart) < len(by_agent):
        notes.append(f"These took none of its lists, and are analysed apart: {first_few(apart)}.")
    return notes
