"""Prolific's demographic export, without what could lead back to a person."""

import re
from collections.abc import Iterable
from typing import Any

from cotrial.tables import Record

KEY = "participant id"
MAX_SCREENERS = 15  # In one export.
_LISTS = ("allowlist", "blocklist")  # Of people or studies.
_MISSING = ("", "CONSENT_REVOKED", "DATA_EXPIRED")
# Ids, exact times and counts all single someone out, to anyone who has Prolific's own export.
_DROPPED = re.compile(
    r".*\b(id|at|url)|status|time taken|completion code|total (approvals|rejections)"
)


def screeners(listed: dict[str, Any]) -> list[dict[str, Any]]:
    """The study's filters that participants answered. The export has only those that it is sent."""
    filters = listed.get("filters") or []
    asked = [each for each in filters if not each.get("filter_id", "").endswith(_LISTS)]
    return asked[:MAX_SCREENERS]


def by_participant(records: Iterable[Record]) -> dict[str, dict[str, str]]:
    people: dict[str, dict[str, str]] = {}
    for record in records:
        people.setdefault(record[KEY], {}).update(
            (re.sub(r"\W+", "_", name).strip("_"), value)
            for name, value in record.cells.items()
            if name and value not in _MISSING and not _DROPPED.fullmatch(name)
        )
    return people
