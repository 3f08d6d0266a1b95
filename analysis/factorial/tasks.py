"""What the analysis knows of a factorial task: from the study, or else from imported rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from cotrial.analysis.factorial.regression import is_time
from cotrial.analysis.importing.tasks import AnswerKind, imported_tasks
from cotrial.analysis.mixed.design import MAX_CATEGORIES
from cotrial.analysis.study.series import title_of
from cotrial.stimuli.designs.latin_square.design import LatinSquare
from cotrial.stimuli.designs.latin_square.table import ItemTable
from cotrial.stimuli.designs.latin_square.terms import FactorLevels
from cotrial.stimuli.paradigms.acceptability import CHOSE_TEXT, RATING
from cotrial.stimuli.paradigms.base import (
    ACCURACY,
    MARGIN,
    RESPONSE_TIME,
    Measure,
    Outline,
    ResponseKind,
)
from cotrial.stimuli.paradigms.cloze import Cloze
from cotrial.stimuli.study import Study, Task

_RESPONSES: dict[AnswerKind, tuple[ResponseKind, tuple[Measure, ...]]] = {
    "rating": ("rating", (RATING,)),
    "choice": ("choice", (CHOSE_TEXT,)),
    "key": ("choice", (RESPONSE_TIME, ACCURACY)),
    "typed": ("text", Cloze.human_measures),
}


@dataclass(frozen=True)
class FactorialTask:
    outline: Outline
    levels: FactorLevels  # A factor's levels can be unknown, and are then those of the rows.
    formula: str = ""
    table: ItemTable | None = None  # An imported task has none.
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
        """A task that the study does not run as a Latin square: an imported or a former one."""
        if imported := imported_tasks(study).get(name):
            kind, measures = _RESPONSES[imported.response]
            if kind == "rating" and rows[RATING.column].nunique() > MAX_CATEGORIES:
                measures = (replace(RATING, ordinal=False, unit="points"),)
            return cls(Outline(name, title_of(name), kind, measures, MARGIN), imported.levels)
        if paradigm := study.paradigms.get(name):
            return cls(paradigm.outline(), dict.fromkeys(paradigm.design.factors or (), ()))
        return cls(Outline(name, title_of(name), *_RESPONSES["key"], MARGIN), {})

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
