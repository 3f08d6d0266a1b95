"""The connection, its transactions, and all that differs between SQLite and PostgreSQL."""

import logging
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import (
    URL,
    Connection,
    Engine,
    QueuePool,
    StaticPool,
    Table,
    create_engine,
    event,
    func,
    inspect,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError

from cotrial.errors import CotrialError, require_extra
from cotrial.experiment_server.store.schema import metadata

CONNECTIONS = 16
MIN_FREE_BYTES = 16 * 1024**2
_LOCK_KEY = 0x636F7472  # Any number that other programs on the database are unlikely to lock.
_PRAGMAS = ("synchronous = FULL", "fullfsync = ON", "foreign_keys = ON", "secure_delete = ON")
_OPTIONS: dict[str, Any] = {"hide_parameters": True}  # A row in an error could put an id in a log.


class UnusableDatabase(CotrialError):
    """It is missing, empty, damaged, or another study's."""


class Database:
    def __init__(self, engine: Engine, name: str, file: Path | None = None) -> None:
        self.engine, self.name, self.file = engine, name, file
        self.is_sqlite = engine.dialect.name == "sqlite"
        self._inodes: dict[Path, int | None] = {}  # Of the files that are being written to.
        # SQLite has one writer at a time. Threads queue here, and need not sleep and try again.
        self._turn = threading.Lock() if self.is_sqlite else threading.Semaphore(CONNECTIONS)
        event.listen(engine, "connect", self._configure)

    @classmethod
    def in_file(cls, path: Path) -> Self:
        """The file must exist. It is never made again, should it go while it is in use."""
        address = f"{path.resolve().as_uri()}?mode=rw"

        def connect() -> sqlite3.Connection:
            return sqlite3.connect(address, timeout=30, check_same_thread=False, uri=True)

        pool = {"poolclass": QueuePool, "pool_size": CONNECTIONS}
        return cls(create_engine("sqlite://", creator=connect, **pool, **_OPTIONS), str(path), path)

    @classmethod
    def at_url(cls, url: str) -> Self:
        pool = {"pool_pre_ping": True, "pool_size": CONNECTIONS}
        engine = create_engine(_postgres_url(url), **pool, **_OPTIONS)
        return cls(engine, "the database at DATABASE_URL")

    @classmethod
    def copy_of(cls, path: Path, with_log: bool = True) -> Self:
        """An SQLite file, read into memory. Nothing that is done to the copy changes the file."""
        mode = "mode=ro" if with_log and log_of(path).exists() else "immutable=1"
        memory = sqlite3.connect(":memory:")
        try:
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as file:
                file.backup(memory)
            if memory.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it is damaged")
        except sqlite3.DatabaseError as error:
            memory.close()
            raise UnusableDatabase(f"Cannot open {path}: {error}.") from None
        engine = create_engine(
            "sqlite://", creator=lambda: memory, poolclass=StaticPool, **_OPTIONS
        )
        return cls(engine, str(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """The driver's errors become ones that a user can read."""
        try:
            yield
        except DatabaseError as error:
            reason = str(error.orig).strip().partition("\n")[0]
            raise UnusableDatabase(f"Cannot use {self.name}: {reason}.") from None

    def has_table(self, name: str) -> bool:
        with self.explaining(), self.connected() as connection:
            return inspect(connection).has_table(name)

    def migrate(self) -> None:
        """It comes before any other write."""
        config = Config()
        config.set_main_option("script_location", "cotrial.experiment_server:migrations")
        try:
            with self.explaining(), self.deciding() as connection:
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError:
            raise CotrialError(
                f"{self.name} was written by a later release. Upgrade cotrial."
            ) from None
        if self.file:  # The log stays for as long as a connection is open, as one now is.
            self.checkpoint()
            self._inodes = {path: _inode(path) for path in (self.file, log_of(self.file.resolve()))}

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        self._require_files()
        with self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        self._require_files()
        with self._turn, self.engine.begin() as connection:
            yield connection
        self._require_files()  # A commit to a file that has been deleted succeeds.

    @contextmanager
    def deciding(self) -> Iterator[Connection]:
        """For a write that depends on what it reads. No two overlap, in any process."""
        with self.writing() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(select(func.pg_advisory_xact_lock(_LOCK_KEY)))
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Everything that is read belongs to one moment."""
        with self.connected() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def insert_if_new(self, table: Table) -> Any:
        return (sqlite if self.is_sqlite else postgresql).insert(table).on_conflict_do_nothing()

    def require_space(self) -> None:
        if self.file and shutil.disk_usage(self.file.parent).free < MIN_FREE_BYTES:
            raise UnusableDatabase(f"The disk of {self.name} is full.")

    def checkpoint(self) -> None:
        """Move SQLite's log into the file itself, as far as no reader is in the way."""
        if self.file:
            with self._turn, self.connected() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    def scrub(self) -> None:
        """Rewrite the files, in which deleted rows would otherwise linger."""
        with self._turn, self.connected() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            if not self.is_sqlite:
                for table in metadata.tables:
                    connection.exec_driver_sql(f"VACUUM FULL ANALYZE {table}")
                return
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                logging.getLogger("cotrial").warning(
                    "Another program is reading %s, so erased data are still in its files. Close "
                    "that program, then restart the server.",
                    self.name,
                )

    def _require_files(self) -> None:
        if any(_inode(path) != inode for path, inode in self._inodes.items()):
            raise UnusableDatabase(
                f"{self.name} was moved, replaced or deleted while it was in use. Stop the "
                "server, and serve the study where it now is."
            )

    def _configure(self, connection: Any, _: object) -> None:
        if not self.is_sqlite:
            # Some hosts turn this off, and would acknowledge what a crash can still lose.
            connection.execute(
                "SELECT set_config('synchronous_commit', 'on', false) "
                "WHERE current_setting('synchronous_commit') = 'off'"
            )
            connection.commit()
            return
        if self.file:
            connection.execute("PRAGMA journal_mode = WAL")
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")


def log_of(path: Path) -> Path:
    """SQLite's write-ahead log."""
    return path.with_name(f"{path.name}-wal")


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def in_utc(moment: datetime) -> datetime:
    """SQLite keeps no time zone, and is only ever given UTC."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _postgres_url(text: str) -> URL:
    require_extra("postgres")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise CotrialError(
            "DATABASE_URL should be postgresql://USER:PASSWORD@HOST/NAME. Unset it for SQLite."
        )
    return url.set(drivername="postgresql+psycopg")
