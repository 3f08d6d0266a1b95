"""Answers that a browser could not deliver, from the file that its page offered instead."""

from typing import Literal

from pydantic import BaseModel, TypeAdapter

from cotrial.errors import CotrialError
from cotrial.experiment_server.answers import Answer
from cotrial.experiment_server.downloads import TakenIn
from cotrial.experiment_server.questions import closing_replies
from cotrial.experiment_server.served import ServedStudy
from cotrial.experiment_server.store import participants, trials
from cotrial.records import Located, validated

FORMAT = "cotrial-answers"


class _Rescue(BaseModel):
    format_version: Literal[1]
    design: str
    participant: str
    answers: list[Answer]
    wording: str = ""  # The version that the closing questions were asked in.
    replies: dict[str, str] | None = None  # The fields of their form, if it was reached.


def store_rescued(served: ServedStudy, record: Located) -> TakenIn:
    file, database = validated(TypeAdapter(_Rescue), record), served.database
    participant = participants.by_pseudonym(database, file.participant)
    if file.design != served.experiment.design or participant is None:
        raise CotrialError(
            f"{record.where}: these answers are by {file.participant}, who is not in "
            f"{database.name}. They may have withdrawn, or belong to another study."
        )
    try:
        marked = [
            served.experiment.marked(participant.condition, answer) for answer in file.answers
        ]
        replies = closing_replies(served, file.wording, file.replies or {})
    except ValueError as error:
        raise CotrialError(f"{record.where}: {error}") from None
    before = len(trials.answered(database, file.participant))
    if marked:  # The time of the import says nothing of how long they took.
        served.writer.save(file.participant, marked, participants.seen_at(database, participant))
    after = len(trials.answered(database, file.participant))
    missing = served.trial_count(participant.condition) - after
    if file.replies is not None and not missing:
        participants.record_questions(database, participant, replies)
    note = f"{file.participant}: {after - before:,} trials were new, and {missing:,} are missing."
    return TakenIn(1, after - before, [note])
