"""The plan of a study as flat facts, so that a later plan can be set against it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from cotrial import __version__
from cotrial.analysis.base import Analysis
from cotrial.analysis.report.pages import write_page
from cotrial.analysis.report.sources import stimuli_source
from cotrial.analysis.study.participation import SessionTerms
from cotrial.errors import CotrialError
from cotrial.provenance import content_hash, read_record, write_record
from cotrial.responses import Layout
from cotrial.stimuli.settings import Settings
from cotrial.stimuli.study import Study, Task
from cotrial.stimuli.task_settings import TaskSettings

FILE = "preregistration.json"
FORMAT_VERSION = 1
SESSION = "session."  # Starts the name of a fact that `SessionTerms` gives.

FlatFacts = dict[str, str]

_DESIGN = {"language", "seed", "tasks", "models", "families", "timing", "exclusions", "checks"}
# A task's section inherits the keys of every design.
_KEYS_OF_DESIGNS = {
    key
    for keys in TaskSettings.__bases__
    if issubclass(keys, BaseModel)
    for key in keys.model_fields
}


@dataclass(frozen=True)
class StoredPlan:
    stored: str
    model_runs: int
    hash: str
    plan: FlatFacts

    @property
    def is_intact(self) -> bool:
        return content_hash(self.plan) == self.hash

    @property
    def is_whole(self) -> bool:
        """The first plans had the design alone: see `design_facts`."""
        return f"{SESSION}consent_version" in self.plan

    def settings(self) -> Settings:
        """With the models and families that were planned, and defaults for all else."""
        listed = {name: json.loads(self.plan.get(name, "[]")) for name in ("models", "families")}
        return Settings.model_validate(listed)


def store_plan(study: Study, analyses: Sequence[Analysis], session: SessionTerms) -> StoredPlan:
    facts = design_facts(study, analyses) | further_facts(study, analyses)
    facts |= session_facts(study, session)
    runs = sum(len(list(study.data.glob(f"{shelf}/*/run.json"))) for shelf in ("runs", "probes"))
    now = datetime.now(UTC).strftime("%Y-%m-%d at %H:%M UTC")
    plan = StoredPlan(now, runs, content_hash(facts), facts)
    write_record(study.folder / FILE, FORMAT_VERSION, asdict(plan))
    return plan


def write_preregistration(
    study: Study,
    analyses: Sequence[Analysis],
    session: SessionTerms,
    tunings: Mapping[str, str | None],
) -> Path:
    """Store the plan, and give the page that states it."""
    record = store_plan(study, analyses, session)
    source = stimuli_source(study.settings.stimuli_source, study.tasks)
    is_shared = len(analyses) > 1  # A single design opens its own paragraph with it.
    return write_page(
        study.folder / "preregistration",
        "plans/preregistration.html",
        {},
        {},
        settings=study.settings,
        topics=[analysis.topic for analysis in analyses],
        passages=[analysis.preregistration(tunings) for analysis in analyses],
        source="" if is_shared else source,
        shared_source=source if is_shared else "",
        session=session,
        record=record,
        plan=record.plan,
        tunings=tunings,
    )


def stored_plan(folder: Path) -> StoredPlan | None:
    if not (path := folder / FILE).is_file():
        return None
    try:
        plan = TypeAdapter(StoredPlan).validate_python(read_record(path, FORMAT_VERSION))
        plan.settings()
    except (ValidationError, ValueError):
        raise CotrialError(f"{path} is damaged. Restore it from a backup.") from None
    return plan


def design_facts(study: Study, analyses: Sequence[Analysis]) -> FlatFacts:
    """The trials, the prompts and the analysis. Every stored plan has these."""
    settings, plans = study.settings, [analysis.plan() for analysis in analyses]
    included = _DESIGN.union(*(plan.settings for plan in plans))
    facts = settings.model_dump(include=included, exclude_none=True, mode="json")
    facts["participants"] = settings.payment.participants
    facts["analysis"] = {"cotrial": __version__}
    for plan in plans:
        facts["analysis"] |= plan.rules
    found = flat("", facts)
    for analysis, plan in zip(analyses, plans, strict=True):
        for name, task in analysis.tasks.items():
            paradigm = task.paradigm
            own = _section_of(task, analysis) | {
                "instructions": paradigm.instructions,
                "code": study.own_code(name),
                **plan.of_tasks.get(name, {}),
                "measures": [measure.name for measure in paradigm.human_measures],
                "schedule": {each: task.schedule(each).hash for each in _layouts(task)},
                "wordings": {key: each.model_dump() for key, each in paradigm.wordings.items()},
            }
            found |= flat(name, own)
    return found


def further_facts(study: Study, analyses: Sequence[Analysis]) -> FlatFacts:
    """The models' runs, who may take part, the pay, and what is analysed of the items' tables."""
    included: dict[str, Any] = {
        **dict.fromkeys(("title", "contact", "ethics", "stimuli_source"), True),
        "payment": {"hourly_rate", "currency"},
        "prolific": {"required", "description", "filters"},
    }
    found = flat("", study.settings.model_dump(include=included, mode="json"))
    for analysis in analyses:
        of_tables = analysis.plan().of_tables
        for name, task in analysis.tasks.items():
            runs = {"layouts": _layouts(task), "history": "correct", "wording": "default"}
            own = {"model_measure": task.paradigm.model_measure.name, "model_runs": runs}
            found |= flat(name, {**own, **of_tables.get(name, {})})
    return found


def session_facts(study: Study, session: SessionTerms) -> FlatFacts:
    payment = study.settings.payment
    elsewhere = ("title", "instructions")  # Each is a fact already.
    facts = {
        "minutes": session.minutes,
        "pay": f"{payment.for_minutes(session.minutes):.2f} {payment.currency}",
        "consent_form": session.consent_form,
        **{name: _numbered(own) for name, own in session.wording.items() if name not in elsewhere},
        "consent_version": session.consent_version,
        "wording_version": session.wording_version,
        "design": session.design,
    }
    return flat(SESSION.rstrip("."), facts)


def default_facts(study: Study) -> FlatFacts:
    """What each setting is where the study file leaves it out."""
    found = flat("", Settings().model_dump(mode="json"))
    for name, section in study.settings.paradigms.items():
        found |= flat(name, type(section)(file=section.file).model_dump(mode="json"))
    return found


def flat(name: str, value: object) -> FlatFacts:
    """A fact for each of its leaves, named by the keys that lead there."""
    if not isinstance(value, Mapping):
        return {name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}
    found: FlatFacts = {}
    for key, inner in value.items():
        found |= flat(f"{name}.{key}".lstrip("."), inner)
    return found


def _section_of(task: Task, analysis: Analysis) -> dict[str, object]:
    """The task's keys, without the other design's, and without `items` unless that is set."""
    section = task.paradigm.design
    left_out = {"prompt", "wordings"} | (_KEYS_OF_DESIGNS - analysis.task_keys.model_fields.keys())
    if not section.items:
        left_out.add("items")
    return section.model_dump(exclude=left_out, mode="json")


def _layouts(task: Task) -> tuple[Layout, ...]:
    """People's first."""
    return tuple(sorted(task.design.layouts, key=lambda layout: layout != "interleaved"))


def _numbered(value: Any) -> Any:
    """So that each check and each question has facts of its own."""
    return dict(enumerate(value, 1)) if value and isinstance(value, list) else value
