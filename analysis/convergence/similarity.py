"""Lexical and semantic similarity of a response to its prime (the paper's section 3.5)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cotrial.analysis.inference.clustered import clustered
from cotrial.analysis.inference.corrections import corrected
from cotrial.responses import Row
from cotrial.stimuli.dialogues.corpus import HUMAN, Corpus, Position, Responder, collapsed


@dataclass(frozen=True)
class Vectors:
    """A vector of length 1, or of zeros, for each text."""

    texts: Mapping[str, int]
    matrix: Any  # [text, dimension], sparse or dense.

    @classmethod
    def of(cls, embeddings: Mapping[str, NDArray[np.float32]]) -> "Vectors":
        return cls({t: i for i, t in enumerate(embeddings)}, np.stack(list(embeddings.values())))

    def cosines(self, ones: Iterable[str], others: Iterable[str]) -> NDArray[np.float64]:
        one, other = ([self.texts[collapsed(t)] for t in texts] for texts in (ones, others))
        return np.asarray((self.matrix[one] * self.matrix[other]).sum(axis=1), dtype=np.float64)


def compared_texts(corpus: Corpus, responders: Sequence[Responder]) -> list[str]:
    """Each position's prime, once, and every response that is not blank."""
    primes = [corpus.text(position.before()) for position in corpus.positions]
    responses = [text for each in responders for text in each.responses.values()]
    return [text for text in map(collapsed, primes + responses) if text]


def tfidf(texts: list[str]) -> Vectors | None:
    """scikit-learn's default, over the terms of at least two texts. None if there are none."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    try:
        matrix = TfidfVectorizer(min_df=2).fit_transform(texts)
    except ValueError:
        return None
    return Vectors({text: index for index, text in enumerate(texts)}, sparse.csr_array(matrix))


def similarity_tests(
    measure: str,
    vectors: Vectors,
    corpus: Corpus,
    responders: Sequence[Responder],
    unrelated: Callable[[Responder], Iterable[tuple[Position, Position]]],
) -> list[Row]:
    """Human less model, and actual less unrelated prime, at the positions that `unrelated` pairs.

    A comparison with a blank turn is left out. Holm's correction is over the models of a contrast.
    """
    human = next((each for each in responders if each.name == HUMAN), None)
    tests: dict[str, list[Row]] = {"human-model": [], "actual-random": []}
    for responder in responders:
        # Two pairs of texts, and their dialogue.
        quartets: dict[str, list[tuple[str, ...]]] = {contrast: [] for contrast in tests}
        for position, drawn in unrelated(responder):
            prime, response = corpus.text(position.before()), responder.responses[position]
            other = corpus.text(drawn.before())
            quartets["actual-random"].append((prime, response, other, response, position.dialogue))
            if human and responder is not human and position in human.responses:
                said = human.responses[position]
                quartets["human-model"].append((prime, said, prime, response, position.dialogue))
        for contrast, rows in quartets.items():
            if whole := [row for row in rows if all(text.strip() for text in row[:4])]:
                a, b, c, d, dialogues = zip(*whole, strict=True)
                first, second = vectors.cosines(a, b), vectors.cosines(c, d)
                row = {"model": responder.name, "measure": measure, "contrast": contrast}
                means = {"n": len(whole), "first_mean": first.mean(), "second_mean": second.mean()}
                tests[contrast].append(row | clustered(first - second, dialogues).columns() | means)
    return [
        row | {"p_holm": p}
        for rows in tests.values()
        for row, p in zip(rows, corrected([row["p"] for row in rows], "holm"), strict=True)
    ]
