"""The consent form: the experimenter's Markdown, filled from the study file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from cotrial.errors import CotrialError, suggestion
from cotrial.provenance import content_hash
from cotrial.tables import read_text

_PLACEHOLDER = re.compile(r"(?<!\\)\[\[((?:[^\[\]]|\[[^\[\]]*\])+)\]\](?!\()")
# An underscore inside a word is no markup, and a backslash would spoil an address in <…>.
_MARKUP = re.compile(r"[\\`*\[\]<>#|~&]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Consent:
    version: str
    agreed_at: datetime


@dataclass(frozen=True)
class ConsentForm:
    markdown: str

    @cached_property
    def placeholders(self) -> list[str]:
        """What is still to be filled in: empty fields, and notes in [[double brackets]]."""
        return list(dict.fromkeys(found.strip() for found in _PLACEHOLDER.findall(self.markdown)))

    @cached_property
    def version(self) -> str:
        """Changes with any word that a participant reads, the pay and the duration included."""
        return content_hash(self.markdown)

    @cached_property
    def html(self) -> str:
        from markdown_it import MarkdownIt

        return str(MarkdownIt("js-default").render(self.markdown))  # This preset escapes raw HTML.

    def agreement(self) -> Consent:
        return Consent(self.version, datetime.now(UTC))


def read_form(path: Path, fields: Mapping[str, str]) -> ConsentForm:
    """Read a form, putting each field's value in the place of `{{ name }}`, as plain text."""

    def value(match: re.Match[str]) -> str:
        name = match[1].strip()
        if name not in fields:
            raise CotrialError(f"{path}: there is no field '{name}'. {suggestion(name, fields)}")
        if not fields[name].strip():
            return f"[[{name} in study.toml]]"
        return _MARKUP.sub(r"\\\g<0>", fields[name])

    if not (text := read_text(path)).strip():
        raise CotrialError(f"{path} is empty, and participants need a form to agree to.")
    return ConsentForm(re.sub(r"\{\{([^{}]*)\}\}", value, text))
