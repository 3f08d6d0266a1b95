"""What the routes share: whom a request is for, form tokens, and the frame of a page.

The cookie says only which browser this is, and people can share one. So every page, link and form
names its participant in its address, and acts for them if the browser is one of theirs.
"""

import re
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode, urlsplit

from flask import Response, abort, make_response, render_template, request

from cotrial.experiment_server.limits import Limits
from cotrial.experiment_server.secret import Secret, same
from cotrial.experiment_server.served import ServedStudy
from cotrial.experiment_server.store import participants
from cotrial.experiment_server.store.erasure import Erasure
from cotrial.experiment_server.store.participants import Participant, hashed

COOKIE_SECONDS = 30 * 24 * 3600
# In an address, so that even a page that the database fails can lead back to Prolific.
VIA_PROLIFIC = {"via": "prolific"}
_MIN_TOKEN_LENGTH = 32
_PHONE = re.compile(r"Mobi|Android|iPhone|iPad|iPod")


class StudyPages:
    def __init__(self, served: ServedStudy) -> None:
        self.served, self.database, self.settings = served, served.database, served.settings
        self.secret = Secret(served.study.data)
        self.limits = Limits(max(map(served.trial_count, range(len(served.experiment.conditions)))))
        # Browsers share cookies between the ports of a host, so each design has a name of its own.
        self.cookie = f"cotrial-{served.experiment.design}"

    @property
    def token(self) -> str:
        """The browser's."""
        token = request.cookies.get(self.cookie, "")
        return token if len(token) >= _MIN_TOKEN_LENGTH else ""

    def visitor(self) -> Participant | None:
        """The participant whom the address names, if this browser may act for them."""
        if participant := participants.in_browser(self.database, self.token, named_pseudonym()):
            self.limits.requests.spend(participant.pseudonym)
        return participant

    def sender_of_form(self) -> Participant | None:
        if participant := self.visitor():
            require_form_token(self.token)
        return participant

    def withdrawal_code(self, pseudonym: str) -> str:
        """The pseudonym is published with the data, so it is not enough."""
        return f"{pseudonym}-{self.secret.key('withdrawal', pseudonym)[:20]}"

    def address(self) -> str:
        return self.settings.url or request.url_root

    def set_cookie(
        self, response: Response, name: str, value: str, seconds: int = COOKIE_SECONDS
    ) -> Response:
        """Without a path, it belongs to the folder that the browser sees the study under."""
        public = urlsplit(self.settings.url)
        secure = request.is_secure or (public.scheme, public.netloc) == ("https", request.host)
        response.set_cookie(
            name, value, seconds, path=None, secure=secure, httponly=True, samesite="Lax"
        )
        return response

    def render(self, template: str, **context: Any) -> Response:
        experiment, participant = self.served.experiment, context.get("participant")
        owner = address_of(participant) if participant else page_owner()
        shared = {
            "settings": self.settings,
            "texts": experiment.texts,
            "t": experiment.texts.line,
            "design": experiment.design,
            "wording_version": experiment.wording_version,
            "root": root(),
            "link": lambda path="": link(path, owner),
            "from_prolific": "via" in owner,
            "form_token": form_token(self.token),
            "participant": None,
        }
        return make_response(render_template(template, **shared | context))

    def message(
        self, section: str, code: str | None = None, status: int = 200, **context: Any
    ) -> Response:
        """A page of the texts. `code` names the completion code that leads back to Prolific."""
        shown = self.served.codes[code] if code else None
        response = self.render("message.html", section=section, code=shown, **context)
        response.status_code = status
        return response

    def erased(self, erasure: Erasure) -> Response:
        section = "withdrawn" if erasure.withdrew else "erased"
        return self.message(section, erasure.code_name, erased=erasure.pseudonym)


def new_token() -> str:
    return secrets.token_urlsafe(32)


def form_token(cookie: str) -> str:
    """Another site cannot read the cookie. A change of the secret leaves open forms good."""
    return hashed(f"form {cookie}")


def require_form_token(cookie: str) -> None:
    if not same(request.form.get("form_token"), form_token(cookie)):
        abort(403, "This form is out of date. Load its page again.")


def is_phone() -> bool:
    return _PHONE.search(request.user_agent.string) is not None


def named_pseudonym() -> str:
    name = request.args.get("participant", "")
    return name if name.isalnum() else ""


def address_of(participant: Participant) -> dict[str, str]:
    return {"participant": participant.pseudonym} | (
        VIA_PROLIFIC if participant.prolific_id else {}
    )


def page_owner() -> dict[str, str]:
    """The part of the request's address that says whose page it is."""
    owner = {name: request.args[name] for name in ("participant", "entry") if name in request.args}
    from_prolific = any(name.lower() in ("via", "prolific_pid") for name in request.args)
    return owner | (VIA_PROLIFIC if from_prolific else {})


def root() -> str:
    return "../" * (request.path.count("/") - 1) or "./"


def link(path: str, query: Mapping[str, str] | None) -> str:
    return root() + path + (f"?{urlencode(query)}" if query else "")


def redirect_to(path: str = "", query: Mapping[str, str] | None = None) -> Response:
    return Response(status=303, headers={"Location": link(path, query)})
