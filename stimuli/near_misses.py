"""Typed answers that are not the target, but may have been meant as it."""

import re
from unicodedata import name, normalize

from cotrial.stimuli.inflections import stems
from cotrial.text import is_word

# What people type on a keyboard that lacks the letter.
_WITHOUT_KEY = str.maketrans({"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "\u0131": "i"})
_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_ACCENT = re.compile("[\u0300-\u036f]")  # Not the vowel signs of Hindi, which are letters.
_HANGUL = re.compile("[가-힣]")


def is_near_miss(given: str, wanted: str) -> bool:
    """An inflection, the word without its accents, or one typo. Both words are folded."""
    if not is_word(given):
        return False
    inflects = given in stems(wanted) or wanted in stems(given)
    respells = not _plain_spellings(given).isdisjoint(_plain_spellings(wanted))
    return inflects or respells or _one_typo(given, wanted)


def _plain_spellings(word: str) -> set[str]:
    """`tür` is `tur` or `tuer`."""
    spellings = word, word.translate(_SPELLED_OUT)
    return {_ACCENT.sub("", normalize("NFD", each)).translate(_WITHOUT_KEY) for each in spellings}


def _one_typo(one: str, other: str) -> bool:
    """One letter added, dropped or changed, or two neighbours swapped. A Korean syllable is several
    letters, and another Chinese character makes another word."""
    if any(name(character, "").startswith("CJK") for character in other):
        return False
    a, b = (normalize("NFD", word) if _HANGUL.search(other) else word for word in (one, other))
    while a and a[0] == b[:1]:
        a, b = a[1:], b[1:]
    return a[1:] == b[1:] or a[1:] == b or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
