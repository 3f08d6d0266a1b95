"""Two of Blevins, Schmalwieser and Roth's (2026) measures of style, against the previous turn."""

from collections.abc import Sequence
from functools import cache

from cotrial.analysis.inference.clustered import clustered
from cotrial.responses import Row
from cotrial.stimuli.dialogues.corpus import Corpus, Responder


def length_match(prime: Sequence[str], response: Sequence[str]) -> float:
    """1 − |a − b| / (a + b + 0.00001), for a and b tokens."""
    return 1 - abs(len(prime) - len(response)) / (len(prime) + len(response) + 1e-5)


def token_novelty(prime: Sequence[str], response: Sequence[str]) -> float:
    """The response's distinct tokens that the prime lacks, over all its tokens."""
    return len(set(response) - set(prime)) / len(response)


def style_means(corpus: Corpus, responders: Sequence[Responder]) -> list[Row]:
    """Over all positions. Punctuation and letter case count, and a blank is one empty token."""
    import spacy

    tokenizer = spacy.blank("en").tokenizer

    @cache
    def tokens(text: str) -> list[str]:
        return [token.text for token in tokenizer(text)] or [""]

    rows = []
    for responder in responders:
        pairs = [
            (tokens(corpus.text(position.before())), tokens(text))
            for position, text in responder.responses.items()
        ]
        row: Row = {"model": responder.name, "n": len(pairs)}
        for measure in (length_match, token_novelty):
            values = [measure(*pair) for pair in pairs]
            mean = clustered(values, [position.dialogue for position in responder.responses])
            row |= {measure.__name__: mean.value, f"{measure.__name__}_se": mean.se}
        rows.append(row | {"tokens": sum(len(response) for _, response in pairs) / len(pairs)})
    return rows
