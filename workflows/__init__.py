"""The public Python API: one function for each command.

Heavy libraries are imported inside the functions that need them, so that a web host needs neither
torch nor pandas, and quick commands stay quick.
"""

from cotrial.workflows.demonstration import demo
from cotrial.workflows.design import check, init, schedule
from cotrial.workflows.fitting import fit
from cotrial.workflows.models import run
from cotrial.workflows.people import serve, simulate
from cotrial.workflows.results import export, report, responses

__all__ = [
    "check",
    "demo",
    "export",
    "fit",
    "init",
    "report",
    "responses",
    "run",
    "schedule",
    "serve",
    "simulate",
]
