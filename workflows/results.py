"""All of a study's responses: as a data frame, and as a report."""

from pathlib import Path
from typing import TYPE_CHECKING

from cotrial.errors import CotrialError, require_extra
from cotrial.model_eval.catalog import known_tuning
from cotrial.progress import Progress, silent
from cotrial.stimuli.study import Study
from cotrial.workflows.evidence import Stored, session_of
from cotrial.workflows.people import all_people
from cotrial.workflows.selection import model_choices

if TYPE_CHECKING:
    import pandas as pd

    from cotrial.analysis.findings import Findings
    from cotrial.analysis.writing.departures import Departures


def responses(folder: Path | str) -> "pd.DataFrame":
    """The response table of people, simulated participants and models. See `agent_kind`."""
    require_extra("analysis")
    return Stored(Study(folder)).frame()


def tables(folder: Path | str, progress: Progress = silent) -> dict[str, "pd.DataFrame"]:
    """Every table of the report, by the name of its CSV file. Nothing is written."""
    require_extra("analysis")
    import pandas as pd

    findings, _ = _analysed(Study(folder), progress)
    return {name: pd.DataFrame(rows) for name, rows in findings.tables.items()}


def report(folder: Path | str, progress: Progress = silent) -> Path:
    """Write `report/` in the study's folder, and give the path of its page."""
    require_extra("analysis")
    study = Study(folder)
    analysed = _analysed(study, progress)
    from cotrial.analysis.report import write_report

    return write_report(study.folder / "report", *analysed, progress)


def preregister(folder: Path | str) -> Path:
    """Store the design, all that participants read and are paid, the exclusions and the planned
    analysis, and give the path of a page that states them. It can be done again until the study
    has people."""
    require_extra("analysis")
    from cotrial.analysis import profiles
    from cotrial.analysis.models import omnibus
    from cotrial.analysis.pages import write_page
    from cotrial.analysis.people import preceding
    from cotrial.analysis.writing.preregistration import store_plan
    from cotrial.analysis.writing.scope import planned_scope
    from cotrial.analysis.writing.sources import stimuli_source

    study = Study(folder)
    with study.changing():
        people = all_people(study)
        if people.trials or people.participants or any(study.data.glob("people/*")):
            raise CotrialError(
                f"{study.folder} already has people's data, or has had, so a plan would not be a "
                "preregistration. After a pilot, make a new study for the main sample."
            )
        study.freeze_for_people()
        session, tunings = session_of(study), _tunings(study)
        return write_page(
            study.folder / "preregistration",
            "preregistration.html",
            {},
            {},
            settings=study.settings,
            paradigms=[task.paradigm for task in study.tasks.values()],
            source=stimuli_source(study.settings.stimuli_source, study.tasks),
            session=session,
            record=store_plan(study, session),
            tunings=tunings,
            scope=planned_scope(study, tunings),
            rules=profiles,
            omnibus=omnibus,
            preceding=preceding,
        )


def _tunings(study: Study) -> dict[str, str | None]:
    """Of each model that the study file lists, if it is declared or known."""
    choices = model_choices(study, (), None, None) if study.settings.model_ids() else []
    return {choice.id: choice.tuning or known_tuning(choice.id) for choice in choices}


def _analysed(study: Study, progress: Progress) -> tuple["Findings", "Departures | None"]:
    """The findings, and how the study differs from any stored plan."""
    stored = Stored(study)
    from cotrial.analysis.findings import Findings
    from cotrial.analysis.writing.departures import departures
    from cotrial.analysis.writing.preregistration import stored_plan

    plan, evidence = stored_plan(study.folder), stored.evidence()
    del stored  # Its rows are many times the size of the frames.
    findings = Findings(evidence, progress)
    if plan is None:
        return findings, None
    found = departures(plan, study, findings)
    if found.changes:
        findings.tables["changes"] = found.changes
    return findings, found
