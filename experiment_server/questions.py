"""Answers to the closing questions, read against the questions as they were asked."""

from collections.abc import Mapping

from cotrial.experiment_server.answers import storable
from cotrial.experiment_server.served import ServedStudy
from cotrial.experiment_server.store import told

MAX_REPLY_LENGTH = 2000


def closing_replies(
    served: ServedStudy, wording_version: str, form: Mapping[str, str]
) -> dict[str, str]:
    """By the name of their column. Raises ValueError for one that is too long."""
    wording = told.all_wordings(served.database).get(wording_version, served.experiment.wording)
    given = {}
    for question in wording["questions"]:
        reply = form.get(f"question-{question['id']}", "").replace("\r\n", "\n").strip()
        if len(reply) > MAX_REPLY_LENGTH:
            raise ValueError(f"An answer can have up to {MAX_REPLY_LENGTH} characters.")
        if reply and (reply in question["options"] or not question["options"]):
            given[f"question_{question['id']}"] = storable(reply)
    return given
