"""Which database is a study's own.

When a study is first served, its folder notes the database's identity, and the database notes the
folder. From then on a database that is missing, empty or another study's is an error, and never
counts as one in which nobody took part.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from cotrial.errors import CotrialError
from cotrial.experiment_server import secret
from cotrial.experiment_server.store import copies, generated
from cotrial.experiment_server.store.database import Database, UnusableDatabase
from cotrial.experiment_server.store.generated import IDENTITY
from cotrial.experiment_server.store.schema import participants, trials
from cotrial.provenance import content_hash, read_record, write_record
from cotrial.stimuli.folder import StudyFolder
from cotrial.stimuli.schedule import load_schedule
from cotrial.stimuli.study import Study

FORMAT_VERSION = 1
FILE, VARIABLE = "participants.sqlite", "DATABASE_URL"
_RECORD = "database.json"
_FOLDER = "folder "  # Starts the name of a fact, and is followed by the hash of a folder's path.


@dataclass(frozen=True)
class Attachment:
    identity: str
    at_url: bool


def attachment_of(study: StudyFolder) -> Attachment | None:
    path = study.data / _RECORD
    return Attachment(**read_record(path, FORMAT_VERSION)) if path.exists() else None


def attach(study: StudyFolder, database: Database) -> None:
    generated.add_facts(database, {_folder_fact(study): "yes"})
    identity = generated.generated_codes(database, [IDENTITY])[IDENTITY]
    database.checkpoint()
    if (attachment := Attachment(identity, not database.is_sqlite)) != attachment_of(study):
        write_record(study.data / _RECORD, FORMAT_VERSION, vars(attachment))


def location_of(study: StudyFolder) -> Path | str:
    """Where a study's participants are: at DATABASE_URL if that is set, or else in its folder."""
    url, path = os.environ.get(VARIABLE), study.data / FILE
    if url and path.exists():
        raise CotrialError(
            f"{VARIABLE} is set, and there is also {path}. Unset the one, or move the other away; "
            "`cotrial restore` can then copy it into PostgreSQL."
        )
    return url or path


@contextmanager
def reached(study: StudyFolder) -> Iterator[Database | None]:
    """Whatever database is at the study's location, unchecked and not yet migrated. None if it is
    missing or empty."""
    location = location_of(study)
    if isinstance(location, Path) and not (location.exists() and location.stat().st_size):
        yield None
        return
    with _opened(location) as database:
        yield database if database.has_table(participants.name) else None


@contextmanager
def created(study: StudyFolder) -> Iterator[Database]:
    """The database at the study's location, unchecked. It is made if it is not there."""
    if isinstance(location := location_of(study), Path):
        if not location.exists():
            location.touch(mode=0o600)
        if not _is_writable(location):
            raise CotrialError(f"{location} is read-only, and this command has to change it.")
    with _opened(location) as database:
        database.migrate()
        yield database


@contextmanager
def own_database(study: StudyFolder) -> Iterator[Database | None]:
    """None only where the study has never been served."""
    with reached(study) as database:
        if database is not None:
            _require_own(study, database)
            database.migrate()
        elif attachment_of(study) or (study.data / secret.FILE).exists():
            raise UnusableDatabase(_lost(study))
        yield database


@contextmanager
def database_to_serve(study: StudyFolder) -> Iterator[Database]:
    """The first time, it is made and attached."""
    with own_database(study) as existing:
        if existing:
            refuse_copy(study, existing)
    with created(study) as database:
        attach(study, database)
        yield database


def is_served_here(study: StudyFolder, database: Database) -> bool:
    return _folder_fact(study) in _folder_facts(database)


def is_a_copy(study: StudyFolder, database: Database) -> bool:
    """Or the folder was moved, which only its owner can tell."""
    folders = _folder_facts(database)
    return bool(folders) and _folder_fact(study) not in folders


def refuse_copy(study: StudyFolder, database: Database) -> None:
    """For what only the server may do: a copy would take in people and answers that the server
    never sees, and know nothing of those who came since."""
    if is_a_copy(study, database):
        raise CotrialError(
            f"{database.name} is served from another folder than {study.folder}. Run this there, "
            "or give `cotrial prolific` the option --remote. If the study has moved here, run "
            f"`cotrial attach {study.folder}`. For a new study or a trial run, copy the folder "
            "without its data, and with no DATABASE_URL."
        )


def require_same_trials(study: StudyFolder, database: Database) -> None:
    """It works before the database is migrated."""
    with database.explaining(), database.connected() as connection:
        taken = set(connection.scalars(select(trials.c.schedule).distinct()))
    if (unknown := taken - _frozen(study)) and not unknown <= _current(study):
        raise UnusableDatabase(
            f"The trials in {database.name} are not those of {study.folder}: it belongs to another "
            "study, or to another version of this one. Use a copy of the folder that was served."
        )


def require_restorable(study: StudyFolder, backup: Database) -> None:
    """A restore replaces a database without people, so that one must be the study's own too."""
    require_same_trials(study, backup)
    attachment, identity = attachment_of(study), generated.facts(backup).get(IDENTITY)
    with reached(study) as target:
        if target:
            _require_own(study, target)
        elif attachment and identity and identity != attachment.identity:
            raise CotrialError(
                f"{backup.name} is not a backup of the database that {study.folder} has had. To "
                f"restore it all the same, first run `cotrial attach {study.folder} --new`."
            )


def _opened(location: Path | str) -> Database:
    if isinstance(location, str):
        return Database.at_url(location)
    if copies.is_download(location):
        raise UnusableDatabase(
            f"{location} is the dashboard's copy for analysis, without Prolific's ids. Use a "
            "backup, or reach the running server with --remote."
        )
    return Database.in_file(location) if _is_writable(location) else Database.copy_of(location)


def _is_writable(file: Path) -> bool:
    """SQLite makes its log in the same folder."""
    return os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)


def _require_own(study: StudyFolder, database: Database) -> None:
    """A study without an attachment was served before there were any, or was given a file."""
    if attachment := attachment_of(study):
        own = generated.facts(database).get(IDENTITY) == attachment.identity
    elif database.is_sqlite:
        own = True
    else:  # A variable is easily left set, so it takes more.
        has_secret = (study.data / secret.FILE).exists() or secret.VARIABLE in os.environ
        own = has_secret and bool(_frozen(study)) and not _folder_facts(database)
    if not own:
        remedy = "Move it away" if database.is_sqlite else f"Change or unset {VARIABLE}"
        raise UnusableDatabase(
            f"{study.folder} does not belong to {database.name}, which another study or an earlier "
            f"run made. {remedy}. If it is the right one after all, run "
            f"`cotrial attach {study.folder}`."
        )
    if not attachment:
        require_same_trials(study, database)


def _lost(study: StudyFolder) -> str:
    location, attachment = location_of(study), attachment_of(study)
    if isinstance(location, str):
        problem = f"the database at {VARIABLE} is empty. Correct that variable"
    elif attachment and attachment.at_url:
        problem = f"its participants are in PostgreSQL, and {VARIABLE} is not set. Set it"
    else:
        state = "empty" if location.exists() else "missing"
        problem = f"{location} is {state}. Put it back, or set {VARIABLE} if the study uses that"
    return (
        f"{study.folder} has been served, but {problem}. Or use `cotrial restore` with a backup, "
        "or `cotrial import` with the dashboard's download. To start again with nobody, run "
        f"`cotrial attach {study.folder} --new`."
    )


def _folder_fact(study: StudyFolder) -> str:
    return _FOLDER + content_hash(str(study.folder.resolve()))


def _folder_facts(database: Database) -> set[str]:
    return {name for name in generated.facts(database) if name.startswith(_FOLDER)}


def _frozen(study: StudyFolder) -> set[str]:
    return {load_schedule(path).hash for path in study.data.glob("schedules/*-interleaved-*.json")}


def _current(study: StudyFolder) -> set[str]:
    return {task.schedule("interleaved").hash for task in Study(study.folder).tasks.values()}
