"""The commands about participants, real and simulated."""

from typing import Annotated

import typer

from cotrial import workflows
from cotrial.cli.console import out
from cotrial.cli.options import Folder


def serve(
    folder: Folder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve the experiment to participants."""
    workflows.serve(
        folder, port, host, lambda url: out.print(f"The experiment is at {url} (Ctrl-C stops it).")
    )


def simulate(
    folder: Folder,
    participants: Annotated[int, typer.Option(help="How many. 0 removes them.")] = 48,
    seed: Annotated[int | None, typer.Option(help="Default: the study's seed.")] = None,
) -> None:
    """Make simulated participants with known effects, in the place of any earlier ones."""
    trials = workflows.simulate(folder, participants, seed)
    out.print(f"The study now has {participants} simulated participants ({trials:,} trials).")
