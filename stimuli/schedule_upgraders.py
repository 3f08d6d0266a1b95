"""Frozen schedules of earlier formats."""

from typing import Any

from cotrial.provenance import content_hash


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """There, every trial ended in its exposure and its lag, and the hash was also the checksum."""
    kept = record.pop("hash", None)
    is_whole = kept == content_hash(record)

    def trials(rows: list[list[Any]]) -> list[list[Any]]:
        return [[*own, {"exposure": exposure, "lag": lag}, {}] for *own, exposure, lag in rows]

    upgraded = record | {
        "hash": kept,
        "practice": trials(record["practice"]),
        "episodes": [
            [list_number, number, trials(shown), trials(controls)]
            for list_number, number, shown, controls in record["episodes"]
        ],
    }
    return upgraded | {"checksum": content_hash(upgraded) if is_whole else None}


UPGRADERS = {1: _from_version_1}
