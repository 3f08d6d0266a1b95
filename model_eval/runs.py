"""Model runs on disk.

A run is a folder named after a hash of everything that decides its scores, so a change to any of
it starts a new run and never meets a stale result. It holds `run.json`, and one file for each
finished batch of whole episodes.
"""

import base64
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cotrial.provenance import content_hash, read_record, write_record
from cotrial.responses import History, Layout, Row

FORMAT_VERSION = 1

Record = dict[str, Any]


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("cotrial", "torch", "transformers", "tokenizers")}


@dataclass(frozen=True)
class Provenance:
    model: str
    revision: str
    tuning: str
    format: str
    dtype: str
    task: str
    layout: Layout
    history: History
    schedule: str
    wording: dict[str, str]
    libraries: dict[str, str]

    @property
    def id(self) -> str:
        return content_hash(asdict(self))

    @property
    def kind(self) -> str:
        return f"{self.layout}-{self.history}"

    @property
    def name(self) -> str:
        model = re.sub(r"[^\w.-]", "_", self.model.rpartition("/")[2])[:60]
        return f"{model}-{self.task}-{self.kind}-{self.id}"


@dataclass(frozen=True)
class ProbeProvenance(Provenance):
    probe: str
    settings: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.probe


class Run:
    def __init__(self, data: Path, provenance: Provenance) -> None:
        self.provenance = provenance
        shelf = "probes" if isinstance(provenance, ProbeProvenance) else "runs"
        self.folder = data / shelf / provenance.name

    def episodes(self) -> dict[tuple[int, int], list[Row]]:
        """The finished episodes' rows, by list and episode."""
        found: dict[tuple[int, int], list[Row]] = {}
        for row in _rows(self.folder):
            found.setdefault((row["list"], row["episode"]), []).append(row)
        return found

    def describe(self, facts: Record) -> None:
        """`facts` follow from the provenance, and so are no part of the run's name."""
        record = {"run": self.provenance.id, **asdict(self.provenance), **facts}
        write_record(self.folder / "run.json", FORMAT_VERSION, record)

    def unvetted(self) -> bool:
        """Whether it has results, and no record of the model's checks."""
        if not (any(self.folder.glob("batch-*.json")) and (self.folder / "run.json").is_file()):
            return False
        return not read_record(self.folder / "run.json", FORMAT_VERSION).get("checks")

    def add(self, rows: list[Row], device: str) -> None:
        name = f"batch-{rows[0]['list']:03}-{rows[0]['episode']:05}.json"
        write_record(self.folder / name, FORMAT_VERSION, stamp(device) | {"rows": rows})


def stamp(device: str) -> Record:
    return {"finished": datetime.now(UTC).isoformat(timespec="seconds"), "device": device}


def read_runs(shelf: Path) -> Iterator[tuple[Record, list[Row]]]:
    """Every run in a folder that has results: its record, and its rows in order."""
    for path in sorted(shelf.glob("*/run.json")):
        run = read_record(path, FORMAT_VERSION)
        if rows := sorted(_rows(path.parent), key=lambda row: (row["list"], row["episode"])):
            yield run, rows


def packed(matrix: Any) -> list[str]:
    """A matrix as little-endian float32 in base64, a string for each row. JSON's numbers would
    take four times the room, and have no NaN."""
    return [base64.b64encode(row.astype("<f4").tobytes()).decode() for row in matrix]


def unpacked(rows: list[str]) -> Any:
    import numpy as np

    return np.frombuffer(b"".join(map(base64.b64decode, rows)), "<f4").reshape(len(rows), -1)


def with_attention(rows: list[Row]) -> list[Row]:
    """Stored rows, with their attention as [layer, head] arrays."""
    return [r | {"attention": unpacked(r["attention"])} if "attention" in r else r for r in rows]


def _rows(folder: Path) -> Iterator[Row]:
    for path in sorted(folder.glob("batch-*.json")):
        yield from read_record(path, FORMAT_VERSION)["rows"]
