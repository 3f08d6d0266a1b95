"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from cotrial.responses import Layout

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
TaskOption = Annotated[str | None, typer.Option(help="categorization or cloze. Default: all.")]
LayoutOption = Annotated[Layout | None, typer.Option(help="Default: both.")]
