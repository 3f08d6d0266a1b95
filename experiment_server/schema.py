"""The participants' database. Every change here needs a migration."""

from sqlalchemy import Column, DateTime, Double, ForeignKey, Integer, MetaData, Table, Text

metadata = MetaData()

consent_forms = Table(
    "consent_forms",
    metadata,
    Column("version", Text, primary_key=True),
    Column("markdown", Text, nullable=False),
)

participants = Table(
    "participants",
    metadata,
    Column("pseudonym", Text, primary_key=True),
    Column("token_hash", Text, nullable=False, unique=True),
    Column("arrival", Integer, nullable=False),  # From 0. Decides lists, keys and task order.
    Column("design", Text, nullable=False),
    Column("consent_version", ForeignKey("consent_forms.version"), nullable=False),
    Column("agreed_at", DateTime(timezone=True), nullable=False),
    Column("completed_at", DateTime(timezone=True)),
)

# A row holds what was shown as well as the answer, so it can be read without the schedule.
trials = Table(
    "trials",
    metadata,
    Column("pseudonym", ForeignKey("participants.pseudonym"), primary_key=True),
    Column("sequence", Integer, primary_key=True),  # Place in the whole session, from 0.
    Column("schedule", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("layout", Text, nullable=False),
    Column("list", Integer, nullable=False),
    Column("episode", Integer, nullable=False),
    Column("position", Integer, nullable=False),
    Column("item", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("exposure", Integer),
    Column("lag", Integer),
    Column("text", Text, nullable=False),
    Column("answer", Text, nullable=False),
    Column("response", Text, nullable=False),
    Column("correct", Integer, nullable=False),
    Column("near_miss", Integer),
    Column("key", Text),
    Column("rt_ms", Double, nullable=False),
    Column("first_key_ms", Double),
    Column("resumed", Integer, nullable=False),
    Column("received_at", DateTime(timezone=True), nullable=False),
)
