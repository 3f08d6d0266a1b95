"""The dashboard's cookies that no longer open it."""

from sqlalchemy import select

from cotrial.experiment_server.store.database import Database
from cotrial.experiment_server.store.participants import hashed
from cotrial.experiment_server.store.schema import sign_outs


def sign_out(database: Database, token: str) -> None:
    with database.writing() as connection:
        connection.execute(database.insert_if_new(sign_outs), {"token_hash": hashed(token)})


def is_signed_out(database: Database, token: str) -> bool:
    query = select(sign_outs).filter_by(token_hash=hashed(token))
    with database.connected() as connection:
        return connection.execute(query).first() is not None
