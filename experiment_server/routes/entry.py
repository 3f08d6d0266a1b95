"""From the link to the agreement, and back to one's own page. Until they agree, nothing is stored
of a visitor."""

import secrets
from datetime import UTC, datetime

from babel.dates import format_timedelta
from flask import Blueprint, Response, request

from cotrial.experiment_server.prolific.links import LinkError, LinkReader
from cotrial.experiment_server.routes import session
from cotrial.experiment_server.routes.pages import (
    VIA_PROLIFIC,
    StudyPages,
    address_of,
    form_token,
    is_phone,
    link,
    named_pseudonym,
    new_token,
    redirect_to,
    require_form_token,
)
from cotrial.experiment_server.routes.tickets import Tickets
from cotrial.experiment_server.secret import same
from cotrial.experiment_server.store import erasure, participants
from cotrial.experiment_server.store.participants import Arrival, Participant, ProlificIds, Refusal
from cotrial.experiment_server.texts import locale_of

_SESSIONS_OFFERED = 5
# The texts, and the completion code that leads back to Prolific.
_REFUSALS = {
    Refusal.FULL: ("closed", None),
    Refusal.OTHER_SUBMISSION: ("taken_part", "no_consent"),
    Refusal.ERASED_FINISHED: ("erased", "completed"),
    Refusal.ERASED_UNFINISHED: ("erased", "no_consent"),
}


def routes(pages: StudyPages) -> Blueprint:
    blueprint, served, database = Blueprint("entry", __name__), pages.served, pages.database
    links, tickets, form = LinkReader(pages.settings), Tickets(pages.secret), served.experiment.form
    locale = locale_of(pages.settings.language)

    def ticket_for(arrival: Arrival, token: str) -> dict[str, str]:
        return {"entry": tickets.sealed(arrival, token)} | (VIA_PROLIFIC if arrival.ids else {})

    def to_consent(arrival: Arrival, token: str) -> Response:
        """The redirect takes the ids out of the address bar."""
        return pages.set_cookie(redirect_to(query=ticket_for(arrival, token)), pages.cookie, token)

    def to_session(admitted: str | Refusal, ids: ProlificIds | None, token: str) -> Response:
        if isinstance(admitted, Refusal):
            return pages.message(*_REFUSALS[admitted], status=409)
        own = {"participant": admitted} | (VIA_PROLIFIC if ids else {})
        return pages.set_cookie(redirect_to(query=own), pages.cookie, token)

    def turned_away(arrival: Arrival) -> Response | None:
        if arrival.preview:
            return None
        if not served.is_open:
            return pages.message("closed", status=503) if arrival.ids else None
        prolific = pages.settings.prolific
        if not arrival.ids and (prolific.required or prolific.signed_links):
            return pages.message("bad_link", status=400, from_prolific=True)
        return None

    def arrive_from_prolific(token: str) -> Response:
        try:
            ids = links.ids(request.args)
            if known := participants.submission_in_browser(database, token, ids):
                return to_session(known.pseudonym, ids, token)
            pages.limits.arrivals.spend(request.remote_addr)
            links.verify(request.args, ids)
        except LinkError as error:
            return pages.message(error.section, status=error.status, from_prolific=True)
        if (admitted := participants.rejoin(database, token, ids)) is None:
            return to_consent(_arrival(ids=ids), token)
        if isinstance(admitted, Refusal):
            pages.limits.wrong_secrets.spend(request.remote_addr)
        return to_session(admitted, ids, token)

    def consent_page(arrival: Arrival, token: str) -> Response:
        if refused := turned_away(arrival):
            return refused
        code = "incompatible_device" if arrival.ids else None
        if is_phone():
            return pages.message("device", code)
        response = pages.render(
            "consent.html",
            form=form,
            form_token=form_token(token),
            link=lambda path: link(path, ticket_for(arrival, token)),
            preview=arrival.preview or not served.is_open,
            code=code and served.codes[code],
        )
        return pages.set_cookie(response, pages.cookie, token)

    def ticket_page() -> Response:
        """Going back to it after the agreement leads on to the session."""
        if (arrival := tickets.opened(request.args["entry"], pages.token)) is None:
            return unknown_ticket()
        name = arrival.pseudonym
        if participants.by_pseudonym(database, name) or erasure.erasure_of(database, name):
            return to_session(name, arrival.ids, pages.token)
        return consent_page(arrival, pages.token)

    def unknown_ticket() -> Response:
        return pages.message("reopen" if pages.token else "cookies", status=400)

    def own_page() -> Response:
        if visitor := pages.visitor():
            return session.current_page(pages, visitor)
        if erased := erasure.erasure_of(database, named_pseudonym()):
            return pages.erased(erased)
        pages.limits.wrong_secrets.spend(request.remote_addr)
        return pages.message("unknown", status=403, stranded=named_pseudonym())

    def returning_page(earlier: list[Participant]) -> Response:
        """The plain link does not say who opened it, so they are asked."""
        now = datetime.now(UTC)
        offered = [
            {
                "finished": each.completed or each.failed_check,
                "address": link("", address_of(each)),
                "age": format_timedelta(now - each.agreement.agreed_at, locale=locale),
            }
            for each in earlier[:_SESSIONS_OFFERED]
        ]
        return pages.render("returning.html", sessions=offered)

    @blueprint.get("/")
    def page() -> Response:
        token = pages.token or new_token()
        if "preview" in request.args:
            if not same(request.args["preview"], pages.secret.key("preview")):
                pages.limits.wrong_secrets.spend(request.remote_addr)
                return pages.message("old_preview", status=403)
            return to_consent(_arrival(preview=True), token)
        if links.is_from_prolific(request.args):
            return arrive_from_prolific(token)
        if "participant" in request.args:
            return own_page()
        if "entry" in request.args:
            return ticket_page()
        if "new" in request.args:
            return to_consent(_arrival(), token)
        # Someone who got a preview only because the study was not open yet starts afresh.
        known = participants.all_in_browser(database, token)
        if earlier := [each for each in known if not (each.preview and served.is_open)]:
            return returning_page(earlier)
        return consent_page(_arrival(), token)

    @blueprint.post("/consent")
    def consent() -> Response:
        if (arrival := tickets.opened(request.args.get("entry", ""), pages.token)) is None:
            return unknown_ticket()
        require_form_token(pages.token)
        name = arrival.pseudonym
        # An old copy of the form. Whoever has agreed leaves by withdrawing.
        if participants.by_pseudonym(database, name) or erasure.erasure_of(database, name):
            return to_session(name, arrival.ids, pages.token)
        if arrival.ids and (known := participants.rejoin(database, pages.token, arrival.ids)):
            return to_session(known, arrival.ids, pages.token)
        if request.form.get("choice") != "agree":
            return pages.message("declined", "no_consent" if arrival.ids else None)
        if refused := turned_away(arrival):
            return refused
        # If the form changed after it was loaded, the participant is shown the new one instead.
        if request.form.get("version") != form.version:
            return to_consent(arrival, pages.token)
        pages.limits.arrivals.spend(request.remote_addr)
        arrival = arrival._replace(preview=arrival.preview or not served.is_open)
        admitted = participants.enrol(database, pages.token, served.terms, arrival)
        return to_session(admitted, arrival.ids, pages.token)

    return blueprint


def _arrival(preview: bool = False, ids: ProlificIds | None = None) -> Arrival:
    """The pseudonym is drawn now, so that a double click on "agree" counts once."""
    return Arrival(secrets.token_hex(6), preview, ids)
