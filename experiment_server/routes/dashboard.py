"""The experimenter's pages, and the calls that `cotrial prolific --remote` makes."""

import io
from datetime import UTC, datetime
from typing import Any

from flask import Blueprint, Response, abort, request, send_file
from itsdangerous import BadData, URLSafeTimedSerializer
from pydantic import TypeAdapter, ValidationError

from cotrial.experiment_server import erasing, monitoring
from cotrial.experiment_server.answers import storable
from cotrial.experiment_server.import_key import LostKey
from cotrial.experiment_server.prolific.links import study_link
from cotrial.experiment_server.prolific.roster import LocalRoster, Submission
from cotrial.experiment_server.routes.pages import (
    StudyPages,
    form_token,
    new_token,
    redirect_to,
    require_form_token,
)
from cotrial.experiment_server.secret import same
from cotrial.experiment_server.store import copies, erasure, sign_outs, trials
from cotrial.responses import COLUMNS, further_columns, with_further
from cotrial.stimuli.drafts import drafting
from cotrial.tables import write_spreadsheet

_SESSION_SECONDS = 12 * 3600
_SUBMISSIONS = TypeAdapter(list[Submission])
_PSEUDONYMS = TypeAdapter(list[str])
_DEMOGRAPHICS = TypeAdapter(dict[str, dict[str, str]])


def routes(pages: StudyPages) -> Blueprint:
    blueprint, served = Blueprint("dashboard", __name__, url_prefix="/dashboard"), pages.served
    signer, roster = URLSafeTimedSerializer(pages.secret.key("dashboard")), LocalRoster(served)
    cookie = f"cotrial-dashboard-{served.identity}"

    def signed_in() -> bool:
        try:
            token = signer.loads(request.cookies.get(cookie, ""), _SESSION_SECONDS)
        except BadData:
            return False
        return not sign_outs.is_signed_out(pages.database, token)

    @blueprint.before_request
    def guard() -> Response | None:
        """Every route here passes through it."""
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if same(bearer, pages.secret.value):
            return None
        if signed_in() and "secret" not in request.form:
            if request.method == "POST":
                require_form_token(request.cookies[cookie])
            return None
        if request.endpoint == "dashboard.page" and same(
            request.form.get("secret", "").strip(), pages.secret.value
        ):
            value = signer.dumps(new_token())
            return pages.set_cookie(redirect_to("dashboard"), cookie, value, _SESSION_SECONDS)
        if wrong := "secret" in request.form or bool(bearer):
            pages.limits.wrong_secrets.spend(request.remote_addr)
        response = pages.render("dashboard/sign-in.html", wrong=wrong)
        response.status_code = 403 if wrong else 401
        return response

    def show(template: str, **context: Any) -> Response:
        token = form_token(request.cookies.get(cookie, ""))
        return pages.render(f"dashboard/{template}", form_token=token, **context)

    @blueprint.route("", methods=["GET", "POST"])
    def page() -> Response:
        if "sign_out" in request.form and signed_in():
            sign_outs.sign_out(pages.database, signer.loads(request.cookies[cookie]))
            return pages.set_cookie(redirect_to("dashboard"), cookie, "", 0)
        return show(
            "page.html",
            served=served,
            summary=monitoring.summarize(served),
            address=pages.address(),
            prolific_link=study_link(pages.address()),
            preview_key=pages.secret.key("preview"),
        )

    @blueprint.get("/data")
    def data() -> Response:
        name = f"cotrial-download-{datetime.now(UTC):%Y-%m-%d-%H%M%S}.sqlite"
        with drafting(served.study) as drafts:
            copies.write_copy(pages.database, path := drafts.folder / name, anonymous=True)
            content = io.BytesIO(path.read_bytes())
        return send_file(content, "application/vnd.sqlite3", True, name)

    @blueprint.get("/<any(trials, previews):which>.csv")
    def table(which: str) -> Response:
        rows = trials.responses(pages.database, which == "previews")
        for name, task in served.study.tasks.items():
            task.design.refresh([row for row in rows if row["task"] == name])
        columns = with_further(COLUMNS, further_columns(rows, served.study.meanings))
        write_spreadsheet(text := io.StringIO(), columns, rows)
        # With a byte-order mark, which Excel needs in order to read UTF-8.
        content = io.BytesIO(text.getvalue().encode("utf-8-sig"))
        return send_file(content, "text/csv", True, f"{which}.csv")

    @blueprint.post("/erase")
    def erase() -> Response:
        name = erasing.without_code(storable(request.form.get("participant", ""))).lower()
        pseudonym, problem = erasure.find(pages.database, name), None
        if pseudonym and request.form.get("confirmed"):
            try:
                erasing.erase(served.study, pages.database, name := pseudonym)
            except LostKey as error:
                problem = error
        erased = erasure.erasure_of(pages.database, name)
        return show("erase.html", found=pseudonym, erased=erased, problem=problem)

    @blueprint.get("/offer")
    def offer() -> Response:
        return Response(roster.offer().model_dump_json(), mimetype="application/json")

    @blueprint.get("/visits")
    def visits() -> list[dict[str, Any]]:
        return [each.model_dump() for each in roster.visits()]

    @blueprint.post("/unlisted")
    def unlisted() -> dict[str, Any]:
        roster.set_aside(_body(_PSEUDONYMS))
        return {}

    @blueprint.post("/submissions")
    def submissions() -> list[dict[str, Any]]:
        return [each.model_dump() for each in roster.match(_body(_SUBMISSIONS))]

    @blueprint.post("/demographics")
    def demographics() -> dict[str, int]:
        return {"joined": roster.join_demographics(_body(_DEMOGRAPHICS))}

    return blueprint


def _body(adapter: TypeAdapter[Any]) -> Any:
    try:
        return adapter.validate_json(request.get_data())
    except ValidationError:
        abort(
            400, "This is not what this release of cotrial sends. Use the same one on both sides."
        )
