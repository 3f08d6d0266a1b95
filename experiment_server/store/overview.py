"""What experimenters read: each participant's progress, and what Prolific's submissions hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, case, delete, func, insert, select, update

from cotrial.experiment_server.store.database import Database, in_utc
from cotrial.experiment_server.store.participants import CHECK_TRIES, ProlificIds
from cotrial.experiment_server.store.schema import (
    ACCURACY,
    departures,
    details,
    participants,
    prolific_ids,
    trials,
)
from cotrial.responses import BROWSER_FLAGS, Row

FLAGS = ("resumed", "unanswered", *BROWSER_FLAGS)
NO_SUBMISSION, PAID_BY_BONUS = "NO SUBMISSION", "PAID BY BONUS"  # Beside Prolific's own statuses.
PAID = ("APPROVED", "PARTIALLY APPROVED", PAID_BY_BONUS)
DEMOGRAPHIC = "prolific_"  # Starts the name of such a detail.


@dataclass(frozen=True)
class Standing:
    pseudonym: str
    arrival: int
    condition: int
    preview: bool
    design: str
    failed_check: bool
    consent_version: str
    wording_version: str
    agreed_at: datetime
    seen_at: datetime
    completed_at: datetime | None
    trials: int
    accuracy: float | None  # So far.
    flags: dict[str, int]  # The number of trials that have each.
    from_prolific: bool
    prolific_status: str | None

    @property
    def minutes(self) -> float:
        return ((self.completed_at or self.seen_at) - self.agreed_at).total_seconds() / 60

    def row(self) -> Row:
        """Without clock times, which Prolific's records could turn back into a person."""
        return {
            "agent": self.pseudonym,
            "condition": self.condition,
            "consent_version": self.consent_version,
            "wording_version": self.wording_version,
            "failed_check": int(self.failed_check),
            "completed": int(self.completed_at is not None),
            "trials": self.trials,
            "minutes": round(self.minutes),
        }


class Departure(NamedTuple):
    """How far someone from Prolific had got when their data were erased."""

    submission_hash: str
    trials: int
    finished: bool


def standings(database: Database) -> list[Standing]:
    """In order of arrival, previews too."""
    t = trials.c
    raised = {name: t.rt_ms.is_(None) if name == "unanswered" else t[name] > 0 for name in FLAGS}
    totals = select(
        t.pseudonym,
        func.count().label("trials"),
        func.max(t.received_at).label("seen_at"),
        ACCURACY.label("so_far"),
        *(func.count(case((when, 1))).label(name) for name, when in raised.items()),
    ).group_by(t.pseudonym)
    summed = totals.subquery()
    linked = prolific_ids.c.pseudonym.is_not(None).label("from_prolific")
    query = (
        select(participants, *list(summed.c)[1:], linked, prolific_ids.c.status)
        .outerjoin(summed, summed.c.pseudonym == participants.c.pseudonym)
        .outerjoin(prolific_ids, prolific_ids.c.pseudonym == participants.c.pseudonym)
        .order_by(participants.c.arrival)
    )
    with database.reading() as connection:
        rows = connection.execute(query).all()
    return [
        Standing(
            pseudonym=row.pseudonym,
            arrival=row.arrival,
            condition=row.condition,
            preview=row.preview,
            design=row.design,
            failed_check=row.check_failures >= CHECK_TRIES,
            consent_version=row.consent_version,
            wording_version=row.wording_version,
            agreed_at=in_utc(row.agreed_at),
            seen_at=in_utc(row.seen_at or row.agreed_at),
            completed_at=row.completed_at and in_utc(row.completed_at),
            trials=row.trials or 0,
            accuracy=None if row.so_far is None else float(row.so_far),
            flags={name: getattr(row, name) or 0 for name in FLAGS},
            from_prolific=bool(row.from_prolific),
            prolific_status=row.status,
        )
        for row in rows
    ]


def all_details(database: Database) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    with database.reading() as connection:
        for pseudonym, name, value in connection.execute(select(details).order_by(details.c.name)):
            found.setdefault(pseudonym, {})[name] = value
    return found


def linked_ids(database: Database) -> dict[str, ProlificIds]:
    query = select(*prolific_ids.c["pseudonym", *ProlificIds._fields])
    with database.reading() as connection:
        return {pseudonym: ProlificIds(*ids) for pseudonym, *ids in connection.execute(query)}


def departed(database: Database) -> dict[str, Departure]:
    """By the hash of a Prolific id."""
    query = select(*departures.c["participant_hash", *Departure._fields])
    with database.reading() as connection:
        return {person: Departure(*rest) for person, *rest in connection.execute(query)}


def record_statuses(database: Database, statuses: Mapping[str, str]) -> None:
    """A session without a submission counts as a preview, until Prolific does list one."""
    rows = [
        {"own": pseudonym, "new_status": status, "unlisted": status == NO_SUBMISSION}
        for pseudonym, status in statuses.items()
    ]
    if not rows:
        return
    ids = update(prolific_ids).where(prolific_ids.c.pseudonym == bindparam("own"))
    sessions = update(participants).where(participants.c.pseudonym == bindparam("own"))
    with database.deciding() as connection:
        connection.execute(ids.values(status=bindparam("new_status")), rows)
        connection.execute(sessions.values(preview=bindparam("unlisted")), rows)


def replace_demographics(database: Database, people: Mapping[str, Mapping[str, str]]) -> None:
    """What someone has since revoked on Prolific goes from here too."""
    with database.deciding() as connection:
        present = set(connection.scalars(select(participants.c.pseudonym)))
        old = details.c.name.startswith(DEMOGRAPHIC, autoescape=True)
        for pseudonym in present & people.keys():
            connection.execute(delete(details).where(old).filter_by(pseudonym=pseudonym))
            for name, value in people[pseudonym].items():
                row = {"pseudonym": pseudonym, "name": DEMOGRAPHIC + name, "value": value}
                connection.execute(insert(details), row)
