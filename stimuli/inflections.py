"""What an English dictionary says of words, above all whether two are forms of one."""

from collections.abc import Iterable
from functools import lru_cache

from cotrial.text import folded, words_in

# Regular endings, each with what it may have replaced: pon|ies, bak|ing, walk|ed.
_ENDINGS = {"s": [""], "es": [""], "ies": ["y"], "ied": ["y"], "ed": ["", "e"], "ing": ["", "e"]}
_SHORTEST_STEM = 3
_LEAST_KNOWN = 0.7  # The dictionary also knows up to half of a French, Dutch or German list.
_RELATIVE = {
    *("yes", "no", "true", "false", "more", "less", "same", "different", "better", "worse"),
    *("above", "below", "before", "after"),
}


@lru_cache(maxsize=100_000)
def stems(word: str) -> frozenset[str]:
    """The word, and every word that it may be an inflection of.

    The dictionary knows irregular forms but gives one lemma only (`leaves` is `leave`), so
    regular endings are undone as well. Finding a stem too many is the safe mistake here.
    """
    from simplemma import lemmatize  # Slow to import.

    word = folded(word)
    found = [word.removesuffix("ves") + tail for tail in ("f", "fe") if word.endswith("ves")]
    for ending, replaced in _ENDINGS.items():
        if word.endswith(ending):
            stem = word.removesuffix(ending)
            found += [stem + tail for tail in replaced]
            if ending in ("ed", "ing") and stem[-1:] == stem[-2:-1]:
                found.append(stem[:-1])
    regular = (stem for stem in found if len(stem) >= _SHORTEST_STEM)
    return frozenset({word, folded(lemmatize(word, lang="en")), *regular})


def stems_in(*texts: str) -> frozenset[str]:
    """The stems of every word of some texts."""
    return frozenset(stem for text in texts for word in words_in(text) for stem in stems(word))


def is_english(texts: Iterable[str]) -> bool:
    from simplemma import is_known

    known = [is_known(word, lang="en") for text in texts for word in words_in(text)]
    return sum(known) >= _LEAST_KNOWN * len(known)


def is_relative(label: str) -> bool:
    """Whether a label means nothing by itself, as `bigger`, `yes` and `A` do not."""
    from simplemma import lemmatize

    if len(words := words_in(label)) != 1:
        return not words
    [word] = words
    compares = word.endswith("er") and lemmatize(word, lang="en") != word
    return compares or word in _RELATIVE or (len(word) == 1 and word.isascii())
