"""Removing a participant's rows for good."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, func, or_, select

from cotrial.experiment_server.store.database import Database
from cotrial.experiment_server.store.participants import hashed
from cotrial.experiment_server.store.schema import (
    browsers,
    departures,
    details,
    erasures,
    participants,
    prolific_ids,
    trials,
    withdrawal_codes,
)


@dataclass(frozen=True)
class Erasure:
    pseudonym: str
    preview: bool
    withdrew: bool  # They did it themselves.
    code_name: str | None  # The completion code that leads back to Prolific.


def find(database: Database, name: str) -> str | None:
    """The pseudonym behind a pseudonym, a Prolific id or a submission's id, in any letter case."""
    names = participants.c.pseudonym, prolific_ids.c.participant_id, prolific_ids.c.submission_id
    named = or_(*(func.lower(column) == name.strip().lower() for column in names))
    query = select(participants.c.pseudonym).outerjoin(prolific_ids).where(named)
    with database.connected() as connection:
        found: str | None = connection.scalar(query)
    return found


def erase_rows(database: Database, pseudonym: str, withdrew: bool = False) -> int:
    """Gives the number of trials removed. The files still hold them until `Database.scrub`.

    What stays is the bare pseudonym and, apart from it, hashes of Prolific's ids with how far their
    owner got. Someone who saw no trial leaves no hash, and can start again.
    """
    with database.deciding() as connection:
        return _erase(connection, database, pseudonym, withdrew)


def erasure_of(database: Database, pseudonym: str) -> Erasure | None:
    with database.connected() as connection:
        row = connection.execute(select(erasures).filter_by(pseudonym=pseudonym)).first()
    return Erasure(**row._asdict()) if row else None


def all_erasures(database: Database) -> list[Erasure]:
    with database.connected() as connection:
        return [Erasure(**row._asdict()) for row in connection.execute(select(erasures))]


def pseudonyms(database: Database) -> list[str]:
    """Of all whose rows are there."""
    with database.connected() as connection:
        return list(connection.scalars(select(participants.c.pseudonym)))


def drop_other_previews(database: Database, design: str) -> None:
    """Those of an earlier design could be neither finished nor read against the schedule."""
    stale = participants.c.preview, participants.c.design != design
    with database.deciding() as connection:
        for pseudonym in connection.scalars(select(participants.c.pseudonym).where(*stale)).all():
            _erase(connection, database, pseudonym, withdrew=False)


def _erase(connection: Connection, database: Database, pseudonym: str, withdrew: bool) -> int:
    own = {"pseudonym": pseudonym}
    # The lock on this row keeps a trial that is on its way from slipping in.
    row = connection.execute(select(participants).filter_by(**own).with_for_update()).first()
    if row is None:  # As after a restore. A download may still have them.
        absent = Erasure(pseudonym, preview=False, withdrew=withdrew, code_name=None)
        connection.execute(database.insert_if_new(erasures), vars(absent))
        return 0
    count = connection.scalar(select(func.count()).select_from(trials).filter_by(**own)) or 0
    finished = row.completed_at is not None or row.questioned or count == row.planned_trials
    code_name = None
    if ids := connection.execute(select(prolific_ids).filter_by(**own)).first():
        code_name = "completed" if finished else "no_consent"
        if (count or row.check_failures) and not row.preview:
            left = {
                "participant_hash": hashed(ids.participant_id),
                "submission_hash": hashed(ids.submission_id),
                "trials": count,
                "finished": finished,
            }
            connection.execute(database.insert_if_new(departures), left)
    erasure = Erasure(pseudonym, row.preview, withdrew, code_name)
    connection.execute(database.insert_if_new(erasures), vars(erasure))
    for table in (trials, details, browsers, withdrawal_codes, prolific_ids, participants):
        connection.execute(delete(table).filter_by(**own))
    return count
