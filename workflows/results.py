"""All of a study's responses: as a data frame, and as a report."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cotrial.errors import CotrialError, require_extra
from cotrial.progress import Progress, silent
from cotrial.provenance import content_hash, read_record, write_record
from cotrial.stimuli.study import Study
from cotrial.workflows.evidence import Stored
from cotrial.workflows.people import all_people

if TYPE_CHECKING:
    import pandas as pd

    from cotrial.analysis.findings import Findings


def responses(folder: Path | str) -> "pd.DataFrame":
    """The response table of people, simulated participants and models. See `agent_kind`."""
    require_extra("analysis")
    return Stored(Study(folder)).frame()


def tables(folder: Path | str, progress: Progress = silent) -> dict[str, "pd.DataFrame"]:
    """Every table of the report, by the name of its CSV file. Nothing is written."""
    require_extra("analysis")
    import pandas as pd

    findings, *_ = _analysed(Study(folder), progress)
    return {name: pd.DataFrame(rows) for name, rows in findings.tables.items()}


def report(folder: Path | str, progress: Progress = silent) -> Path:
    """Write `report/` in the study's folder, and give the path of its page."""
    require_extra("analysis")
    study = Study(folder)
    analysed = _analysed(study, progress)
    from cotrial.analysis.report import write_report

    return write_report(study.folder / "report", *analysed, progress)


def preregister(folder: Path | str) -> Path:
    """Store the design, the exclusions and the planned models, and give the path of a page that
    states them. It can be done again until the study has people."""
    require_extra("analysis")
    from cotrial.analysis import profiles
    from cotrial.analysis.pages import write_page
    from cotrial.analysis.writing.preregistration import FILE, FORMAT_VERSION, plan

    study = Study(folder)
    people = all_people(study)
    if people.trials or people.participants or any(study.data.glob("people/*")):
        raise CotrialError(
            f"{study.folder} already has people's data, or has had, so a plan would not be a "
            "preregistration. After a pilot, make a new study for the main sample."
        )
    study.freeze_for_people()
    settings, facts = study.settings, plan(study)
    record = {
        "stored": datetime.now(UTC).strftime("%Y-%m-%d at %H:%M UTC"),
        "model_runs": len(list(study.data.glob("runs/*/run.json"))),
        "hash": content_hash(facts),
        "plan": facts,
    }
    write_record(study.folder / FILE, FORMAT_VERSION, record)
    models = settings.model_ids()
    context = {"settings": settings, "record": record, "rules": profiles, "models": models}
    out = study.folder / "preregistration"
    return write_page(out, "preregistration.html", {}, {}, None, **context)


def _analysed(study: Study, progress: Progress) -> tuple["Findings", int, dict[str, Any] | None]:
    """The findings, the number of people who were served, and any stored plan."""
    stored = Stored(study)
    from cotrial.analysis.findings import Findings
    from cotrial.analysis.writing import preregistration as plans

    served, evidence = len(stored.people.participants), stored.evidence()
    del stored  # Its rows are many times the size of the frames.
    findings, record = Findings(evidence, progress), None
    if (path := study.folder / plans.FILE).is_file():
        record, found = read_record(path, plans.FORMAT_VERSION), findings.tables
        changes = plans.changes(record["plan"], plans.plan(study))
        changes += plans.departures(record["plan"], found.get("data", []), found.get("fits", []))
        changes += plans.model_departures(study, found.get("data", []))
        found |= {"changes": changes} if changes else {}
    return findings, served, record
