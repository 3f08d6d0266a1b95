"""What the study's database knows of Prolific's submissions: asked here, or of the running server.

The API token stays on the experimenter's machine, and the ids stay in the server's one table.
"""

import os
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, Literal, Protocol

import requests
from pydantic import BaseModel

from cotrial.errors import CotrialError
from cotrial.experiment_server.answers import storable
from cotrial.experiment_server.secret import VARIABLE
from cotrial.experiment_server.served import ServedStudy
from cotrial.experiment_server.store import overview
from cotrial.experiment_server.store.participants import hashed

_AT_ONCE = 200  # To stay under the server's limit on a request.


class Offer(BaseModel):
    """What the server tells participants, and so what Prolific must be told."""

    identity: str
    fingerprint: str
    minutes: int
    reward_cents: int
    currency: str
    codes: dict[str, str]
    signed_links: bool


class Submission(BaseModel):
    id: str
    participant_id: str
    status: str
    study_code: str | None = None  # The completion code that was entered.
    rewarded: bool = False  # By a bonus, in the place of the reward.


class Visit(BaseModel):
    """A session that began with a link from Prolific. Its ids stay on the server."""

    pseudonym: str
    study_id: str
    trials: int


Extent = Literal["complete", "partial", "failed check", "turned back", "none"]


class DataHeld(BaseModel):
    """What there is of one submission's participant."""

    data: Extent
    pseudonym: str | None = None
    trials: int = 0
    erased: bool = False
    other_submission: bool = False  # The person's data came with another submission's id.
    turned_back: bool = False  # This submission has one of the codes that ask for a return.


class Roster(Protocol):
    def offer(self) -> Offer: ...

    def visits(self) -> list[Visit]: ...

    def set_aside(self, pseudonyms: Sequence[str]) -> None:
        """They count as previews, until a submission is matched to them."""

    def match(self, submissions: Sequence[Submission]) -> list[DataHeld]:
        """One for each, in order. It also records Prolific's statuses, which frees places."""

    def join_demographics(self, by_participant: Mapping[str, Mapping[str, str]]) -> int: ...


class LocalRoster:
    def __init__(self, served: ServedStudy) -> None:
        self._served, self._database = served, served.database

    def offer(self) -> Offer:
        served, minutes = self._served, self._served.experiment.minutes
        return Offer(
            identity=served.identity,
            fingerprint=served.fingerprint,
            minutes=minutes,
            reward_cents=round(100 * served.settings.payment.for_minutes(minutes)),
            currency=served.settings.payment.currency,
            codes=served.codes,
            signed_links=served.settings.prolific.signed_links,
        )

    def visits(self) -> list[Visit]:
        linked = overview.linked_ids(self._database)
        return [
            Visit(pseudonym=each.pseudonym, study_id=ids.study_id, trials=each.trials)
            for each in overview.standings(self._database)
            if (ids := linked.get(each.pseudonym))
        ]

    def set_aside(self, pseudonyms: Sequence[str]) -> None:
        overview.record_statuses(self._database, dict.fromkeys(pseudonyms, overview.NO_SUBMISSION))

    def match(self, submissions: Sequence[Submission]) -> list[DataHeld]:
        linked = overview.linked_ids(self._database)
        pseudonyms = {ids.participant_id: pseudonym for pseudonym, ids in linked.items()}
        standings = {each.pseudonym: each for each in overview.standings(self._database)}
        departed = overview.departed(self._database)
        exits = [self._served.codes[name] for name in ("no_consent", "incompatible_device")]
        matches = []
        statuses: dict[str, str] = {}
        for submission in submissions:
            if own := standings.get(pseudonyms.get(submission.participant_id, "")):
                whole = own.trials == self._served.trial_count(own.condition)
                other = linked[own.pseudonym].submission_id != submission.id
                stored = DataHeld(
                    data="complete" if whole else "failed check" if own.failed_check else "partial",
                    pseudonym=own.pseudonym,
                    trials=own.trials,
                    other_submission=other,
                )
                if not other:
                    paid = submission.rewarded
                    statuses[own.pseudonym] = overview.PAID_BY_BONUS if paid else submission.status
            elif left := departed.get(hashed(submission.participant_id)):
                unfinished: Extent = "turned back" if submission.study_code in exits else "partial"
                stored = DataHeld(
                    data="complete" if left.finished else unfinished,
                    trials=left.trials,
                    erased=True,
                    other_submission=left.submission_hash != hashed(submission.id),
                )
            else:
                stored = DataHeld(data="turned back" if submission.study_code in exits else "none")
            stored.turned_back = submission.study_code in exits
            matches.append(stored)
        overview.record_statuses(self._database, statuses)
        return matches

    def join_demographics(self, by_participant: Mapping[str, Mapping[str, str]]) -> int:
        people = {
            pseudonym: {name: storable(value) for name, value in row.items()}
            for pseudonym, ids in overview.linked_ids(self._database).items()
            if (row := by_participant.get(ids.participant_id)) is not None
        }
        overview.replace_demographics(self._database, people)
        return len(people)


class RemoteRoster:
    def __init__(self, address: str) -> None:
        self._address, self._secret = address, os.environ.get(VARIABLE, "").strip()
        if not (address and self._secret.isascii() and self._secret.isprintable() and self._secret):
            raise CotrialError(
                f"--remote needs the server's address as `url` in study.toml, and its dashboard's "
                f"secret in the environment variable {VARIABLE}."
            )

    def offer(self) -> Offer:
        return Offer(**self._call("offer"))

    def visits(self) -> list[Visit]:
        return [Visit(**row) for row in self._call("visits")]

    def set_aside(self, pseudonyms: Sequence[str]) -> None:
        for start in range(0, len(pseudonyms), _AT_ONCE):
            self._call("unlisted", pseudonyms[start : start + _AT_ONCE])

    def match(self, submissions: Sequence[Submission]) -> list[DataHeld]:
        rows = iter([submission.model_dump() for submission in submissions])
        chunks = iter(lambda: list(islice(rows, _AT_ONCE)), [])
        return [DataHeld(**row) for chunk in chunks for row in self._call("submissions", chunk)]

    def join_demographics(self, by_participant: Mapping[str, Mapping[str, str]]) -> int:
        rows = iter(by_participant.items())
        chunks = iter(lambda: dict(islice(rows, _AT_ONCE)), {})
        return sum(self._call("demographics", chunk)["joined"] for chunk in chunks)

    def _call(self, name: str, body: object = None) -> Any:
        return server_json(f"{self._address}dashboard/{name}", body, self._secret)


def server_json(url: str, body: object = None, secret: str | None = None) -> Any:
    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers.update({"Authorization": f"Bearer {secret}"} if secret else {})
        return request

    method = "GET" if body is None else "POST"
    try:
        reply = requests.request(
            method, url, json=body, auth=authorize, timeout=60, allow_redirects=False
        )
        if secret and reply.status_code == requests.codes.forbidden:
            raise CotrialError(f"The server does not accept the secret in {VARIABLE}.")
        reply.raise_for_status()
        return reply.json()
    except requests.RequestException as error:
        raise CotrialError(
            f"No cotrial server answered at {url} ({type(error).__name__}). Is it running there?"
        ) from None
