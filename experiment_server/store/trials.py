"""Trials: written once each, in shared commits, and read back as the response table."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from sqlalchemy import Integer, bindparam, cast, select

from cotrial.experiment_server.store.database import Database
from cotrial.experiment_server.store.schema import browsers, participants, trials
from cotrial.responses import COLUMNS, Row, with_interruptions

_STORED_TOO = ("sequence", "exposure", "lag")
_BLANK = dict.fromkeys(trials.c.keys())
_SENDER = (
    select(*participants.c["condition", "token_hash", "check_passed"])
    .join(browsers)
    .where(browsers.c.token_hash == bindparam("token_hash"))
    .where(browsers.c.pseudonym == bindparam("pseudonym"))
)


@dataclass
class _Delivery:
    rows: list[Row]
    done: bool = False
    error: BaseException | None = None


class TrialWriter:
    """Deliveries that arrive during one commit share the next, so a slow disk delays everyone a
    little and does not limit how many can take part."""

    def __init__(self, database: Database) -> None:
        self._database, self._insert = database, database.insert_if_new(trials)
        self._waiting: list[_Delivery] = []
        self._queue_lock, self._commit_lock = threading.Lock(), threading.Lock()

    def sender(self, token_hash: str, pseudonym: str) -> Any:
        """condition, check_passed and token_hash, if that browser may act for that participant."""
        with self._database.connected() as connection:
            who = {"token_hash": token_hash, "pseudonym": pseudonym}
            return connection.execute(_SENDER, who).first()

    def save(self, pseudonym: str, rows: Sequence[Row]) -> None:
        """The first answer to a trial stands, however often the trial is sent."""
        shared = {"pseudonym": pseudonym, "received_at": datetime.now(UTC)}
        delivery = _Delivery([_BLANK | shared | row for row in rows])
        with self._queue_lock:
            self._waiting.append(delivery)
        with self._commit_lock:
            if not delivery.done:
                with self._queue_lock:
                    batch, self._waiting = self._waiting, []
                self._commit(batch)
        if delivery.error:
            raise delivery.error

    def _commit(self, batch: list[_Delivery]) -> None:
        # In one order everywhere, or two processes could each wait for a row of the other's.
        rows = [row for delivery in batch for row in delivery.rows]
        rows.sort(key=itemgetter("pseudonym", "sequence"))
        error = None
        try:
            with self._database.writing() as connection:
                connection.execute(self._insert, rows)
        except BaseException as caught:  # Nobody in the batch is acknowledged, and all send again.
            error = caught
        for delivery in batch:
            delivery.done, delivery.error = True, error


def answered(database: Database, pseudonym: str) -> set[int]:
    with database.connected() as connection:
        return set(connection.scalars(select(trials.c.sequence).filter_by(pseudonym=pseudonym)))


def responses(database: Database, previews: bool = False) -> list[Row]:
    """People's trials or, if asked, the previews': by arrival, and then in order."""
    columns = [column for column in trials.c if column.name in (*COLUMNS, *_STORED_TOO)]
    completed = cast(participants.c.completed_at.is_not(None), Integer).label("completed")
    query = (
        select(trials.c.pseudonym.label("agent"), *columns, completed)
        .join(participants)
        .where(participants.c.preview == previews)
        .order_by(participants.c.arrival, trials.c.sequence)
    )
    with database.reading() as connection:
        found = connection.execute(query)
        names = [*found.keys(), "agent_kind"]
        kind = "preview" if previews else "human"
        return with_interruptions([dict(zip(names, (*row, kind), strict=True)) for row in found])
