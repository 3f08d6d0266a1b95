"""Comparing users' text in any language, and quoting a little of it in messages."""

from collections.abc import Iterable
from itertools import groupby
from unicodedata import category, normalize

_MOST_QUOTED = 40  # Characters.
_MOST_LISTED = 240

# Other shapes of the same letters. As a capital, sigma gets the shape that its place calls for.
_SHAPES = str.maketrans(
    {"İ": "i", "σ": "Σ", "ς": "Σ", "ſ": "s", "µ": "μ"}
    | {ligature: normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄﬅﬆ"}
)
_WITH_DOTLESS_I = ("tr", "az")
_JOINERS = "\u200c\u200d"  # Inside words of Persian and of Indian languages.


def trimmed(cell: str) -> str:
    return normalize("NFC", " ".join(cell.split()))


def folded(text: str, language: str = "") -> str:
    """In small letters, for comparing. Unlike `str.casefold`, it keeps Maße apart from Masse and,
    in Turkish, Sır and SIR apart from sir."""
    if language and language.partition("-")[0].lower() in _WITH_DOTLESS_I:
        text = normalize("NFC", text).replace("I", "ı")
    if text.isascii():
        return text.lower()
    return normalize("NFC", normalize("NFC", text).translate(_SHAPES).lower())


def _is_letter(character: str) -> bool:
    """The vowels of Hindi and Thai are marks, which `str.isalpha` and `\\w` leave out."""
    return character.isalpha() or category(character)[0] == "M" or character in _JOINERS


def is_word(text: str) -> bool:
    return text[:1].isalpha() and all(map(_is_letter, text))


def words_in(text: str) -> list[str]:
    """The runs of letters in a text, folded. `dog's` and `dog-eared` both hold `dog`."""
    return ["".join(run) for letters, run in groupby(folded(text), _is_letter) if letters]


def bare(text: str, language: str = "") -> str:
    """Folded, without the spaces and punctuation around it."""
    text = folded(text, language)
    places = [place for place, character in enumerate(text) if character.isalnum()]
    if not places:
        return ""
    end = places[-1] + 1
    while end < len(text) and category(text[end])[0] == "M":
        end += 1
    return text[places[0] : end]


def letters_and_digits(text: str) -> str:
    return "".join(each for each in folded(text) if each.isalnum() or category(each)[0] == "M")


def shortened(text: str) -> str:
    """A few words at most, with control characters spelled out, which a terminal would obey."""
    shown = "".join(
        repr(character)[1:-1] if category(character) in ("Cc", "Cs") else character
        for character in text[:_MOST_QUOTED]
    )
    return f"{shown}…" if len(text) > _MOST_QUOTED else shown


def quoted(text: str) -> str:
    return f"'{shortened(text)}'"


def first_few(texts: Iterable[str], separator: str = ", ") -> str:
    """As many as fit on about three lines."""
    shown: list[str] = []
    for text in map(shortened, texts):
        if len(separator.join([*shown, text])) > _MOST_LISTED:
            return f"{separator.join(shown)}, and others"
        shown.append(text)
    return separator.join(shown)
