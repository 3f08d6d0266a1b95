"""A paradigm from a study's own Python file."""

import inspect
import runpy
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cotrial.errors import CotrialError
from cotrial.responses import NUMERIC_COLUMNS
from cotrial.stimuli.items import Item
from cotrial.stimuli.paradigms.base import BLANK, Paradigm
from cotrial.tables import Record
from cotrial.text import quoted

_DECLARED = ("title", "response_kind", "file", "columns", "human_measures", "model_measure")


def own_paradigm(name: str, path: Path) -> type[Paradigm]:
    """The file is run, as any script of the study's author would be. It is never imported, so its
    name can hide no module, and its class travels to other processes whole."""
    if not path.is_file():
        raise CotrialError(f"study.toml, paradigms.{name}: there is no file {path}.")
    with explained(path):
        defined = runpy.run_path(str(path))
    kinds = (k for k in defined.values() if inspect.isclass(k) and issubclass(k, Paradigm))
    kind = next((k for k in kinds if getattr(k, "name", None) == name), None)
    if kind is None:
        raise CotrialError(f'{path} needs a subclass of Paradigm with name = "{name}".')
    missing = [each for each in _DECLARED if not hasattr(kind, each)]
    if missing := [*missing, *sorted(kind.__abstractmethods__)]:
        raise CotrialError(f"{path}: {kind.__name__} lacks {', '.join(missing)}.")
    if problem := _problem(kind):
        raise CotrialError(f"{path}: {problem}.")

    def checked_items(paradigm: Paradigm, records: Sequence[Record]) -> list[Item]:
        with explained(path):
            refuse_unusable(paradigm, items := list(paradigm.items(records)))
        return items

    return type(kind.__name__, (kind,), {"checked_items": checked_items})


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """A mistake in the study's own code, as one line that says where it is."""
    try:
        yield
    except CotrialError:
        raise
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = f", line {frames[-1].lineno}" if frames else ""
        raise CotrialError(f"{path}{line}: {type(error).__name__}: {error}") from error


def refuse_unusable(paradigm: Paradigm, items: list[Item]) -> None:
    """What the built-in paradigms see to as they read each row."""
    for item in items:
        problems = {
            "has no name. Columns are named in small letters": not item.name,
            "needs its `texts` as a tuple of texts, as in (word,)": isinstance(item.texts, str)
            or not all(item.texts),
        }
        if options := paradigm.options:
            wrong = (
                f"has the answer {quoted(str(item.answer))}, which is not {' or '.join(options)}"
            )
            problems[wrong] = item.answer not in options
            problems["needs its answer as its `category`"] = item.category != item.answer
        else:
            problems[f"needs one blank ({BLANK}) in each text"] = any(
                t.count(BLANK) != 1 for t in item.texts
            )
        if problem := next((text for text, found in problems.items() if found), None):
            raise CotrialError(f"{paradigm.file}: the item {quoted(str(item.name))} {problem}.")


def _problem(kind: type[Paradigm]) -> str:
    for name in ("columns", "human_measures", "options", "keys"):
        if not isinstance(getattr(kind, name), tuple | list):
            return f"`{name}` must be a tuple. One with a single entry needs a comma, as in (x,)"
    if kind.response_kind not in ("choice", "text"):
        return 'response_kind must be "choice" or "text"'
    if kind.response_kind == "choice" and not 2 <= len(kind.options) == len(set(kind.keys)):
        return "a choice needs two `options` or more, and as many different `keys`"
    if not all(len(key) == 1 and key.isascii() and key.islower() for key in kind.keys):
        return "`keys` must be letters from a to z"
    for measure in (*kind.human_measures, kind.model_measure):
        if measure.column not in NUMERIC_COLUMNS or not measure.name.isidentifier():
            return f"the measure '{measure.name}' needs a one-word name, and a column of numbers"
    return "" if kind.human_measures else "it needs at least one of `human_measures`"
