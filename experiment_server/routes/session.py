"""From the agreement to the completion code: the check, the trials, questions and debrief."""

from typing import Any, NoReturn

from flask import Blueprint, Response, abort, request
from pydantic import BaseModel, Field

from cotrial.experiment_server.answers import Answer
from cotrial.experiment_server.questions import MAX_REPLY_LENGTH, closing_replies
from cotrial.experiment_server.routes.pages import (
    StudyPages,
    is_phone,
    named_pseudonym,
    page_owner,
    redirect_to,
)
from cotrial.experiment_server.store import erasure, participants, told, trials
from cotrial.experiment_server.store.participants import Participant, hashed, in_charge

MAX_ANSWERS_PER_REQUEST = 100


class _Delivery(BaseModel):
    participant: str = Field(pattern=r"^\w{1,64}$")
    answers: list[Answer] = Field(min_length=1, max_length=MAX_ANSWERS_PER_REQUEST)


def current_page(pages: StudyPages, participant: Participant) -> Response:
    """No page has the completion code until every trial is stored."""
    served, linked = pages.served, participant.prolific_id is not None
    own: dict[str, Any] = {"participant": participant, "preview": participant.preview}
    if participant.completed:
        return pages.render(
            "complete.html", code=served.codes["completed"] if linked else None, **own
        )
    if participant.failed_check:
        return pages.message("failed_check", "failed_check" if linked else None, **own)
    _record_wording(pages, participant)
    if served.has_all_trials(participant):
        if pages.settings.questions and not participant.questioned:
            return pages.render("questions.html", limit=MAX_REPLY_LENGTH, **own)
        return pages.render("debrief.html", **own)
    if is_phone():
        return pages.message("device", "incompatible_device" if linked else None, **own)
    if not participant.check_passed:
        parts = served.experiment.parts(participant.condition)
        order = {check: n for n, part in enumerate(parts) for check in part.paradigm.checks()}
        checks = sorted(enumerate(served.experiment.checks), key=lambda pair: order.get(pair[1], 0))
        return pages.render("check.html", parts=parts, checks=checks, **own)
    return pages.render("task.html", **own)


def _record_wording(pages: StudyPages, participant: Participant) -> None:
    experiment = pages.served.experiment
    if not participant.wording_version.endswith(experiment.wording_version):
        told.add_wording(pages.database, participant.pseudonym, experiment.wording)


def routes(pages: StudyPages) -> Blueprint:
    blueprint, served, database = Blueprint("session", __name__), pages.served, pages.database
    experiment = served.experiment

    def refuse(pseudonym: str) -> NoReturn:
        if erasure.erasure_of(database, pseudonym):
            abort(410, "This participant's data have been erased.")
        abort(403, "This browser has not started that session.")

    @blueprint.post("/check")
    def check() -> Response:
        given = [request.form.get(f"check-{n}") for n in range(len(experiment.checks))]
        attempt = request.form.get("attempt", type=int)
        # A question that was left open, or has changed since, is no wrong answer.
        answered = None not in given and request.form.get("wording") == experiment.wording_version
        participant = pages.sender_of_form()
        if participant and answered and attempt == participant.check_failures:
            right = [str(each.options.index(each.answer)) for each in experiment.checks]
            participants.record_check(database, participant, attempt, given == right)
        return redirect_to(query=page_owner())

    @blueprint.get("/api/session")
    def session() -> dict[str, object]:
        participant = pages.visitor()
        if not (participant and participant.check_passed):
            refuse(named_pseudonym())
        participants.take_over(database, participant, pages.token)
        _record_wording(pages, participant)
        answered = trials.answered(database, participant.pseudonym)
        remaining = experiment.remaining(participant.condition, answered)
        return {"participant": participant.pseudonym, **remaining}

    @blueprint.post("/api/answers")
    def answers() -> dict[str, object]:
        if not (token := pages.token):
            abort(403, "This browser has not started the study.")
        try:
            delivery = _Delivery.model_validate_json(request.get_data())
            # Another site cannot know the pseudonym, so it also serves as the form's token.
            pseudonym, token_hash = delivery.participant, hashed(token)
            sender = served.writer.sender(token_hash, pseudonym)
            if not (sender and sender.check_passed):
                refuse(pseudonym)
            pages.limits.requests.spend(pseudonym)
            marked = [experiment.marked(sender.condition, answer) for answer in delivery.answers]
        except ValueError as error:
            abort(400, str(error))
        served.writer.save(pseudonym, marked)
        stored = [answer.sequence for answer in delivery.answers]
        elsewhere = sender.token_hash != in_charge(token_hash, pseudonym)
        return {"stored": stored, "elsewhere": elsewhere}

    @blueprint.post("/questions")
    def questions() -> Response:
        if (participant := pages.sender_of_form()) and served.has_all_trials(participant):
            try:
                given = closing_replies(served, request.form.get("wording", ""), request.form)
            except ValueError as error:
                abort(400, str(error))
            participants.record_questions(database, participant, given)
        return redirect_to(query=page_owner())

    @blueprint.post("/complete")
    def complete() -> Response:
        if (participant := pages.sender_of_form()) and served.has_all_trials(participant):
            participants.complete(database, participant)
        return redirect_to(query=page_owner())

    return blueprint
