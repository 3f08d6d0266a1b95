"""Which analysis takes which tasks. Importing this module needs the `analysis` extra."""

from collections.abc import Mapping, Sequence

from cotrial.analysis.base import Analysis
from cotrial.analysis.factorial.analysis import FactorialAnalysis
from cotrial.analysis.repetition.analysis import RepetitionAnalysis
from cotrial.stimuli.designs.latin_square.design import LatinSquare
from cotrial.stimuli.study import Study

ANALYSES: tuple[type[Analysis], ...] = (RepetitionAnalysis, FactorialAnalysis)


def analyses_of(study: Study) -> list[Analysis]:
    """One for each design that the study's tasks have."""
    return [analysis for kind in ANALYSES if (analysis := kind(study)).tasks]


def design_of(study: Study, task: str, rows: Sequence[Mapping[str, object]]) -> str:
    """The design whose analysis takes these rows, which are of one task and one schedule.

    That is the task's own, unless the study lacks the task, or had another design for it when the
    rows were collected. Their columns then tell.
    """
    targets = [row for row in rows if row["role"] == "target"]
    if task in study.tasks:
        own = study.tasks[task].design
        # A Latin square can have columns of its own that are named as the other design's are.
        if not targets or (
            own.name == LatinSquare.name and set(RepetitionAnalysis.columns) <= own.meanings.keys()
        ):
            return own.name
    if not targets or RepetitionAnalysis.recognises(targets):
        return RepetitionAnalysis.design
    return LatinSquare.name
