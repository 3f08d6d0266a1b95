"""Participants: who is behind a browser, enrolment, and the steps around the trials."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    bindparam,
    func,
    insert,
    or_,
    select,
    update,
)

from cotrial.consent.form import Consent, ConsentForm
from cotrial.experiment_server.store.database import Database, in_utc
from cotrial.experiment_server.store.schema import (
    ACCURACY,
    browsers,
    consent_forms,
    departures,
    details,
    erasures,
    participants,
    prolific_ids,
    trials,
    withdrawal_codes,
)
from cotrial.experiment_server.store.told import keep_wording

CHECK_TRIES = 2
MAX_PARTICIPANTS = 50_000
LEFT_ON_PROLIFIC = ("RETURNED", "TIMED-OUT", "REJECTED", "SCREENED OUT")

_P = participants.c
_WITH_ID = select(participants, prolific_ids.c.participant_id).outerjoin(prolific_ids)
_BY_PSEUDONYM = _WITH_ID.where(_P.pseudonym == bindparam("pseudonym"))
_IN_BROWSER = _WITH_ID.join(browsers).where(browsers.c.token_hash == bindparam("token_hash"))
_NAMED_IN_BROWSER = _IN_BROWSER.where(_P.pseudonym == bindparam("pseudonym"))


class ProlificIds(NamedTuple):
    participant_id: str
    study_id: str
    submission_id: str


class Arrival(NamedTuple):
    """Someone who has not agreed yet."""

    pseudonym: str  # The one that they will get.
    preview: bool
    ids: ProlificIds | None


class Refusal(Enum):
    FULL = auto()
    OTHER_SUBMISSION = auto()
    ERASED_FINISHED = auto()
    ERASED_UNFINISHED = auto()


@dataclass(frozen=True)
class Participant:
    pseudonym: str
    condition: int
    preview: bool
    check_failures: int
    check_passed: bool
    questioned: bool
    completed: bool
    agreement: Consent
    wording_version: str
    prolific_id: str | None

    @property
    def failed_check(self) -> bool:
        return self.check_failures >= CHECK_TRIES


@dataclass(frozen=True)
class Enrolment:
    """What all who agree have in common."""

    form: ConsentForm
    wording: Mapping[str, Any]
    design: str
    has_check: bool
    idle: timedelta
    min_accuracy: float
    assign: Callable[[Mapping[int, int]], int]  # From the places taken in each condition.
    trial_count: Callable[[int], int]  # Of a condition.


def hashed(token: str) -> str:
    """A copy of the database must not let anyone act as a participant."""
    return hashlib.sha256(token.encode()).hexdigest()


def in_charge(token_hash: str, pseudonym: str) -> str:
    """A participant's `token_hash` while that browser has their task."""
    return f"{token_hash} {pseudonym}"


def by_pseudonym(database: Database, pseudonym: str) -> Participant | None:
    return next(iter(_found(database, _BY_PSEUDONYM, pseudonym=pseudonym)), None)


def in_browser(database: Database, token: str, pseudonym: str) -> Participant | None:
    """The participant, if this browser may act for them."""
    found = _found(database, _NAMED_IN_BROWSER, token_hash=hashed(token), pseudonym=pseudonym)
    return next(iter(found), None)


def all_in_browser(database: Database, token: str) -> list[Participant]:
    """The latest first."""
    return _found(database, _IN_BROWSER.order_by(_P.arrival.desc()), token_hash=hashed(token))


def submission_in_browser(database: Database, token: str, ids: ProlificIds) -> Participant | None:
    query = _IN_BROWSER.where(*(prolific_ids.c[name] == id_ for name, id_ in ids._asdict().items()))
    return next(iter(_found(database, query, token_hash=hashed(token))), None)


def rejoin(database: Database, token: str, ids: ProlificIds) -> str | Refusal | None:
    """Give a browser the session of someone who returns with their own submission's id.

    Gives their pseudonym, or None if the Prolific id is new. A Prolific id alone is no secret, and
    so opens nothing.
    """
    with database.deciding() as connection:
        return _rejoin(connection, database, token, ids)


def enrol(database: Database, token: str, terms: Enrolment, arrival: Arrival) -> str | Refusal:
    """Record an agreement, and give the pseudonym. A second one from the same page or submission
    changes nothing."""
    person, token_hash = {"pseudonym": arrival.pseudonym}, hashed(token)
    with database.deciding() as connection:
        for table in (participants, erasures):
            if connection.scalar(select(table.c.pseudonym).filter_by(**person)):
                return arrival.pseudonym
        if arrival.ids and (known := _rejoin(connection, database, token, arrival.ids)):
            return known
        count, last = connection.execute(select(func.count(), func.max(_P.arrival))).one()
        if count >= MAX_PARTICIPANTS:
            return Refusal.FULL
        if arrival.preview:  # Each preview shows the next condition.
            condition = connection.scalar(select(func.count()).where(_P.preview)) or 0
        else:
            condition = terms.assign(places_taken(connection, terms.idle, terms.min_accuracy))
        agreement = terms.form.agreement()
        shown = {"version": agreement.version, "markdown": terms.form.markdown}
        connection.execute(database.insert_if_new(consent_forms), shown)
        row = {
            "token_hash": in_charge(token_hash, arrival.pseudonym),
            "arrival": last + 1 if count else 0,
            "condition": condition,
            "planned_trials": terms.trial_count(condition),
            "preview": arrival.preview,
            "design": terms.design,
            "consent_version": agreement.version,
            "agreed_at": agreement.agreed_at,
            "wording_version": keep_wording(connection, database, terms.wording),
            "check_failures": 0,
            "check_passed": not terms.has_check,
            "questioned": False,
        }
        connection.execute(insert(participants), person | row)
        connection.execute(insert(browsers), person | {"token_hash": token_hash})
        if arrival.ids:
            connection.execute(insert(prolific_ids), person | arrival.ids._asdict())
    return arrival.pseudonym


def last_seen() -> ColumnElement[datetime]:
    latest = select(trials.c.received_at).where(trials.c.pseudonym == _P.pseudonym)
    newest = latest.order_by(trials.c.sequence.desc()).limit(1).correlate(participants)
    return func.coalesce(newest.scalar_subquery(), _P.agreed_at)


def seen_at(database: Database, participant: Participant) -> datetime:
    query = select(last_seen()).where(_P.pseudonym == participant.pseudonym)
    with database.connected() as connection:
        return in_utc(connection.execute(query).scalar_one())


def places_taken(connection: Connection, idle: timedelta, min_accuracy: float) -> Counter[int]:
    """By usable completions, and by those who are still at work. A drop-out holds no place, but
    takes it again on coming back."""
    usable = and_(_P.completed_at.is_not(None), func.coalesce(_P.accuracy, 1) >= min_accuracy)
    at_work = and_(
        _P.completed_at.is_(None),
        _P.check_failures < CHECK_TRIES,
        func.coalesce(prolific_ids.c.status, "").not_in(LEFT_ON_PROLIFIC),
        last_seen() > datetime.now(UTC) - idle,
    )
    query = select(_P.condition, func.count()).select_from(participants.outerjoin(prolific_ids))
    query = query.where(~_P.preview, or_(usable, at_work)).group_by(_P.condition)
    return Counter({condition: count for condition, count in connection.execute(query)})  # noqa: C416


def take_over(database: Database, participant: Participant, token: str) -> None:
    """Any other browser that has the task open is stopped at its next answer."""
    holder = in_charge(hashed(token), participant.pseudonym)
    _change(database, participant, _P.token_hash != holder, token_hash=holder)


def record_check(database: Database, participant: Participant, attempt: int, passed: bool) -> None:
    """Attempts count from 0. One that is sent twice counts once."""
    due = and_(_P.check_failures == attempt, _P.check_failures < CHECK_TRIES, ~_P.check_passed)
    _change(database, participant, due, check_passed=passed, check_failures=attempt + (not passed))


def record_questions(
    database: Database, participant: Participant, given: Mapping[str, str]
) -> None:
    own = {"pseudonym": participant.pseudonym}
    with database.writing() as connection:
        first = update(participants).filter_by(**own, questioned=False).values(questioned=True)
        if connection.execute(first).rowcount and given:
            rows = [own | {"name": name, "value": value} for name, value in given.items()]
            connection.execute(database.insert_if_new(details), rows)


def complete(database: Database, participant: Participant) -> None:
    accuracy = select(ACCURACY).where(trials.c.pseudonym == participant.pseudonym).scalar_subquery()
    unfinished = _P.completed_at.is_(None)
    _change(database, participant, unfinished, completed_at=datetime.now(UTC), accuracy=accuracy)
    database.checkpoint()


def fill_planned_trials(database: Database, trial_count: Callable[[int], int]) -> None:
    """For those who enrolled before the database had that column."""
    unknown = _P.planned_trials.is_(None)
    with database.deciding() as connection:
        for condition in connection.scalars(select(_P.condition).where(unknown).distinct()).all():
            own = update(participants).where(unknown, _P.condition == condition)
            connection.execute(own.values(planned_trials=trial_count(condition)))


def record_withdrawal_code(database: Database, participant: Participant, code: str) -> None:
    row = {"code_hash": hashed(code), "pseudonym": participant.pseudonym}
    with database.writing() as connection:
        connection.execute(database.insert_if_new(withdrawal_codes), row)


def gave_out_withdrawal_code(database: Database, code: str) -> bool:
    query = select(withdrawal_codes).filter_by(code_hash=hashed(code))
    with database.connected() as connection:
        return connection.execute(query).first() is not None


def designs(database: Database) -> set[str]:
    """Those that people, and not previews, have taken."""
    with database.reading() as connection:
        return set(connection.scalars(select(_P.design).where(~_P.preview).distinct()))


def _found(database: Database, query: Select[Any], **values: str) -> list[Participant]:
    with database.connected() as connection:
        rows = connection.execute(query, values).all()
    return [
        Participant(
            pseudonym=row.pseudonym,
            condition=row.condition,
            preview=row.preview,
            check_failures=row.check_failures,
            check_passed=row.check_passed,
            questioned=row.questioned,
            completed=row.completed_at is not None,
            agreement=Consent(row.consent_version, in_utc(row.agreed_at)),
            wording_version=row.wording_version,
            prolific_id=row.participant_id,
        )
        for row in rows
    ]


def _rejoin(
    connection: Connection, database: Database, token: str, ids: ProlificIds
) -> str | Refusal | None:
    query = select(prolific_ids).filter_by(participant_id=ids.participant_id)
    if known := connection.execute(query).first():
        if not secrets.compare_digest(known.submission_id, ids.submission_id):
            return Refusal.OTHER_SUBMISSION
        browser = {"token_hash": hashed(token), "pseudonym": known.pseudonym}
        connection.execute(database.insert_if_new(browsers), browser)
        return str(known.pseudonym)
    query = select(departures).filter_by(participant_hash=hashed(ids.participant_id))
    if (gone := connection.execute(query).first()) is None:
        return None
    if not secrets.compare_digest(gone.submission_hash, hashed(ids.submission_id)):
        return Refusal.OTHER_SUBMISSION
    return Refusal.ERASED_FINISHED if gone.finished else Refusal.ERASED_UNFINISHED


def _change(
    database: Database, participant: Participant, due: ColumnElement[bool], **values: Any
) -> None:
    statement = update(participants).where(_P.pseudonym == participant.pseudonym, due)
    with database.writing() as connection:
        connection.execute(statement.values(**values))
