"""Which tasks and layouts a call is about."""

from collections.abc import Sequence
from typing import TypeVar, get_args

from cotrial.errors import CotrialError, suggestion
from cotrial.responses import Layout
from cotrial.stimuli.study import Study, Task

LAYOUTS: tuple[Layout, ...] = get_args(Layout)

T = TypeVar("T", bound=str)


def one_of(name: str, value: T, choices: Sequence[str]) -> T:
    """Notebooks have no option parser to catch a typing mistake."""
    if value not in choices:
        raise CotrialError(f"There is no {name} '{value}'. {suggestion(value, choices)}")
    return value


def selected(study: Study, task: str | None, layout: Layout | None) -> list[tuple[Task, Layout]]:
    """None stands for all."""
    tasks = [study.task(task)] if task else study.tasks.values()
    layouts = [one_of("layout", layout, LAYOUTS)] if layout else LAYOUTS
    return [(each, layout) for each in tasks for layout in layouts]
