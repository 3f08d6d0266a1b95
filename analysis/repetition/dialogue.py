"""Each agent's priming beside its convergence in dialogue, from a report in the study's folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cotrial.responses import Row
from cotrial.stimuli.dialogues.corpus import HUMAN
from cotrial.tables import Record, read_table

MEASURES = ("syntactic", "lexical", "semantic")
_NUMBERS = ("estimate", "se", "low", "high")


def convergence_in(study: Path) -> dict[str, Row]:
    """By `_key`: each response against its own prime, less against an unrelated one. Of several
    reports, the first by name that has an agent counts."""
    found: dict[str, Row] = {}
    for folder in sorted({p.parent for d in ("*", "*/*") for p in study.glob(f"{d}/counts.json")}):
        own: dict[str, Row] = {}
        for measure, record in _estimates(folder):
            row = own.setdefault(_key(record["model"]), {"dialogue_report": folder.name})
            row |= {f"{measure}_{name}": float(record[name] or "nan") for name in _NUMBERS}
        found = own | found
    return found


def beside(
    headline: Sequence[Row], convergence: dict[str, Row], models: dict[str, str]
) -> list[Row]:
    """`models` gives the model of each agent's name. The people of a corpus are not the study's,
    and simulated participants have no counterpart. It needs a model that is in both."""
    names = ("agent", "agent_kind", "task", "layout", "history", "measure", "unit", "profile")
    rows = [
        {name: row.get(name) for name in (*names, *_NUMBERS)} | convergence[key]
        for row in headline
        if row["agent_kind"] != "simulated"
        and (key := HUMAN if row["agent_kind"] == "human" else _key(models[row["agent"]]))
        in convergence
    ]
    return rows if any(row["agent_kind"] != "human" for row in rows) else []


def _key(model: str) -> str:
    return model.removeprefix("'").rpartition("/")[2].casefold()


def _estimates(folder: Path) -> Iterator[tuple[str, Record]]:
    if (path := folder / "coefficients.csv").is_file():
        for row in read_table(path, ("fit", "model", "term", *_NUMBERS)):
            if row["fit"] in ("primary", "human_baseline") and row["term"] == "actual-random":
                yield "syntactic", row
    if (path := folder / "similarity_unrelated.csv").is_file():
        yield from ((row["measure"], row) for row in read_table(path, ("model", *_NUMBERS)))
