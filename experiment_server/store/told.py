"""What participants were told: each version of the consent form, and of all the other wording."""

import json
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, select, update

from cotrial.consent.form import ConsentForm
from cotrial.experiment_server.store.database import Database
from cotrial.experiment_server.store.schema import consent_forms, participants, wordings
from cotrial.provenance import content_hash


def keep_wording(connection: Connection, database: Database, wording: Mapping[str, Any]) -> str:
    """Gives its version."""
    row = {"version": content_hash(wording), "content": json.dumps(wording)}
    connection.execute(database.insert_if_new(wordings), row)
    return row["version"]


def add_wording(database: Database, pseudonym: str, wording: Mapping[str, Any]) -> None:
    """The study's wording changed during this participant's session."""
    seen = participants.c.wording_version
    with database.deciding() as connection:
        version = keep_wording(connection, database, wording)
        own = update(participants).filter_by(pseudonym=pseudonym).where(~seen.endswith(version))
        connection.execute(own.values(wording_version=seen + f"+{version}"))


def consent_form(database: Database, version: str) -> ConsentForm:
    query = select(consent_forms.c.markdown).filter_by(version=version)
    with database.connected() as connection:
        return ConsentForm(connection.execute(query).scalar_one())


def all_consent_forms(database: Database) -> dict[str, str]:
    with database.connected() as connection:
        return {row.version: row.markdown for row in connection.execute(select(consent_forms))}


def all_wordings(database: Database) -> dict[str, dict[str, Any]]:
    with database.connected() as connection:
        return {r.version: json.loads(r.content) for r in connection.execute(select(wordings))}
