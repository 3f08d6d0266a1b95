"""Content hashes, and files that carry a format version and are never half written."""

import hashlib
import io
import json
import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from cotrial.errors import CotrialError

Upgrader = Callable[[dict[str, Any]], dict[str, Any]]  # From one version of a format to the next.


def content_hash(value: object) -> str:
    """The first 16 hexadecimal digits of the SHA-256 of a value's canonical JSON."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@contextmanager
def atomic_bytes(path: Path) -> Iterator[BinaryIO]:
    """Write a file that replaces `path` only once all of it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_text(path: Path) -> Iterator[TextIO]:
    """`atomic_bytes`, for UTF-8 text."""
    with atomic_bytes(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
        try:
            yield text
        finally:
            text.detach()


def write_record(path: Path, version: int, record: dict[str, Any]) -> None:
    """Store a JSON object together with the version of its format."""
    with atomic_text(path) as file:
        file.write(json.dumps({"format_version": version, **record}, allow_nan=False))


def read_record(
    path: Path, version: int, upgraders: Mapping[int, Upgrader] | None = None
) -> dict[str, Any]:
    """Read what `write_record` stored. A format past version 1 has `upgraders`, by the version that
    each starts from. The file is left as it is, so a read-only study opens too."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        found = record.pop("format_version")
        for earlier in range(found, version):
            record = (upgraders or {})[earlier](record)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise CotrialError(f"{path} is damaged. Restore it from a backup.") from None
    if found > version:
        raise CotrialError(
            f"{path} has format version {found}, and this release reads {version}. Upgrade cotrial."
        )
    return record
