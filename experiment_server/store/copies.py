"""Copies of a running database: whole, as a backup, or without ids, as a download for analysis."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, DateTime, Table, delete, func, select

from cotrial.errors import CotrialError
from cotrial.experiment_server.store.database import Database, in_utc
from cotrial.experiment_server.store.generated import ANONYMOUS, IDENTITY, TAKEN_AT, add_facts
from cotrial.experiment_server.store.schema import (
    browsers,
    departures,
    details,
    erasures,
    generated,
    metadata,
    participants,
    prolific_ids,
    sign_outs,
    trials,
    withdrawal_codes,
)

_PRIVATE = (browsers, prolific_ids, departures, withdrawal_codes, sign_outs)
_KEPT_BY_TARGET = (erasures, departures, sign_outs)  # No backup undoes these.
_ROWS_AT_ONCE = 5000


def write_copy(database: Database, path: Path, anonymous: bool = False) -> int:
    """To a new SQLite file. Gives the number of participants."""
    path.touch(mode=0o600, exist_ok=False)
    with Database.in_file(path) as target:
        target.migrate()
        marks = {TAKEN_AT: datetime.now(UTC).isoformat()}
        count = copy(database, target, anonymous)
        add_facts(target, marks | {ANONYMOUS: "yes"} if anonymous else marks)
    return count


def is_download(path: Path) -> bool:
    """A download is whole in itself, so a log that lies beside it belongs to another file."""
    address = f"{path.resolve().as_uri()}?immutable=1"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(address, uri=True)) as file:
        return bool(file.execute("SELECT 1 FROM generated WHERE name = ?", [ANONYMOUS]).fetchall())
    return False


@contextmanager
def opened_copy(path: Path) -> Iterator[Database]:
    """A backup or a download, in memory. The file stays as it is."""
    with Database.copy_of(path, with_log=not is_download(path)) as database:
        if not database.has_table(participants.name):
            raise CotrialError(f"{path} is not a database of cotrial's.")
        database.migrate()
        yield database


def copy(source: Database, target: Database, anonymous: bool = False) -> int:
    """Into a database without participants. Gives their number."""
    with source.reading() as reader, target.explaining(), target.deciding() as writer:
        if _count_people(writer):
            raise CotrialError(f"{target.name} has participants already, and is left as it is.")
        for table in reversed(metadata.sorted_tables):
            if table not in _KEPT_BY_TARGET:
                writer.execute(delete(table))
        for table in metadata.sorted_tables:
            if not (anonymous and table in _PRIVATE):
                for rows in _rows(reader, table, anonymous):
                    writer.execute(target.insert_if_new(table), rows)
        return _count_people(writer)


def count_people(database: Database) -> int:
    with database.connected() as connection:
        return _count_people(connection)


def _count_people(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(~participants.c.preview)) or 0


def _rows(reader: Connection, table: Table, anonymous: bool) -> Iterator[list[dict[str, object]]]:
    """A download names the previews, without their answers: one may have passed for a person."""
    query = select(table)
    if anonymous and table in (trials, details):
        previews = select(participants.c.pseudonym).where(participants.c.preview)
        query = query.where(table.c.pseudonym.not_in(previews))
    if anonymous and table is generated:
        query = query.filter_by(name=IDENTITY)
    elif table is generated:
        query = query.where(generated.c.name != TAKEN_AT)
    times = [column.name for column in table.c if isinstance(column.type, DateTime)]
    found = reader.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)).mappings()
    for chunk in found.partitions():
        rows = [{**row, **{t: row[t] and in_utc(row[t]) for t in times}} for row in chunk]
        if anonymous and table is participants:
            rows = [row | {"token_hash": row["pseudonym"]} for row in rows]
        yield rows
