"""The studies that `init` starts from, a folder each, and what writing any of them takes."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from cotrial.errors import CotrialError
from cotrial.provenance import atomic_text
from cotrial.stimuli.settings import Settings
from cotrial.text import quoted

TEMPLATES = Path(__file__).parent


def refuse_existing(folder: Path, tables: Iterable[str]) -> None:
    for name in ("study.toml", "consent.md", *tables):
        if (folder / name).exists():
            raise CotrialError(f"{folder / name} already exists. Choose another folder.")


def study_language(language: str | None) -> Settings:
    """The default settings, in a language."""
    try:
        return Settings() if language is None else Settings(language=language)
    except ValidationError:
        raise CotrialError(
            f"--language takes a code such as de or pt-BR, and not {quoted(str(language))}."
        ) from None


def finish_study(folder: Path, template: Path, study_file: str) -> None:
    """study.toml comes last, so that a folder which has it is whole."""
    shutil.copyfile(template / "consent.md", folder / "consent.md")
    with (folder / ".gitignore").open("a", encoding="utf-8") as file:
        file.write("\n# Participants' data\n/data/\n")
    with atomic_text(folder / "study.toml") as file:
        file.write(study_file)
