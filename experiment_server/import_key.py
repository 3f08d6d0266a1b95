"""The key that turns an imported Prolific id or e-mail address into a pseudonym.

It is the study's own, so that a change of the secret cannot hide anyone from erasure. With another
key the same person would get another pseudonym, so a record of it is kept to tell the two apart.
"""

import re

from cotrial.errors import CotrialError
from cotrial.experiment_server.secret import MIN_LENGTH, derived, generated_key
from cotrial.provenance import read_record, write_record
from cotrial.stimuli.folder import StudyFolder

FORMAT_VERSION = 1
FILE, _CHECK = "import-key", "import-key-check.json"
PSEUDONYM_PATTERN = "[0-9a-f]{12}"
_PREFIX = "imported-"


class LostKey(CotrialError):
    """It is missing, empty, or not the one that the study has used."""


def imported_name(study: StudyFolder, participant: str) -> str:
    """An id from elsewhere stays, unless it holds a Prolific id or an e-mail address."""
    if not (found := re.search(r"[0-9a-f]{24,}|^.*@.*", participant.casefold())):
        return participant
    return _PREFIX + derived(_key(study), found[0])[:12]


def is_pseudonym(name: str) -> bool:
    """One that cotrial made, and so that belongs to one person in every experiment."""
    return re.fullmatch(f"({_PREFIX})?{PSEUDONYM_PATTERN}", name) is not None


def _key(study: StudyFolder) -> str:
    path, check = study.data / FILE, study.data / _CHECK
    if not (path.exists() or check.exists() or _has_pseudonyms(study)):
        generated_key(path)
    key = path.read_text(encoding="utf-8").strip() if path.exists() else ""
    if len(key) < MIN_LENGTH:
        problem = "is empty, or cut short" if path.exists() else "is missing"
    elif not check.exists():
        write_record(check, FORMAT_VERSION, {"check": derived(key, _CHECK)})
        return key
    elif read_record(check, FORMAT_VERSION)["check"] == derived(key, _CHECK):
        return key
    else:
        problem = "is not the key that this study has used"
    raise LostKey(
        f"{path} {problem}, so people who were imported by Prolific id or e-mail address cannot "
        "be recognised. Put the file back from a copy of the study. If it is lost for good, write "
        f"{MIN_LENGTH} or more random characters into it and delete {_CHECK}: those people can "
        "then be erased by pseudonym only, and importing them again would count them twice."
    )


def _has_pseudonyms(study: StudyFolder) -> bool:
    return any(
        f'"agent": "{_PREFIX}'.encode() in path.read_bytes()
        for path in study.data.glob("people/*/imported.json")
    )
