"""Cloze norms: what people typed for each frame, and how a model's word stands among those."""

from collections import Counter
from collections.abc import Iterator
from math import log2
from statistics import fmean

import pandas as pd

from cotrial.analysis.factorial.samples import Sample, column_of
from cotrial.responses import Row
from cotrial.text import bare, is_word

NO_WORD = "(no word)"


class Norms:
    """Letter case and the punctuation around an answer make no difference. Spelling does."""

    def __init__(self, people: Sample, language: str) -> None:
        self.people, self.language = people, language
        rows = people.series.rows.dropna(subset=["response", "text"]).sort_values(["role", "item"])
        keys = ["item", "text", *people.conditions.factors]
        self._frames = [own for _, own in rows.groupby(keys, sort=False, dropna=False)]

    def frames(self) -> Iterator[Row]:
        """A table that `init --frames` takes. `cloze` is the target's share, if there is one."""
        for rows in self._frames:
            ranked, count = self._ranked(rows), len(rows)
            shares = [times / count for _, times in ranked]
            marks = rows["correct"].dropna()
            yield self._labels(rows) | {
                "target": rows["answer"].fillna("").iloc[0],
                "cloze": round(float(marks.mean()), 4) if len(marks) else None,
                "answers": "|".join(word for word, _ in ranked if is_word(word)),
                "responses": count,
                "commonest": ranked[0][0],
                "commonest_share": shares[0],
                "entropy_bits": sum(share * log2(1 / share) for share in shares),
            }

    def answers(self) -> Iterator[Row]:
        for rows in self._frames:
            labels = self._labels(rows)
            for word, times in self._ranked(rows):
                yield labels | {"answer": word, "count": times, "share": times / len(rows)}

    def of_model(self, model: Sample) -> Iterator[Row]:
        """One row, if it had any of people's frames."""
        counts: dict[str, Counter[str]] = {}
        for rows in self._frames:
            counts.setdefault(rows["text"].iloc[0], Counter()).update(dict(self._ranked(rows)))
        own = model.series.rows[model.series.rows["text"].isin(counts)]
        words = zip(own["text"], own["response"].fillna("").map(self._word), strict=True)
        found = [(counts[text][word], counts[text]) for text, word in words]
        if found:
            yield model.labels() | {
                "people": self.people.series.agent,
                "people_kind": self.people.series.agent_kind,
                "frames": own["text"].nunique(),
                "gave_commonest": fmean(times == max(all_.values()) for times, all_ in found),
                "mean_cloze": fmean(times / all_.total() for times, all_ in found),
            }

    def _word(self, typed: str) -> str:
        return bare(typed, self.language) or NO_WORD

    def _ranked(self, rows: pd.DataFrame) -> list[tuple[str, int]]:
        return Counter(sorted(map(self._word, rows["response"]))).most_common()

    def _labels(self, rows: pd.DataFrame) -> Row:
        first = rows.iloc[0]
        levels = {column_of(name): first[name] for name in self.people.conditions.factors}
        own = {"item": first["item"], "role": first["role"], **levels, "frame": first["text"]}
        return self.people.labels() | own
