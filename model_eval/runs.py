"""Model runs on disk.

A run is a folder named after a hash of everything that decides its scores, so a change to any of
it starts a new run and never meets a stale result. It holds `run.json`, and one file for each
finished batch of whole episodes.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from cotrial.provenance import content_hash, read_record, write_record
from cotrial.responses import History, Layout, Row

FORMAT_VERSION = 1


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


class Run:
    def __init__(self, data: Path, provenance: Provenance) -> None:
        self.provenance = p = provenance
        self.id = content_hash(asdict(provenance))
        model = re.sub(r"[^\w.-]", "_", p.model.rpartition("/")[2])[:60]
        self.folder = data / "runs" / f"{model}-{p.task}-{p.layout}-{p.history}-{self.id}"

    def episodes(self) -> dict[tuple[int, int], list[Row]]:
        """The finished episodes' rows, by list and episode."""
        found: dict[tuple[int, int], list[Row]] = {}
        for row in _rows(self.folder):
            found.setdefault((row["list"], row["episode"]), []).append(row)
        return found

    @contextmanager
    def writing(self, example_prompt: str) -> Iterator[None]:
        """Hold the run, so that a second process waits instead of doubling its episodes."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            if not (path := self.folder / "run.json").exists():
                record = {"run": self.id, **asdict(self.provenance)}
                write_record(path, FORMAT_VERSION, record | {"example_prompt": example_prompt})
            yield

    def add(self, rows: list[Row], device: str) -> None:
        name = f"batch-{rows[0]['list']:03}-{rows[0]['episode']:05}.json"
        stamp = {"finished": datetime.now(UTC).isoformat(timespec="seconds"), "device": device}
        write_record(self.folder / name, FORMAT_VERSION, stamp | {"rows": rows})


def read_runs(data: Path) -> list[tuple[dict[str, Any], list[Row]]]:
    """Every run that has results: its record, and its rows of the response table."""
    runs = []
    for path in sorted(data.glob("runs/*/run.json")):
        run = read_record(path, FORMAT_VERSION)
        shared = {"agent": run["model"], "agent_kind": run["tuning"]}
        shared |= {"history": run["history"], "run": run["run"]}
        if rows := [shared | row for row in _rows(path.parent)]:
            runs.append((run, sorted(rows, key=lambda row: (row["list"], row["episode"]))))
    return runs


def _rows(folder: Path) -> Iterator[Row]:
    for path in sorted(folder.glob("batch-*.json")):
        yield from read_record(path, FORMAT_VERSION)["rows"]
