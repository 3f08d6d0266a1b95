"""The commands that serve a study and look after its database."""

from pathlib import Path
from typing import Annotated

import typer

from cotrial import workflows
from cotrial.cli.console import confirmed, err, out
from cotrial.cli.options import Folder, Yes
from cotrial.workflows.hosting import Access


def serve(
    folder: Folder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    workers: Annotated[int, typer.Option(help="Server processes.")] = 1,
    proxy: Annotated[
        str, typer.Option(help="The reverse proxy's address, or * to believe any.")
    ] = "127.0.0.1",
) -> None:
    """Serve the experiment to participants, and the dashboard to you."""

    def ready(url: str) -> None:
        out.print(f"The experiment is at {url} (Ctrl-C stops it).")

    workflows.serve(folder, port, host, ready, workers=workers, proxy=proxy, on_access=_access)


def _access(access: Access) -> None:
    if out.is_terminal:  # A log must not hold the secret.
        out.print(f"The dashboard is at {access.dashboard}#{access.secret}")
    else:
        out.print(
            f"The dashboard is at {access.dashboard}, with the secret in {access.secret_source}"
        )
    if access.placeholders:
        err.print(
            "Previews only: nothing counts as data until the consent form has no placeholders. "
            f"Fill in: {', '.join(access.placeholders)}."
        )


def backup(
    folder: Folder, destination: Annotated[Path, typer.Option("--out", help="The file to write.")]
) -> None:
    """Copy the participants' database, while the server runs or not."""
    count = workflows.backup(folder, destination)
    out.print(
        f"{destination} has {count:,} participants. Keep it private: it holds Prolific's ids."
    )


def restore(folder: Folder, file: Annotated[Path, typer.Argument(help="A backup.")]) -> None:
    """Copy a backup into an empty database, SQLite or PostgreSQL."""
    out.print(f"Restored {workflows.restore(folder, file):,} participants.")


def attach(
    folder: Folder,
    new: Annotated[
        bool, typer.Option("--new", help="Give up a lost database, and start an empty one.")
    ] = False,
) -> None:
    """Tell a study that the database which it now reaches is its own."""
    count = workflows.attach(folder, new)
    out.print(f"{folder} now uses a database with {count:,} participants.")


def erase(
    folder: Folder,
    participant: Annotated[str, typer.Argument(help="A pseudonym or a Prolific id.")],
    task: Annotated[
        list[str] | None,
        typer.Option(help="For an imported id that several tasks have: one, or all. Repeatable."),
    ] = None,
    yes: Yes = False,
) -> None:
    """Erase one person's data for good."""
    where = f" in {' and '.join(task)}" if task and "all" not in task else ""
    if confirmed(yes)(f"Erase all the data of '{participant}'{where}? That cannot be undone."):
        workflows.erase(folder, participant, task or ())
        out.print("Erased. Export and report again, and replace any backups and downloads.")
