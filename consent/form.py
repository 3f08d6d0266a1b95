"""The consent form: the experimenter's Markdown, filled from the study file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from markdown_it import MarkdownIt

from cotrial.errors import CotrialError, suggestion
from cotrial.provenance import content_hash
from cotrial.tables import read_text


@dataclass(frozen=True)
class Agreement:
    version: str
    agreed_at: datetime


@dataclass(frozen=True)
class ConsentForm:
    markdown: str

    @property
    def version(self) -> str:
        """Changes with any word that a participant reads, the pay and the duration included."""
        return content_hash(self.markdown)

    def html(self) -> str:
        return str(MarkdownIt("js-default").render(self.markdown))  # This preset escapes raw HTML.

    def agreement(self) -> Agreement:
        return Agreement(self.version, datetime.now(UTC))


def read_form(path: Path, fields: Mapping[str, str]) -> ConsentForm:
    """Read a form, putting each field's value in the place of `{{ name }}`, as plain text."""

    def value(match: re.Match[str]) -> str:
        name = match[1].strip()
        if name not in fields:
            raise CotrialError(f"{path}: there is no field '{name}'. {suggestion(name, fields)}")
        return re.sub(r"[\\`*_\[\]<>#|~&]", r"\\\g<0>", fields[name])

    return ConsentForm(re.sub(r"\{\{([^{}]*)\}\}", value, read_text(path)))
