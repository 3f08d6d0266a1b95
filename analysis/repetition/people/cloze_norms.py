"""What people answered to each frame before they had seen its ending: a table for `init`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cotrial.analysis.study.series import Series
from cotrial.responses import Row
from cotrial.stimuli.items import Item
from cotrial.text import bare, is_word


def observed_norms(series: Series, unexcluded: Series, items: Sequence[Item]) -> Iterator[Row]:
    """A row for every frame of the study. `cloze` is empty for one that nobody met unprimed."""
    rows = series.rows.dropna(subset="correct")
    # A filler can come back in a later episode, when its ending has been seen.
    shown = unexcluded.rows.sort_values(["episode", "position"])
    firsts = shown[~(shown["exposure"] > 1)].drop_duplicates(["agent", "item"])
    unprimed = rows[rows.index.isin(firsts.index)]
    frames = dict(iter(unprimed[["text", "correct", "response"]].groupby("text")))
    for item in items:
        for text, norm in zip(item.texts, item.norms or [""] * len(item.texts), strict=True):
            own = frames.get(text, unprimed[:0])
            typed = own["response"].dropna().map(bare)
            words = Counter(word for word in typed if is_word(word))
            yield {
                "frame": text,
                "target": item.answer,
                "role": item.role,
                "cloze": round(float(own["correct"].mean()), 4) if len(own) else None,
                "answers": "|".join(word for word, _ in words.most_common()),
                "responses": len(own),
                "normed_cloze": norm,
                "agent_kind": series.agent_kind,
            }
