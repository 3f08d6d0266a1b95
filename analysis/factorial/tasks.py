"""What the analysis knows of a factorial task: from the study, or else from imported rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from cotrial.analysis.factorial.regression import is_time
from cotrial.responses import UNSCHEDULED, further_columns
from cotrial.stimuli.designs.latin_square.design import LatinSquare
from cotrial.stimuli.designs.latin_square.table import Table
from cotrial.stimuli.designs.latin_square.terms import FactorLevels
from cotrial.stimuli.paradigms.acceptability import CHOSE_TEXT, RATING
from cotrial.stimuli.paradigms.base import ACCURACY, MARGIN, RESPONSE_TIME, Outline, ResponseKind
from cotrial.stimuli.study import Study, Task


@dataclass(frozen=True)
class FactorialTask:
    outline: Outline
    levels: FactorLevels  # A factor's levels can be unknown, and are then those of the rows.
    formula: str = ""
    table: Table | None = None  # An imported task has none.
    varies: Mapping[str, str] = field(default_factory=dict)  # By factor, in words.

    @classmethod
    def of(cls, task: Task) -> "FactorialTask":
        assert isinstance(task.design, LatinSquare)
        table = task.design.table
        varies = dict.fromkeys(table.factors, "within participants and items")
        varies |= dict.fromkeys(table.between_items, "between items")
        varies |= dict.fromkeys(table.between_participants, "between participants")
        formula = task.paradigm.design.formula.strip()
        return cls(task.paradigm.outline(), table.levels, formula, table, varies)

    @classmethod
    def recorded(cls, name: str, rows: pd.DataFrame, study: Study) -> "FactorialTask":
        """A task that the study does not run. Its measures are those that its targets have."""
        targets = rows[rows["role"] == "target"]
        factors = _recorded_factors(targets)
        if (paradigm := study.paradigms.get(name)) and paradigm.design.is_factorial:
            return cls(
                paradigm.outline(), dict.fromkeys(factors or paradigm.design.factors or (), ())
            )
        title, levels = name.replace("_", " ").capitalize(), dict.fromkeys(factors, ())
        if name == UNSCHEDULED:
            title += " task"
        for judged in (RATING, CHOSE_TEXT):
            if judged.column in targets and targets[judged.column].notna().any():
                kind: ResponseKind = "rating" if judged.ordinal else "choice"
                return cls(Outline(name, title, kind, (judged,), MARGIN), levels)
        measures = [own for own in (RESPONSE_TIME, ACCURACY) if targets[own.column].notna().any()]
        return cls(Outline(name, title, "choice", tuple(measures or [ACCURACY]), MARGIN), levels)

    @property
    def name(self) -> str:
        return self.outline.name

    @property
    def is_typed(self) -> bool:
        return self.outline.response_kind == "text"

    @property
    def is_speeded(self) -> bool:
        """As a keyed choice is, and a judgment is not."""
        return not self.is_typed and any(map(is_time, self.outline.human_measures))


def _recorded_factors(targets: pd.DataFrame) -> list[str]:
    """An imported row has no further columns but its factors and its measure."""
    further = further_columns([dict.fromkeys(targets.columns)])
    return [
        name for name in further if targets[name].dtype == "str" and targets[name].notna().all()
    ]
