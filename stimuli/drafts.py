"""Copies of people's data that are still being written.

They are made under the study's `data/drafts`, and moved to their place once they are whole. So a
command that is killed leaves nothing in a folder that gets published, and erasure knows where to
look for what it did leave.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from cotrial.stimuli.folder import StudyFolder

_IN_USE = ".in-use"
_OUTSIDE = ".outside"  # Names the file that is on its way to another disk.


@dataclass(frozen=True)
class Drafts:
    folder: Path

    def publish(self, draft: Path, destination: Path) -> None:
        """`destination` is replaced at one stroke, also on another disk."""
        destination.parent.mkdir(parents=True, exist_ok=True)
        partial = destination.with_name(f"{destination.name}.partial")
        (self.folder / _OUTSIDE).write_bytes(os.fsencode(partial.resolve()))
        shutil.move(draft, partial)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(destination)


@contextmanager
def drafting(study: StudyFolder) -> Iterator[Drafts]:
    if not study.is_writable:
        with tempfile.TemporaryDirectory() as elsewhere:
            yield Drafts(Path(elsewhere))
        return
    discard_abandoned(study)
    (root := study.data / "drafts").mkdir(parents=True, exist_ok=True)
    with FileLock(root / _IN_USE):  # A new folder must not pass for an abandoned one.
        folder = Path(tempfile.mkdtemp(dir=root))
        in_use = FileLock(folder / _IN_USE).acquire()
    try:
        with in_use:
            yield Drafts(folder)
    finally:
        _discard(folder)


def discard_abandoned(study: StudyFolder) -> None:
    """The drafts of commands that were killed."""
    if not (root := study.data / "drafts").is_dir():
        return
    with FileLock(root / _IN_USE):
        for folder in filter(Path.is_dir, list(root.iterdir())):
            try:
                with FileLock(folder / _IN_USE, blocking=False):
                    pass
            except (Timeout, FileNotFoundError):  # It is in use, or its owner has just removed it.
                continue
            _discard(folder)


def _discard(folder: Path) -> None:
    with suppress(FileNotFoundError):
        partial = Path(os.fsdecode((folder / _OUTSIDE).read_bytes()))
        if partial.suffix == ".partial":
            partial.unlink()
    shutil.rmtree(folder, ignore_errors=True)
