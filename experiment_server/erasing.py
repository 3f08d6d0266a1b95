"""Erasing a participant who was served: from the database, and from the study's folder.

The folder's mark is made first. Whatever is interrupted after that is finished by `apply_marks`,
and until then no command reads that person's data.
"""

import re

from cotrial.experiment_server.import_key import PSEUDONYM_PATTERN, imported_name
from cotrial.experiment_server.store import erasure, participants
from cotrial.experiment_server.store.database import Database
from cotrial.stimuli.drafts import discard_abandoned
from cotrial.stimuli.folder import StudyFolder


def without_code(name: str) -> str:
    """A withdrawal code stands for the pseudonym that it begins with."""
    found = re.fullmatch(f"({PSEUDONYM_PATTERN})-[0-9a-f]+", name.strip().lower())
    return found[1] if found else name.strip()


def erase(study: StudyFolder, database: Database, pseudonym: str, withdrew: bool = False) -> int:
    """Gives the number of trials that the database had. If the key of imports is lost, all else is
    erased before that is raised."""
    participant = participants.by_pseudonym(database, pseudonym)
    if participant is None and erasure.erasure_of(database, pseudonym):
        return 0
    prolific_id = participant.prolific_id if participant else None
    # Nothing is ever made of the dashboard's previews.
    if prolific_id or not (participant and participant.preview):
        study.forget(pseudonym)
    try:
        if prolific_id:
            study.forget(imported_name(study, prolific_id))
    finally:
        count = erasure.erase_rows(database, pseudonym, withdrew)
        discard_abandoned(study)
        if count or prolific_id:
            database.scrub()
    return count


def apply_marks(study: StudyFolder, database: Database) -> int:
    """Erase the rows of all whom the folder marks as erased, and give their number."""
    marked = list(filter(study.has_erased, erasure.pseudonyms(database)))
    for pseudonym in marked:
        erasure.erase_rows(database, pseudonym)
    if marked:
        database.scrub()
    return len(marked)
