"""A participant's copy of the form, and their way out: from their page, or later by its code."""

import logging

from flask import Blueprint, Response, request

from cotrial.experiment_server import erasing
from cotrial.experiment_server.import_key import LostKey
from cotrial.experiment_server.routes.pages import StudyPages, page_owner, redirect_to
from cotrial.experiment_server.secret import same
from cotrial.experiment_server.store import erasure, participants, told


def routes(pages: StudyPages) -> Blueprint:
    blueprint, served, database = Blueprint("withdrawal", __name__), pages.served, pages.database

    @blueprint.get("/consent-copy")
    def consent_copy() -> Response:
        if (participant := pages.visitor()) is None:
            return redirect_to(query=page_owner())
        code = pages.withdrawal_code(participant.pseudonym)
        participants.record_withdrawal_code(database, participant, code)
        response = pages.render(
            "consent-copy.html",
            form=told.consent_form(database, participant.agreement.version),
            agreement=participant.agreement,
            address=f"{pages.address()}withdraw",
            code=code,
        )
        response.headers["Content-Disposition"] = "attachment; filename=consent-form.html"
        return response

    @blueprint.get("/withdraw")
    def ask() -> Response:
        """The address in the consent copy names nobody, and so asks for the code."""
        visitor = pages.visitor()
        if "participant" in request.args and not visitor:
            return redirect_to(query=page_owner())
        return pages.render("withdraw.html", visitor=visitor, wrong=False)

    def erase(pseudonym: str) -> None:
        pages.limits.withdrawals.spend(request.remote_addr)
        try:
            erasing.erase(served.study, database, pseudonym, withdrew=True)
        except LostKey as error:
            message = "%s withdrew, and is erased but for anything that was imported. %s"
            logging.getLogger("cotrial").error(message, pseudonym, error)

    def by_code() -> Response:
        code = "".join(request.form["code"].lower().split())
        pseudonym = code.partition("-")[0]
        if same(code, pages.withdrawal_code(pseudonym)) or participants.gave_out_withdrawal_code(
            database, code
        ):
            erase(pseudonym)
        if pseudonym.isalnum() and erasure.erasure_of(database, pseudonym):
            return redirect_to(query={"participant": pseudonym})
        pages.limits.wrong_secrets.spend(request.remote_addr)
        return pages.render("withdraw.html", visitor=None, wrong=True)

    @blueprint.post("/withdraw")
    def withdraw() -> Response:
        """A second click finds the participant gone, and their page says so."""
        if "code" in request.form:
            return by_code()
        if participant := pages.sender_of_form():
            erase(participant.pseudonym)
        return redirect_to(query=page_owner())

    return blueprint
