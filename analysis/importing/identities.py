"""Who is who, when a spreadsheet has turned the id 001 into 1, or someone typed p01 for P01."""

import re
from collections import defaultdict
from collections.abc import Iterable

from cotrial.analysis.importing.sequences import Session
from cotrial.analysis.importing.values import label
from cotrial.errors import CotrialError
from cotrial.responses import Response
from cotrial.text import first_few, quoted

_MOST_DIGITS = 12
_FEWEST_TIMES = 8  # So many different times are not the same twice by chance.


def under_stored_ids(
    sessions: list[Session], stored: list[Response]
) -> tuple[list[Session], list[str]]:
    """Someone whom a task already has keeps the id that they were first imported with."""
    earlier: dict[tuple[str, str], Session] = defaultdict(list)
    for row in stored:
        earlier[row["task"], row["agent"]].append(row)
    spellings = defaultdict(list)
    for task, agent in earlier:
        spellings[task, label(agent)].append(agent)

    renamed, changes, doubled = [], [], []
    claimed: dict[tuple[str, str], str] = {}
    for rows in sessions:
        task, written = rows[0]["task"], rows[0]["agent"]
        known = spellings.get((task, label(written)), [])
        if written in known:
            agent = written
            doubled += [f"{written} and {other}" for other in known if other != written]
        elif len(known) > 1:
            raise CotrialError(
                f"{quoted(written)} could be {' or '.join(map(quoted, known))} of the task "
                f"'{task}'. Write the id as it was imported."
            )
        else:
            agent = known[0] if known else written
        person = task, agent if known else label(written)
        if (other := claimed.setdefault(person, written)) != written:
            raise CotrialError(
                f"Are the participants {quoted(other)} and {quoted(written)} the same? If so, "
                "write their id in one way. If not, give one of them another id."
            )
        if agent != written:
            changes.append(f"{written} as {agent}")
        renamed.append(rows if agent == written else [row | {"agent": agent} for row in rows])

    lists = {
        "Recognised as people who were imported earlier, whose ids stay": changes,
        "Stored as two people. If they are one, `cotrial erase` one of the ids": doubled,
        "The very same trials are stored under two ids. If they are one person, `cotrial erase` "
        "one of the ids": _copies(renamed, earlier),
    }
    return renamed, [f"{what}: {first_few(found)}." for what, found in lists.items() if found]


def _copies(sessions: list[Session], earlier: dict[tuple[str, str], Session]) -> list[str]:
    """As when a file that gave its name to a participant is imported again under another."""
    new = {(rows[0]["task"], rows[0]["agent"]): rows for rows in sessions}
    everyone = {person: rows for person, rows in earlier.items() if person not in new} | new
    owners: dict[object, str] = {}
    found = []
    for (task, agent), rows in everyone.items():
        times = tuple((row["item"], round(time)) for row in rows if (time := row.get("rt_ms")))
        if len({each for _, each in times}) >= _FEWEST_TIMES:
            owner = owners.setdefault((task, times), agent)
            if (task, agent) in new and label(owner) != label(agent):
                found.append(f"{owner} and {agent}")
    return found


def other_spellings(agent: str) -> Iterable[str]:
    """Of an erased person only the hash of the id is left, so each spelling has to be tried."""
    plain = label(agent)
    padded = {agent, plain}
    if numbered := re.fullmatch(r"(.*?)(\d+)(\D*)", plain):
        before, number, after = numbered.groups()
        padded |= {before + number.zfill(width) + after for width in range(_MOST_DIGITS + 1)}
        padded.add(f"{plain}.0")
    return {cased for each in padded for cased in (each, each.lower(), each.upper(), each.title())}
