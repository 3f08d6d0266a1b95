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
    limits_judgments: bool = False  # The study file sets `max_rt_ms`, and for no keyed choice.

    @classmethod
    def of(cls, task: Task, study: Study) -> "FactorialTask":
        assert isinstance(task.design, LatinSquare)
        table = task.design.table
        varies = dict.fromkeys(table.factors, "within participants and items")
        varies |= dict.fromkeys(table.between_items, "between items")
        varies |= dict.fromkeys(table.between_participants, "between participants")
        formula = task.paradigm.design.formula.strip()
        is_set = "max_rt_ms" in study.settings.exclusions.model_fields_set
        is_for_keys = any(_is_speeded(each.paradigm.outline()) for each in study.tasks.values())
        outline = task.paradigm.outline()
        return cls(outline, table.levels, formula, table, varies, is_set and not is_for_keys)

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
        return _is_speeded(self.outline)

    @property
    def has_max_rt(self) -> bool:
        """A limit that suits a key press would remove most judgments."""
        return self.is_speeded or (self.limits_judgments and not self.is_typed)


def _is_speeded(outline: Outline) -> bool:
    """As a keyed choice is, and a judgment is not."""
    return outline.response_kind != "text" and any(map(is_time, outline.human_measures))
