"""All of the server's SQL."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, Integer, cast, create_engine, event, func, select, update
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DatabaseError

from cotrial.consent.form import ConsentForm
from cotrial.errors import CotrialError
from cotrial.experiment_server.schema import consent_forms, participants, trials
from cotrial.responses import COLUMNS, Row


@dataclass(frozen=True)
class Participant:
    pseudonym: str
    arrival: int
    completed: bool


class Store:
    """A write has reached the disk by the time its method returns."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        url = URL.create("sqlite", database=str(path))
        self.engine = create_engine(url, connect_args={"timeout": 30})
        event.listen(self.engine, "connect", _configure)
        try:
            _migrate(self.engine)
        except CommandError:
            self.close()
            raise CotrialError(f"{path} was written by a later release. Upgrade cotrial.") from None
        except DatabaseError as error:
            self.close()
            raise CotrialError(f"Cannot open {path}: {error.orig}.") from None

    def close(self) -> None:
        self.engine.dispose()

    def enrol(self, token: str, form: ConsentForm, design: str) -> None:
        """Record an agreement. A second one with the same token changes nothing."""
        agreement = form.agreement()
        person = insert(participants).values(
            pseudonym=secrets.token_hex(6),
            token_hash=_hashed(token),
            # Counted inside the statement, so that simultaneous arrivals get different numbers.
            arrival=select(func.count()).select_from(participants).scalar_subquery(),
            design=design,
            consent_version=agreement.version,
            agreed_at=agreement.agreed_at,
        )
        shown = insert(consent_forms).values(version=form.version, markdown=form.markdown)
        with self.engine.begin() as connection:
            connection.execute(shown.on_conflict_do_nothing())
            connection.execute(person.on_conflict_do_nothing(index_elements=["token_hash"]))

    def participant(self, token: str) -> Participant | None:
        query = select(participants).where(participants.c.token_hash == _hashed(token))
        with self.engine.connect() as connection:
            row = connection.execute(query).first()
        return Participant(row.pseudonym, row.arrival, bool(row.completed_at)) if row else None

    def designs(self) -> set[str]:
        with self.engine.connect() as connection:
            return set(connection.scalars(select(participants.c.design).distinct()))

    def save(self, participant: Participant, rows: Sequence[Row]) -> None:
        """The first answer to a trial stands, however often the trial is sent."""
        shared = {"pseudonym": participant.pseudonym, "received_at": datetime.now(UTC)}
        blank = dict.fromkeys(trials.c.keys())
        with self.engine.begin() as connection:
            statement = insert(trials).on_conflict_do_nothing()
            connection.execute(statement, [blank | row | shared for row in rows])

    def answered(self, participant: Participant) -> set[int]:
        query = select(trials.c.sequence).where(trials.c.pseudonym == participant.pseudonym)
        with self.engine.connect() as connection:
            return set(connection.scalars(query))

    def complete(self, participant: Participant) -> None:
        unfinished = update(participants).filter_by(
            pseudonym=participant.pseudonym, completed_at=None
        )
        with self.engine.begin() as connection:
            connection.execute(unfinished.values(completed_at=datetime.now(UTC)))

    def responses(self) -> list[Row]:
        """Every trial as a row of the response table, by arrival and then in order."""
        columns = [column for column in trials.c if column.name in COLUMNS]
        completed = cast(participants.c.completed_at.is_not(None), Integer).label("completed")
        query = (
            select(trials.c.pseudonym.label("agent"), *columns, completed)
            .join(participants)
            .order_by(participants.c.arrival, trials.c.sequence)
        )
        with self.engine.connect() as connection:
            return [{**row, "agent_kind": "human"} for row in connection.execute(query).mappings()]


def _hashed(token: str) -> str:
    """A copy of the database must not let anyone act as a participant."""
    return hashlib.sha256(token.encode()).hexdigest()


def _configure(connection: Any, _: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _migrate(engine: Engine) -> None:
    config = Config()
    config.set_main_option("script_location", "cotrial.experiment_server:migrations")
    with engine.begin() as connection:
        # The driver opens no transaction for schema changes, and a crash would leave half of one.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
