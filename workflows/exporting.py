"""A study's responses as a data set to share."""

from pathlib import Path

from cotrial.analysis.psychds import write_dataset
from cotrial.stimuli.study import Study
from cotrial.workflows.evidence import Stored


def export(folder: Path | str, out: Path | str, xlsx: bool = True) -> dict[Path, int]:
    """Write a Psych-DS data set, and give the number of rows in each of its tables. With `xlsx`,
    people's data are also in a workbook."""
    stored = Stored(study := Study(folder))
    yoked = {source: list(stored.yoked_rows(source)) for source in ("people", "simulated")}
    described = study.settings.title, study.settings.stimuli_source
    people = stored.people.participants
    return write_dataset(Path(out), *described, stored.sources, yoked, stored.runs, people, xlsx)
