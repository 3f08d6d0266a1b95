"""The commands that make and inspect a study."""

import sys
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer
from rich.table import Table

from cotrial import workflows
from cotrial.cli.console import err, out
from cotrial.cli.options import Folder, LayoutOption, TaskOption
from cotrial.stimuli.schedule import COLUMNS
from cotrial.tables import write_spreadsheet
from cotrial.workflows.design import TaskTexts, left_to_write

_MOST_PROBLEMS = 20


def init(
    folder: Folder,
    words: Annotated[
        Path | None,
        typer.Option(help="A table with word and category columns, or the McRae feature file."),
    ] = None,
    frames: Annotated[
        Path | None,
        typer.Option(
            help="A table with frame and target columns, the Peelle norms, "
            "or 'peelle2020' to download them."
        ),
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="Of the items, such as de. Only English ones get fillers.")
    ] = None,
    question: Annotated[
        str | None,
        typer.Option(help="For your own categories: 'Is it bigger or smaller than a shoebox?'"),
    ] = None,
) -> None:
    """Make a new study, from the starter items, your own tables or published norms."""
    source = workflows.init(folder, words, frames, language=language, question=question)
    out.print(f"Made {folder}. {source}")
    for note in left_to_write(folder):
        out.print(f"Note: {note}")
    out.print(f"Read its words.csv, frames.csv and study.toml, then run: cotrial check {folder}")


def check(folder: Folder) -> None:
    """Audit the design, and print its trials, minutes, cost, tokens and instructions."""
    result = workflows.check(folder)
    table = Table("", box=None, pad_edge=False)
    for each in result.schedules:
        table.add_column(f"{each.task}\n{each.layout}", justify="right")
    for count in ("targets", "lists", "episodes", "trials", "controls"):
        table.add_row(count, *(f"{getattr(each, count):,}" for each in result.schedules))
    table.add_row("tokens, about", *(f"{round(each.tokens, -2):,}" for each in result.schedules))
    for findings in zip(*(each.findings for each in result.schedules), strict=True):
        table.add_row(findings[0].topic, *("FAILED" if f.problems else "ok" for f in findings))
    table.add_row("hash", *(each.hash[:8] for each in result.schedules))
    out.print(table, soft_wrap=False)
    out.print(
        f"\nA participant does up to {result.session_trials:,} trials in about {result.minutes} "
        f"minutes, for {result.pay:.2f} {result.currency}.\n{result.participants} participants "
        f"cost {result.pay * result.participants:,.2f} {result.currency} before platform fees. "
        f"Every {result.conditions} are fully counterbalanced.\n"
        "Tokens are for one model on plain text. A chat template adds more."
    )
    for texts in result.texts:
        _print_texts(texts)
    if result.notes:
        out.print()
    for note in result.notes:
        out.print(f"Note: {note}")
    for problem in result.problems[:_MOST_PROBLEMS]:
        err.print(f"Problem: {problem}")
    if len(result.problems) > _MOST_PROBLEMS:
        err.print(f"... and {len(result.problems) - _MOST_PROBLEMS} more.")
    if result.problems:
        raise typer.Exit(1)


def _print_texts(texts: TaskTexts) -> None:
    trial = [f"As plain text: {texts.plain}", f"In a chat: {texts.chat}"]
    readers = {"people": texts.instructions, "models": [texts.model_instruction, *trial]}
    for who, paragraphs in readers.items():
        out.print(f"\nIn {texts.task}, {who} read:")
        out.print(indent("\n".join(filter(None, paragraphs)), "  "))


def schedule(folder: Folder, task: TaskOption = None, layout: LayoutOption = None) -> None:
    """Print the trials as CSV."""
    write_spreadsheet(sys.stdout, COLUMNS, workflows.schedule(folder, task, layout))
