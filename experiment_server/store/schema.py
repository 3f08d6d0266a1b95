"""The participants' database. Every change here needs a migration."""

from sqlalchemy import (
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
    and_,
    case,
    func,
)

from cotrial.responses import BROWSER_FLAGS

metadata = MetaData()

consent_forms = Table(
    "consent_forms",
    metadata,
    Column("version", Text, primary_key=True),
    Column("markdown", Text, nullable=False),
)

# All else that a participant reads, as JSON: instructions, checks, questions and the pages' texts.
wordings = Table(
    "wordings",
    metadata,
    Column("version", Text, primary_key=True),
    Column("content", Text, nullable=False),
)

participants = Table(
    "participants",
    metadata,
    Column("pseudonym", Text, primary_key=True),
    # Of the browser that has the task, followed by the pseudonym.
    Column("token_hash", Text, nullable=False, unique=True),
    Column("arrival", Integer, nullable=False),
    Column("condition", Integer, nullable=False),  # Decides lists, keys and task order.
    Column("preview", Boolean, nullable=False),
    Column("design", Text, nullable=False),
    Column("consent_version", ForeignKey("consent_forms.version"), nullable=False),
    Column("agreed_at", DateTime(timezone=True), nullable=False),
    Column("check_failures", Integer, nullable=False),
    Column("check_passed", Boolean, nullable=False),
    Column("questioned", Boolean, nullable=False),
    Column("completed_at", DateTime(timezone=True)),
    Column("accuracy", Double),  # ACCURACY, on completion.
    Column("wording_version", Text, nullable=False),  # Several, joined by +, if it changed midway.
    Column("planned_trials", Integer),  # None until the study is served on this schema.
)

# Whom each browser may act for. People can share one, and an earlier one of theirs may still hold
# unsent answers, so its token stays good.
browsers = Table(
    "browsers",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("pseudonym", ForeignKey("participants.pseudonym"), primary_key=True),
)

# The codes that were given out, so that they outlast a change of the secret that made them.
withdrawal_codes = Table(
    "withdrawal_codes",
    metadata,
    Column("code_hash", Text, primary_key=True),
    Column("pseudonym", ForeignKey("participants.pseudonym"), nullable=False),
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
    Column("text", Text, nullable=False),
    Column("answer", Text, nullable=False),
    Column("response", Text, nullable=False),
    Column("correct", Integer),
    Column("near_miss", Integer),
    Column("key", Text),
    Column("rt_ms", Double),  # None, if the page closed on the trial.
    Column("first_key_ms", Double),
    Column("resumed", Integer, nullable=False),
    *(Column(name, Integer) for name in BROWSER_FLAGS),
    Column("received_at", DateTime(timezone=True), nullable=False),
    # A JSON object: the trial's factors, the user's own columns, and any further marks.
    Column("further", Text, nullable=False),
)

# Of a group of trials. It counts those that have a right or an expected answer, given by a key or
# a click, and no practice.
_COUNTED = and_(trials.c.key.is_not(None), trials.c.answer != "", trials.c.role != "practice")
ACCURACY = func.avg(case((_COUNTED, trials.c.correct)))

# Answers to the closing questions, and demographics.
details = Table(
    "details",
    metadata,
    Column("pseudonym", ForeignKey("participants.pseudonym"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# The only place where Prolific's ids are kept.
prolific_ids = Table(
    "prolific_ids",
    metadata,
    Column("pseudonym", ForeignKey("participants.pseudonym"), primary_key=True),
    Column("participant_id", Text, nullable=False, unique=True),
    Column("submission_id", Text, nullable=False),
    Column("study_id", Text, nullable=False),
    Column("status", Text),  # Prolific's, when it was last asked.
)

# The pseudonyms whose data were erased, so that no import brings them back, and so that their pages
# can say so. Without row numbers, which would pair each with its departure.
erasures = Table(
    "erasures",
    metadata,
    Column("pseudonym", Text, primary_key=True),
    Column("preview", Boolean, nullable=False),
    Column("withdrew", Boolean, nullable=False),  # They did it themselves.
    Column("code_name", Text),  # The completion code that leads back to Prolific.
    sqlite_with_rowid=False,
)

# Enough to pay someone from Prolific whose data were erased, and to keep them from starting anew.
departures = Table(
    "departures",
    metadata,
    Column("participant_hash", Text, primary_key=True),
    Column("submission_hash", Text, nullable=False),
    Column("trials", Integer, nullable=False),
    Column("finished", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

# The dashboard's cookies that were signed out before they ran out.
sign_outs = Table("sign_outs", metadata, Column("token_hash", Text, primary_key=True))

# Facts about the database itself: its identity, its study's folders, and the completion codes.
generated = Table(
    "generated",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
