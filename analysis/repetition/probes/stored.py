"""A study's stored probes, sorted by kind."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from cotrial.analysis.repetition.probes.ablation import ablation_tables
from cotrial.analysis.repetition.probes.attention import attention_tables
from cotrial.analysis.repetition.probes.remap import remap_tables
from cotrial.analysis.study.data import RecordedRows
from cotrial.analysis.study.series import BUILD, Series, split_series
from cotrial.responses import Tables
from cotrial.stimuli.paradigms.base import Outline


class StoredProbes:
    def __init__(self, stored: Sequence[RecordedRows], outlines: Mapping[str, Outline]) -> None:
        self._settings = {record["run"]: record["settings"] for record, _ in stored}

        def of_kind(kind: str) -> list[Series]:
            frames = [rows for record, rows in stored if record["probe"] == kind]
            table = pd.concat(frames, ignore_index=True) if frames else None
            return [] if table is None else split_series(table, outlines, (r for r, _ in stored))

        self.remap, self.attention, self._ablated = map(of_kind, ("remap", "attention", "ablate"))

    def of(self, run: Series) -> Series | None:
        """The attention probe of the same model and prompts."""
        names = (*BUILD, "task", "schedule", "wording", "format")
        same = (p for p in self.attention if all(getattr(p, n) == getattr(run, n) for n in names))
        return max(same, key=lambda probe: len(probe.rows), default=None)

    def jobs(self) -> Iterator[Callable[[], Tables]]:
        yield from (partial(remap_tables, each) for each in self.remap)
        yield from (partial(attention_tables, each) for each in self.attention)
        for intact in self.attention:
            if sets := self._widest_ablation(intact):
                heads = {
                    name: " ".join(
                        f"{layer}:{head}" for layer, head in self._settings[s.run]["heads"]
                    )
                    for name, s in sets.items()
                }
                without = replace(intact, rows=intact.rows.drop(columns="attention"))
                yield partial(ablation_tables, without, sets, heads)

    def _widest_ablation(self, intact: Series) -> dict[str, Series]:
        """Another sample, or another number of heads, ranks anew. The largest counts."""
        rankings: dict[tuple[int, int, str], dict[str, Series]] = {}
        for each in self._ablated:
            if (own := self._settings[each.run])["intact"] == intact.run:
                key = len(own["ranked_on"]), len(own["top"]), str([own["ranked_on"], own["top"]])
                rankings.setdefault(key, {})[own["set"]] = each
        sets = rankings[max(rankings)] if rankings else {}
        return dict(sorted(sets.items(), key=lambda pair: (len(pair[0]), pair[0])))
