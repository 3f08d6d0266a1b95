"""Which parts of the analysis a study can have, so that no page describes a fit that it cannot."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from cotrial.analysis.repetition.models.omnibus import FEWEST_MODELS
from cotrial.analysis.repetition.people.preceding import ADJUSTMENTS
from cotrial.analysis.repetition.priming import FEWEST_UNITS
from cotrial.analysis.study.series import Series
from cotrial.responses import Row, Tables
from cotrial.stimuli.paradigms.base import Measure, Paradigm


@dataclass(frozen=True)
class Scope:
    """Each part is there if some task has it."""

    measures: tuple[Measure, ...]  # People's. There are none without enough people for a fit.
    choice: bool
    lags: bool  # There are several, and so a lag slope.
    exposures: bool  # There are several repeats, and so an exposure slope.
    models: int
    pairs: int  # The number of models of the type that has fewer.

    @property
    def times(self) -> bool:
        return any(not measure.binary for measure in self.measures)

    @property
    def binary(self) -> list[str]:
        return list(dict.fromkeys(m.label.lower() for m in self.measures if m.binary))

    @property
    def slopes(self) -> list[str]:
        return [name for name, has in (("lag", self.lags), ("exposure", self.exposures)) if has]

    @property
    def further_adjustments(self) -> list[str]:
        """Those that a model of enough times can have, beside position and the last keys."""
        lacking = {"position", "keys"} | (set() if self.choice else {"patterns", "error"})
        return [phrase for name, phrase in ADJUSTMENTS.items() if name not in lacking]

    @property
    def types(self) -> bool:
        """Whether there are enough models for a claim about types."""
        return self.pairs >= FEWEST_MODELS


def planned_scope(
    paradigms: Sequence[Paradigm], participants: int, tunings: Mapping[str, str | None]
) -> Scope:
    """`tunings` are those of the planned models, where they are known."""
    fitted = paradigms if participants >= FEWEST_UNITS else []
    return Scope(
        measures=tuple(measure for each in fitted for measure in each.human_measures),
        choice=any(each.is_choice for each in paradigms),
        lags=any(len(each.design.lags) > 1 for each in paradigms),
        exposures=any(each.design.exposures > 2 for each in paradigms),
        models=len(tunings),
        pairs=min(list(tunings.values()).count(kind) for kind in ("base", "instruct")),
    )


def fitted_scope(series: Iterable[Series], tables: Tables) -> Scope:
    fits: list[Row] = tables.get("fits", [])
    fitted = {(row["agent"], row["task"], row["measure"]) for row in fits}
    effects, series = {row["effect"] for row in tables.get("estimates", ())}, list(series)
    cohorts = tables.get("omnibus", ())
    return Scope(
        measures=tuple(
            measure
            for each in series
            for measure in each.measures
            if each.is_people and (each.agent, each.task, measure.name) in fitted
        ),
        choice=any(each.is_choice for each in series),
        lags="lag slope" in effects,
        exposures="exposure slope" in effects,
        models=len({(each.model, each.agent_kind) for each in series if not each.is_people}),
        pairs=max((min(row["base_models"], row["instruct_models"]) for row in cohorts), default=0),
    )
