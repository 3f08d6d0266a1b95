"""A participant's way: consent, the tasks, the debrief, the completion page."""

import secrets
from typing import Any

from flask import Blueprint, abort, make_response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from cotrial.consent.debrief import DEBRIEF
from cotrial.experiment_server.experiment import Answer, Experiment
from cotrial.experiment_server.store import Participant, Store

MAX_ANSWERS_PER_REQUEST = 100
_COOKIE_SECONDS = 30 * 24 * 3600


class _Delivery(BaseModel):
    participant: str
    answers: list[Answer] = Field(min_length=1, max_length=MAX_ANSWERS_PER_REQUEST)


def participant_routes(experiment: Experiment, store: Store) -> Blueprint:
    routes = Blueprint("participant", __name__)
    # Browsers share cookies between the ports of a host, so each design has a name of its own.
    cookie = f"cotrial-{experiment.design}"

    def visitor() -> Participant | None:
        return store.participant(request.cookies.get(cookie, ""))

    def enrolled() -> Participant:
        return visitor() or abort(403, "This browser has not agreed to take part.")

    def finished(participant: Participant) -> bool:
        return len(store.answered(participant)) == experiment.trial_count(participant.arrival)

    def onward() -> ResponseReturnValue:
        return redirect(url_for(".page"), 303)

    @routes.get("/")
    def page() -> ResponseReturnValue:
        """One address shows whichever page the participant has reached."""
        participant = visitor()
        if participant is None:
            response = make_response(render_template("consent.html", form=experiment.form))
            # Nothing is stored yet. The token makes a double click on "agree" count once.
            token = request.cookies.get(cookie) or secrets.token_urlsafe(32)
            response.set_cookie(cookie, token, _COOKIE_SECONDS, httponly=True, samesite="Lax")
            return response
        if participant.completed:
            return render_template("complete.html", code=participant.pseudonym)
        if finished(participant):
            return render_template("debrief.html", paragraphs=DEBRIEF)
        return render_template("task.html")

    @routes.post("/consent")
    def consent() -> ResponseReturnValue:
        if request.form.get("choice") != "agree":
            return render_template("declined.html")
        token = request.cookies.get(cookie) or abort(400, "Please allow cookies, then start again.")
        # If the form changed after it was loaded, the participant is shown the new one instead.
        if request.form.get("version") == experiment.form.version:
            store.enrol(token, experiment.form, experiment.design)
        return onward()

    @routes.get("/api/session")
    def session() -> dict[str, Any]:
        participant = enrolled()
        remaining = experiment.remaining(participant.arrival, store.answered(participant))
        return {"participant": participant.pseudonym, **remaining}

    @routes.post("/api/answers")
    def answers() -> dict[str, Any]:
        participant = enrolled()
        try:
            delivery = _Delivery.model_validate_json(request.get_data())
            rows = [experiment.row(participant.arrival, answer) for answer in delivery.answers]
        except ValueError as error:
            abort(400, str(error))
        if delivery.participant != participant.pseudonym:
            abort(403, "These answers belong to another session.")
        store.save(participant, rows)
        return {"stored": [answer.sequence for answer in delivery.answers]}

    @routes.post("/complete")
    def complete() -> ResponseReturnValue:
        if finished(participant := enrolled()):
            store.complete(participant)
        return onward()

    return routes
