"""Several people in one browser, what each was told, and what an erased one's page can say."""

from alembic import op
from sqlalchemy import Boolean, Column, ForeignKey, Integer, Text, false

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    def owner(primary_key: bool) -> Column[str]:
        key = ForeignKey("participants.pseudonym")
        return Column("pseudonym", Text, key, primary_key=primary_key, nullable=False)

    known = op.get_bind().exec_driver_sql("SELECT token_hash, pseudonym FROM browsers")
    rows = [dict(row) for row in known.mappings()]
    op.drop_table("browsers")
    browsers = op.create_table(
        "browsers", Column("token_hash", Text, primary_key=True), owner(True)
    )
    op.bulk_insert(browsers, rows)
    op.execute("UPDATE participants SET token_hash = token_hash || ' ' || pseudonym")

    op.create_table(
        "wordings",
        Column("version", Text, primary_key=True),
        Column("content", Text, nullable=False),
    )
    op.add_column(
        "participants", Column("wording_version", Text, nullable=False, server_default="unrecorded")
    )
    op.add_column("participants", Column("planned_trials", Integer))

    for name in ("preview", "withdrew"):
        op.add_column("erasures", Column(name, Boolean, nullable=False, server_default=false()))
    op.add_column("erasures", Column("code_name", Text))
    op.create_table("withdrawal_codes", Column("code_hash", Text, primary_key=True), owner(False))
    op.create_table("sign_outs", Column("token_hash", Text, primary_key=True))
