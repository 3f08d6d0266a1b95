"""The app factory."""

from flask import Flask, Response, render_template
from werkzeug.exceptions import HTTPException

from cotrial.errors import CotrialError
from cotrial.experiment_server.experiment import Experiment, contact
from cotrial.experiment_server.routes import participant_routes
from cotrial.experiment_server.store import Store
from cotrial.stimuli.study import Study

MAX_REQUEST_BYTES = 256 * 1024

_HEADERS = {
    "Cache-Control": "no-store",  # A cached page would show a step that the participant has left.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(study: Study, store: Store) -> Flask:
    experiment = Experiment(study)
    if store.designs() - {experiment.design}:
        raise CotrialError(
            f"The trials, keys or timing of {study.folder} have changed since people took part. "
            "Undo the edit, or copy the study without its data folder and serve the copy."
        )
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.jinja_env.globals.update(title=study.settings.title, contact=contact(study.settings))
    app.register_blueprint(participant_routes(experiment, store))

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[str, int]:
        return render_template("error.html", error=error), error.code or 500

    return app
