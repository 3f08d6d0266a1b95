"""Values that are made once for a study, and shared by all its server processes."""

import secrets
from collections.abc import Iterable, Mapping

from sqlalchemy import delete, insert, select

from cotrial.experiment_server.store.database import Database
from cotrial.experiment_server.store.schema import generated

IDENTITY = "identity"
ANONYMOUS = "anonymous"  # Marks the download that the dashboard gives out for analysis.
TAKEN_AT = "taken at"  # When a download or a backup was made.
_PROBE = "probe"
_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # Without those that look alike.


def facts(database: Database) -> dict[str, str]:
    """All of them, by name. It works before the database is migrated."""
    if not database.has_table(generated.name):
        return {}
    with database.explaining(), database.connected() as connection:
        return {row.name: row.value for row in connection.execute(select(generated))}


def add_facts(database: Database, values: Mapping[str, str]) -> None:
    """One that is there already stands."""
    rows = [{"name": name, "value": value} for name, value in values.items()]
    with database.deciding() as connection:
        connection.execute(database.insert_if_new(generated), rows)


def generated_codes(database: Database, names: Iterable[str]) -> dict[str, str]:
    codes = {name: "".join(secrets.choice(_ALPHABET) for _ in range(10)) for name in names}
    add_facts(database, codes)
    stored = facts(database)
    return {name: stored[name] for name in codes}


def probe(database: Database) -> None:
    """It fails where a trial could not be stored."""
    with database.deciding() as connection:
        connection.execute(delete(generated).filter_by(name=_PROBE))
        connection.execute(insert(generated), {"name": _PROBE, "value": secrets.token_hex(4)})
