"""The response table as a Psych-DS data set."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cotrial import __version__
from cotrial.errors import CotrialError
from cotrial.provenance import atomic_text
from cotrial.responses import COLUMNS, FORMAT_VERSION, Row
from cotrial.tables import write_spreadsheet

_GENERATOR = "cotrial"


def write_dataset(
    folder: Path,
    name: str,
    stimuli_source: str,
    sources: Mapping[str, Sequence[Row]],
    runs: Sequence[dict[str, Any]],
) -> dict[Path, int]:
    """A table for each source that has rows, all with the same columns. Gives their sizes."""
    description = folder / "dataset_description.json"
    if description.exists() and f'"name": "{_GENERATOR}"'.encode() not in description.read_bytes():
        raise CotrialError(f"{folder} holds another data set. Choose another folder for --out.")
    written = {}
    for source, rows in sources.items():
        path = folder / "data" / f"source-{source}_data.csv"
        if not rows:
            path.unlink(missing_ok=True)  # From an earlier export, and no longer true.
            continue
        with atomic_text(path) as file:
            write_spreadsheet(file, COLUMNS, rows)
        written[path] = len(rows)

    metadata = {
        "@context": "https://schema.org/",
        "@type": "Dataset",
        "name": name,
        "description": f"Repetition priming, a row for each trial. {stimuli_source} "
        "Rows whose agent_kind is 'simulated' come from no person. Text that starts with one of "
        "= + - @ ' has an apostrophe put before it, so that no spreadsheet runs it.",
        "version": FORMAT_VERSION,
        "producer": {"@type": "Organization", "name": _GENERATOR, "identifier": __version__},
        "variableMeasured": [
            {"@type": "PropertyValue", "name": column, "description": meaning}
            for column, meaning in COLUMNS.items()
        ],
    }
    files = {description: metadata, folder / "materials" / "runs.json": list(runs)}
    for path, content in files.items():
        with atomic_text(path) as file:
            json.dump(content, file, indent=2, ensure_ascii=False)
    return written
