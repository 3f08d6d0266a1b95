"""Token ids for many texts that begin alike, without reading each shared beginning again.

Every trial's prompt holds the whole episode so far, so tokenizing each in full is quadratic. Here
a text that is mostly another's beginning takes that one's ids up to a seam, and only its end is
tokenized. The end starts some tokens before the seam, and must give the other's very tokens there,
at the same characters. If it does not, the text is tokenized whole.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from cotrial.model_eval.chat import encoded, token_ids

_OVERLAP = 4  # Tokens: before the seam, that must agree at it, and shared beyond those.
_LONGEST_END = 200  # Characters.


def spliced_ids(tokenizer: Any, texts: list[str]) -> list[list[int]]:
    """As `token_ids`. It is quick when each text is followed by longer ones that begin like it."""
    if not tokenizer.is_fast or not texts:
        return token_ids(tokenizer, texts)
    bases, sharing = [len(texts) - 1], {}
    for index in reversed(range(len(texts) - 1)):
        shared = shared_length(texts[index], texts[bases[-1]])
        if len(texts[index]) - shared > _LONGEST_END:
            bases.append(index)
        else:
            sharing[index] = bases[-1], shared
    whole = dict(zip(bases, encoded(tokenizer, [texts[i] for i in bases]).encodings, strict=True))
    ids: dict[int, list[int]] = {index: each.ids for index, each in whole.items()}
    starts = {index: [start for start, _ in each.offsets] for index, each in whole.items()}

    ends = []
    for index, (base, shared) in sharing.items():
        seam = bisect_right(starts[base], shared) - 1 - 2 * _OVERLAP
        # How a run of whitespace is cut can depend on its far end.
        if seam > _OVERLAP and texts[index][starts[base][seam] : shared].strip():
            ends.append((index, base, seam, starts[base][seam - _OVERLAP]))
    found = encoded(tokenizer, [texts[i][cut:] for i, _, _, cut in ends]).encodings if ends else []
    for (index, base, seam, cut), end in zip(ends, found, strict=True):
        character = starts[base][seam] - cut
        place = end.char_to_token(character)
        if place is not None and end.token_to_chars(place)[0] == character:
            own = end.ids[place:]
            if own[:_OVERLAP] == ids[base][seam : seam + _OVERLAP]:
                ids[index] = ids[base][:seam] + own

    if rest := [index for index in sharing if index not in ids]:
        ids.update(zip(rest, token_ids(tokenizer, [texts[i] for i in rest]), strict=True))
    return [ids[index] for index in range(len(texts))]


def shared_length(text: Sequence[Any], other: Sequence[Any]) -> int:
    """Of the beginning that two texts have in common. Bisection leaves the comparing to C."""
    return bisect_right(range(1, len(text) + 1), False, key=lambda n: text[:n] != other[:n])
