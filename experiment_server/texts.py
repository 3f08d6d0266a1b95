"""What participants read: the built-in texts, with any that the study replaces."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from cotrial.errors import CotrialError, suggestion
from cotrial.stimuli.settings import read_toml

if TYPE_CHECKING:
    from babel import Locale

FILE = "texts.toml"
Text = str | list[str]  # A line, or paragraphs.
_FIELD = re.compile(r"\{([a-z]+)\}")


def locale_of(language: str) -> "Locale":
    """English, for a language whose conventions are not known."""
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(language, sep="-")
    except (UnknownLocaleError, ValueError):
        return Locale("en")


def amount(money: float, language: str) -> str:
    """With the language's decimal mark."""
    from babel.numbers import format_decimal

    return format_decimal(money, "0.00", locale_of(language))


class Texts:
    def __init__(self, folder: Path, contact: str, debrief: Sequence[str] = ()) -> None:
        """`debrief` is that of the study's designs, if they have one."""
        self._texts = _flat(Path(__file__).with_name(FILE))
        if debrief:
            self._texts["debrief.text"] = list(debrief)
        if (path := folder / FILE).exists():
            for key, text in _flat(path).items():
                self._texts[key] = self._checked(path, key, text)
        self.contact = contact or self._texts["common.contact"]

    def on_record(self, on_screens: Collection[str]) -> dict[str, Text]:
        """All but the directions for screens that the study lacks: a release that adds a screen
        must not seem to have changed what its participants read."""
        if unknown := sorted(set(on_screens) - self._texts.keys()):
            raise CotrialError(
                f"A screen's caption names the text '{unknown[0]}', which {FILE} does not have. "
                "Name a key of its [task] section."
            )
        return {k: t for k, t in self._texts.items() if k in on_screens or not k.startswith("how.")}

    def plain(self, key: str) -> str:
        """A line for the page's script, which puts it in as text."""
        return self.line(key).unescape()

    def line(self, key: str, **fields: object) -> Markup:
        return self._filled(str(self._texts[key]), fields)

    def paragraphs(self, section: str) -> list[Markup]:
        return [self._filled(text, {}) for text in self._texts[f"{section}.text"]]

    def _filled(self, text: str, fields: dict[str, object]) -> Markup:
        """A field without a value is left for the page's script to fill."""
        values = {"contact": self.contact, **fields}

        def value(match: re.Match[str]) -> str:
            return escape(values.get(match[1], Markup(f'<span data-field="{match[1]}"></span>')))

        return Markup(_FIELD.sub(value, escape(text)))

    def _checked(self, path: Path, key: str, text: object) -> Text:
        if key not in self._texts:
            raise CotrialError(f"{path}: there is no text '{key}'. {suggestion(key, self._texts)}")
        several = isinstance(self._texts[key], list)
        texts = text if several and isinstance(text, list) else [text]
        if not all(isinstance(each, str) for each in texts):
            raise CotrialError(f"{path}: {key} should be text, in quotation marks.")
        given, wanted = ({*_FIELD.findall(str(t))} - {"contact"} for t in (text, self._texts[key]))
        if given != wanted:
            fields = ", ".join(f"{{{name}}}" for name in sorted(wanted)) or "no field"
            raise CotrialError(f"{path}: {key} should have {fields}, apart from {{contact}}.")
        return list(map(str, texts)) if several else str(text)


def _flat(path: Path) -> dict[str, Text]:
    return {
        f"{section}.{key}" if key else section: text
        for section, texts in read_toml(path).items()
        for key, text in (texts.items() if isinstance(texts, dict) else [("", texts)])
    }
