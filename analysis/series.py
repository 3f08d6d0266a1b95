"""The sets of responses that are analysed together. No two are ever pooled."""

from collections import Counter
from dataclasses import dataclass, field, replace

import pandas as pd

from cotrial.responses import PEOPLE
from cotrial.stimuli.paradigms import PARADIGMS
from cotrial.stimuli.paradigms.base import Measure, Paradigm

_GROUP_NAMES = {"human": "People", "simulated": "Simulated participants"}
_KINDS = [*PEOPLE, "base", "instruct"]


@dataclass(frozen=True, eq=False)
class Series:
    """One model run, or all the people (or all the simulated participants) on one schedule."""

    agent: str
    agent_kind: str
    task: str
    layout: str
    history: str
    schedule: str
    run: str
    rows: pd.DataFrame = field(repr=False)

    @property
    def is_people(self) -> bool:
        return self.agent_kind in PEOPLE

    @property
    def paradigm(self) -> type[Paradigm]:
        return PARADIGMS[self.task]

    @property
    def measures(self) -> tuple[Measure, ...]:
        return self.paradigm.human_measures if self.is_people else (self.paradigm.model_measure,)

    def identity(self) -> dict[str, str]:
        """The columns that open every table."""
        names = ("agent", "agent_kind", "task", "layout", "history")
        return {name: getattr(self, name) for name in names}


def split_series(responses: pd.DataFrame) -> list[Series]:
    """People first. Series that would share a name are told apart by their run or schedule."""
    found = []
    keys = responses[["agent_kind", "task", "layout", "history", "schedule", "run"]].fillna("")
    for key, rows in responses.groupby([keys[name] for name in keys], sort=False):
        kind, task, layout, history, schedule, run = map(str, key)
        agent = _GROUP_NAMES.get(kind) or rows["agent"].iloc[0]
        found.append(Series(agent, kind, task, layout, history, schedule, run, rows))

    def name(series: Series) -> tuple[str, ...]:
        return series.agent, series.task, series.layout, series.history

    counts = Counter(map(name, found))
    named = [
        replace(s, agent=f"{s.agent} [{(s.run or s.schedule)[:6]}]") if counts[name(s)] > 1 else s
        for s in found
    ]
    return sorted(named, key=lambda s: (s.task, _KINDS.index(s.agent_kind), s.agent, s.history))
