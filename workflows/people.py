"""Participants, real and simulated. The two are never stored together."""

import logging
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from cotrial.errors import CotrialError
from cotrial.provenance import read_record, write_record
from cotrial.responses import FORMAT_VERSION, Row
from cotrial.stimuli import simulation
from cotrial.stimuli.study import Study

MAX_SIMULATED = 2000
DATABASE = "participants.sqlite"
_SIMULATED = "simulated.json"
_MAX_CONNECTIONS = 500


def serve(
    folder: Path | str,
    port: int = 8000,
    host: str = "127.0.0.1",
    on_ready: Callable[[str], None] = print,
) -> None:
    """Serve the experiment until interrupted. `on_ready` is given its address."""
    from waitress.server import create_server

    from cotrial.experiment_server.app import MAX_REQUEST_BYTES, create_app
    from cotrial.experiment_server.store import Store

    study = Study(folder)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short queue is normal.
    with closing(Store(study.data / DATABASE)) as store:
        app = create_app(study, store)
        try:
            server = create_server(
                app,
                host=host,
                port=port,
                connection_limit=_MAX_CONNECTIONS,
                channel_timeout=30,
                max_request_body_size=MAX_REQUEST_BYTES,
            )
        except (OSError, ValueError) as error:
            raise CotrialError(
                f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host."
            ) from None
        bound = getattr(server, "effective_port", port)
        on_ready(f"http://[{host}]:{bound}/" if ":" in host else f"http://{host}:{bound}/")
        server.run()


def simulate(folder: Path | str, participants: int = 48, seed: int | None = None) -> int:
    """Replace the study's simulated participants, and give the number of their trials.

    Their true effects are those of `[simulation]` in the study file.
    """
    if not 0 <= participants <= MAX_SIMULATED:
        raise CotrialError(f"Simulate between 0 and {MAX_SIMULATED:,} participants.")
    study = Study(folder)
    seed = study.settings.seed if seed is None else seed
    effects = study.settings.simulation
    tasks = study.freeze_for_people()
    items = {name: task.items for name, task in study.tasks.items()}
    rows = list(simulation.simulate(tasks, items, effects, participants, seed))
    record = {"seed": seed, "effects": effects.model_dump(), "rows": rows}
    write_record(study.data / _SIMULATED, FORMAT_VERSION, record)
    return len(rows)


def human_responses(study: Study) -> list[Row]:
    if not (path := study.data / DATABASE).exists():
        return []
    from cotrial.experiment_server.store import Store

    with closing(Store(path)) as store:
        return store.responses()


def simulated_responses(study: Study) -> list[Row]:
    path = study.data / _SIMULATED
    rows: list[Row] = read_record(path, FORMAT_VERSION)["rows"] if path.exists() else []
    return rows
