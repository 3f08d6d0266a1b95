"""The commands that run and probe models."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from cotrial import workflows
from cotrial.cli.console import out, print_work, progress
from cotrial.cli.options import (
    Device,
    DryRun,
    Dtype,
    Folder,
    LayoutOption,
    Scheduler,
    TaskOption,
    TrustRemoteCode,
    TuningOption,
)
from cotrial.responses import History
from cotrial.stimuli.model_settings import Format
from cotrial.workflows.models import RunSummary
from cotrial.workflows.selection import Probe

_Models = Annotated[
    list[str] | None,
    typer.Option(help="A Hugging Face id, a folder or a family; repeatable. Default: the study's."),
]
_List = Annotated[int | None, typer.Option("--list", help="Only this list.")]
_Lags = Annotated[
    list[int] | None, typer.Option("--lag", help="Only this lag's blocked episodes; repeatable.")
]
_Limit = Annotated[
    int | None, typer.Option(help="Only the first N episodes of each task and layout.")
]
_Format = Annotated[
    Format | None, typer.Option(help="Default: plain for base models, chat for instruct.")
]
_Trace = Annotated[
    Path | None, typer.Option(help="Write each trial's text, ids and scores as a JSON line.")
]


def run(
    folder: Folder,
    model: _Models = None,
    task: TaskOption = None,
    layout: LayoutOption = None,
    history: Annotated[
        list[str] | None,
        typer.Option(
            help=f"What a model sees as its earlier answers: {', '.join(get_args(History))}. "
            "Repeatable. Default: correct."
        ),
    ] = None,
    wording: Annotated[
        list[str] | None, typer.Option(help="A wording's name, or 'all'. Repeatable.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Add the paper's controls and probes.")
    ] = False,
    list_number: _List = None,
    lags: _Lags = None,
    limit: _Limit = None,
    tuning: TuningOption = None,
    format: _Format = None,
    device: Device = None,
    dtype: Dtype = "float32",
    trust_remote_code: TrustRemoteCode = False,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
    trace: _Trace = None,
) -> None:
    """Take models through the trials. Run it again to resume."""
    histories: Any = history or "correct"
    with progress() as show:
        summaries = workflows.run(
            folder,
            model or (),
            task=task,
            layout=layout,
            history=histories,
            wording=wording or "default",
            everything=everything,
            list_number=list_number,
            lags=lags or (),
            limit=limit,
            tuning=tuning,
            format=format,
            device=device,
            dtype=dtype,
            trust_remote_code=trust_remote_code,
            scheduler=scheduler,
            dry_run=dry_run,
            trace=trace,
            progress=show,
        )
    _tell(summaries, folder, dry_run)


def probe(
    kind: Annotated[Probe, typer.Argument(metavar="remap|attention|ablate")],
    folder: Folder,
    model: _Models = None,
    task: TaskOption = None,
    list_number: _List = None,
    lags: _Lags = None,
    limit: _Limit = None,
    tuning: TuningOption = None,
    format: _Format = None,
    device: Device = None,
    dtype: Dtype = "float32",
    trust_remote_code: TrustRemoteCode = False,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
    trace: _Trace = None,
) -> None:
    """Look for the mechanism: remap the labels, read attention, or ablate heads."""
    with progress() as show:
        summaries = workflows.probe(
            kind,
            folder,
            model or (),
            task=task,
            list_number=list_number,
            lags=lags or (),
            limit=limit,
            tuning=tuning,
            format=format,
            device=device,
            dtype=dtype,
            trust_remote_code=trust_remote_code,
            scheduler=scheduler,
            dry_run=dry_run,
            trace=trace,
            progress=show,
        )
    _tell(summaries, folder, dry_run)


def _tell(summaries: Sequence[RunSummary], folder: Path, dry_run: bool) -> None:
    for model, group in groupby(summaries, lambda summary: summary.provenance.model):
        own = list(group)
        kinds: dict[str, list[RunSummary]] = {}
        for each in own:
            kind = each.provenance.kind.removesuffix("-correct").replace("-", ", ")
            kinds.setdefault(f"{each.provenance.task}, {kind}", []).append(each)
        if dry_run:
            left, tokens = sum(each.left for each in own), sum(each.tokens for each in own)
            print_work(model, f"{left:,} episodes", tokens, max(each.memory_gb for each in own))
        for kind, runs in kinds.items():
            asked, scored = sum(each.episodes for each in runs), sum(each.scored for each in runs)
            if not dry_run:
                counts = f"{scored} episodes scored, {asked - scored} already stored"
                out.print(f"{model}, {kind}: {counts}.")
            elif left := sum(each.left for each in runs):
                out.print(f"  {kind}: {left:,} of {asked:,} episodes")
    if not dry_run:
        out.print(f"Next: cotrial report {folder}")
