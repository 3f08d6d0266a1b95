"""Files that cotrial's own server made: downloads, backups and participants' saved answers."""

from pathlib import Path

from cotrial.records import json_records
from cotrial.stimuli.study import Study
from cotrial.tables import read_text
from cotrial.workflows.hosting import served
from cotrial.workflows.importing.storing import Imported

_SQLITE = b"SQLite format 3\0"


def is_the_servers(path: Path) -> bool:
    """A download, a backup, or the file that a participant's page offered."""
    from cotrial.experiment_server import rescue

    start = _start_of(path)
    return start.startswith(_SQLITE) or rescue.FORMAT.encode() in start


def _start_of(path: Path) -> bytes:
    if not path.is_file():  # The reader of tables says what is wrong.
        return b""
    with path.open("rb") as file:
        return file.read(100)


def take_in_the_servers(study: Study, path: Path, found: Imported) -> None:
    from cotrial.experiment_server import downloads, rescue

    if _start_of(path).startswith(_SQLITE):
        if (placed := downloads.placed_download(study)) and not placed.samefile(path):
            downloads.take_in(study, placed)
        taken = downloads.take_in(study, path, study.settings.title)
    else:
        with served(study) as host:
            taken = rescue.store_rescued(host, json_records(path, read_text(path))[0])
    found.participants += taken.participants
    found.trials += taken.trials
    found.notes += taken.notes
