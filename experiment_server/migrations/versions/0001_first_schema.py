"""Consent forms, participants and trials."""

from alembic import op
from sqlalchemy import Column, DateTime, Double, ForeignKey, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "consent_forms",
        Column("version", Text, primary_key=True),
        Column("markdown", Text, nullable=False),
    )
    op.create_table(
        "participants",
        Column("pseudonym", Text, primary_key=True),
        Column("token_hash", Text, nullable=False, unique=True),
        Column("arrival", Integer, nullable=False),
        Column("design", Text, nullable=False),
        Column("consent_version", Text, ForeignKey("consent_forms.version"), nullable=False),
        Column("agreed_at", DateTime(timezone=True), nullable=False),
        Column("completed_at", DateTime(timezone=True)),
    )
    texts = ("schedule", "task", "layout", "item", "role", "text", "answer", "response")
    integers = ("list", "episode", "position", "correct", "resumed")
    op.create_table(
        "trials",
        Column("pseudonym", Text, ForeignKey("participants.pseudonym"), primary_key=True),
        Column("sequence", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in texts),
        *(Column(name, Integer, nullable=False) for name in integers),
        *(Column(name, Integer) for name in ("exposure", "lag", "near_miss")),
        Column("key", Text),
        Column("rt_ms", Double, nullable=False),
        Column("first_key_ms", Double),
        Column("received_at", DateTime(timezone=True), nullable=False),
    )
