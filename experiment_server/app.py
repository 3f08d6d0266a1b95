"""The app factory."""

import logging
import time
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response, abort, request
from flask.typing import ResponseReturnValue
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.exceptions import HTTPException, ServiceUnavailable
from werkzeug.middleware.proxy_fix import ProxyFix

from cotrial.experiment_server.routes import dashboard, entry, session, withdrawal
from cotrial.experiment_server.routes.pages import StudyPages
from cotrial.experiment_server.served import ServedStudy
from cotrial.experiment_server.store import generated, participants
from cotrial.experiment_server.store.database import UnusableDatabase

MAX_REQUEST_BYTES = 256 * 1024
_PROBE_SECONDS = 1

_HEADERS = {
    "Cache-Control": "no-store",  # A cached page would show a step that the participant has left.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_LOG = logging.getLogger("cotrial")


def create_app(served: ServedStudy, proxy: str = "127.0.0.1") -> Flask:
    """`proxy` is the address whose X-Forwarded headers are believed, or * for any."""
    pages, app = StudyPages(served), Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.jinja_env.trim_blocks = True
    for module in (entry, session, withdrawal, dashboard):
        app.register_blueprint(module.routes(pages))
    direct, forwarded = app.wsgi_app, ProxyFix(app.wsgi_app, x_host=1, x_prefix=1)

    def by_origin(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        return (forwarded if proxy in ("*", environ.get("REMOTE_ADDR")) else direct)(environ, start)

    app.wsgi_app = by_origin  # type: ignore[assignment,method-assign]

    written_at = float("-inf")

    @app.get("/health")
    def health() -> dict[str, object]:
        """Anyone can ask, so a write is tried only so often."""
        nonlocal written_at
        participants.by_pseudonym(served.database, "")
        served.database.require_space()
        if time.monotonic() - written_at > _PROBE_SECONDS:
            generated.probe(served.database)
            written_at = time.monotonic()
        own = {"identity": served.identity, "fingerprint": served.fingerprint}
        return {"status": "ok", "open": served.is_open, **own}

    @app.before_request
    def refuse_other_sites() -> None:
        """Browsers say where a request comes from. Forms carry a token as well."""
        environ = request.environ
        if environ["REQUEST_METHOD"] != "POST":
            return
        if source := environ.get("HTTP_SEC_FETCH_SITE"):
            foreign = source not in ("same-origin", "none")
        else:
            origin = environ.get("HTTP_ORIGIN")
            foreign = origin is not None and origin.partition("://")[2] != request.host
        if foreign:
            abort(403, "This request came from another site.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> ResponseReturnValue:
        retry = {name: value for name, value in error.get_headers() if name == "Retry-After"}
        for_researchers = request.path.startswith(("/dashboard", "/api", "/health"))
        page = pages.render("error.html", error=error, detailed=for_researchers)
        return page, error.code or 500, retry

    @app.errorhandler(SQLAlchemyError)
    @app.errorhandler(UnusableDatabase)
    def unavailable(error: Exception) -> ResponseReturnValue:
        # The driver's first line only: its details can quote a row.
        _LOG.error("The database failed: %s", str(getattr(error, "orig", error)).partition("\n")[0])
        return explain(ServiceUnavailable(retry_after=2))

    return app
