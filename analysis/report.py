"""The priming report."""

from functools import partial
from pathlib import Path

from cotrial.analysis import profiles
from cotrial.analysis.drawing import Files, drawn
from cotrial.analysis.figures import main_figures
from cotrial.analysis.findings import Findings
from cotrial.analysis.models import omnibus
from cotrial.analysis.models.figures import model_figures
from cotrial.analysis.pages import write_page
from cotrial.analysis.people import preceding
from cotrial.analysis.probes.figures import probe_figures
from cotrial.analysis.published import PUBLISHED, QUOTED
from cotrial.analysis.workers import results_of
from cotrial.analysis.writing.departures import Departures
from cotrial.analysis.writing.methods import methods
from cotrial.analysis.writing.participation import unequal_treatment
from cotrial.analysis.writing.refit import refit_script
from cotrial.analysis.writing.scope import fitted_scope
from cotrial.analysis.writing.summary import sentences
from cotrial.progress import Progress
from cotrial.responses import Tables, distinct

_SPREAD_FROM_FIGURES = 10


def write_report(
    folder: Path, findings: Findings, departures: Departures | None, progress: Progress
) -> Path:
    tables, evidence = findings.tables, findings.evidence
    whole = Tables(profiles=[]) | tables
    outlines = {s.task: s.paradigm for s in (*findings.series, *findings.probes.remap)}
    drawings = dict(main_figures(whole, findings.headline, outlines))
    drawings |= dict(model_figures(whole)) | dict(probe_figures(whole))
    jobs, figures = (partial(drawn, draw) for draw in drawings.values()), dict[str, Files]()
    for name, files in zip(
        drawings, results_of(jobs, len(drawings) >= _SPREAD_FROM_FIGURES), strict=True
    ):
        progress("Drawing", len(figures), len(drawings))
        figures[name] = files
    progress("Drawing", len(figures) or 1, len(figures) or 1)

    agents = set(evidence.responses["agent"].unique())
    paragraphs, references = methods(findings)
    texts = {"methods.txt": "\n\n".join([*paragraphs, "References", *references]) + "\n"}
    if "fits" in tables:
        texts["refit.R"] = refit_script(evidence.settings.exclusions)
    return write_page(
        folder,
        "priming/report.html",
        tables,
        figures,
        texts,
        settings=evidence.settings,
        tasks=list(outlines.values()),
        summaries={t: list(sentences(o, whole, findings.headline)) for t, o in outlines.items()},
        headline=findings.headline,
        paragraphs=paragraphs,
        references=references,
        departures=departures,
        unequal=list(unequal_treatment(evidence.participation.participants)),
        scope=fitted_scope(findings.series, tables),
        published=PUBLISHED,
        quoted=QUOTED,
        runs=evidence.runs,
        unknown=[name for name in evidence.settings.exclusions.participants if name not in agents],
        rules=profiles,
        omnibus=omnibus,
        preceding=preceding,
        distinct=distinct,
    )
