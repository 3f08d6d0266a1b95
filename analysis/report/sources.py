"""Where a study's items come from, for the tasks that a page is about."""

import re
from collections.abc import Container

_SENTENCES = re.compile(r"(?<=\.)\s+(?=[A-Z])")
_SUBJECTS = {
    "categorization": re.compile(r"(The w|W)ords\b"),
    "cloze": re.compile(r"(The cloze f|F)rames\b"),
}


def stimuli_source(text: str, tasks: Container[str]) -> str:
    """`init` writes sentences on the words and then on the frames, whichever tasks a study goes on
    to have. Those on a task that it lacks are left out. Any other text is the user's, and stays."""
    kept, subject = [], None
    for sentence in _SENTENCES.split(text):
        if not sentence.startswith("Its "):
            subject = next((t for t, opening in _SUBJECTS.items() if opening.match(sentence)), None)
        if subject is None or subject in tasks:
            kept.append(sentence)
    return " ".join(kept)
