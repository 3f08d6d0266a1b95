"""The plan of a study as flat facts, so that a later plan can be set against it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cotrial import __version__
from cotrial.analysis.repetition.people.preceding import ADJUSTMENTS
from cotrial.analysis.repetition.profiles import BOUND, MIN_ACCURACY
from cotrial.analysis.study.participation import Session
from cotrial.errors import CotrialError
from cotrial.provenance import content_hash, read_record, write_record
from cotrial.responses import Layout
from cotrial.stimuli.items import with_role
from cotrial.stimuli.settings import Settings
from cotrial.stimuli.study import Study

FILE = "preregistration.json"
FORMAT_VERSION = 1
LAYOUTS: tuple[Layout, ...] = ("interleaved", "blocked")
SESSION = "session."  # Starts the name of a fact that `Session` gives.

Facts = dict[str, str]

# A release that decides a result in a new way changes its line, so that stored plans differ.
_RULES = {
    "people_adjusted_for": ", ".join(ADJUSTMENTS),
    "lag_dependence": "named only where priming is shown",
    "resemblance": "most of one type are alike, most of the other unlike, and the types differ",
}
# Plans that were stored without `_RULES` had these.
_FIRST_RULES = {
    "people_adjusted_for": "position",
    "lag_dependence": "named by the lag slope alone",
    "resemblance": "most models of a type agree",
}
_DESIGN = {
    "language",
    "seed",
    "tasks",
    "models",
    "families",
    "probes",
    "timing",
    "exclusions",
    "checks",
}


@dataclass(frozen=True)
class StoredPlan:
    stored: str
    model_runs: int
    hash: str
    plan: Facts

    @property
    def is_intact(self) -> bool:
        return content_hash(self.plan) == self.hash

    @property
    def is_whole(self) -> bool:
        """The first plans had the design alone: see `design_facts`."""
        return f"{SESSION}consent_version" in self.plan

    @property
    def facts(self) -> Facts:
        return dict(_flat("analysis", _FIRST_RULES)) | self.plan

    def settings(self) -> Settings:
        """With the models and families that were planned, and defaults for all else."""
        listed = {name: json.loads(self.plan.get(name, "[]")) for name in ("models", "families")}
        return Settings.model_validate(listed)


def store_plan(study: Study, session: Session) -> StoredPlan:
    facts = design_facts(study) | further_facts(study) | session_facts(study, session)
    runs = sum(len(list(study.data.glob(f"{shelf}/*/run.json"))) for shelf in ("runs", "probes"))
    now = datetime.now(UTC).strftime("%Y-%m-%d at %H:%M UTC")
    plan = StoredPlan(now, runs, content_hash(facts), facts)
    write_record(study.folder / FILE, FORMAT_VERSION, asdict(plan))
    return plan


def stored_plan(folder: Path) -> StoredPlan | None:
    if not (path := folder / FILE).is_file():
        return None
    try:
        plan = TypeAdapter(StoredPlan).validate_python(read_record(path, FORMAT_VERSION))
        plan.settings()
    except (ValidationError, ValueError):
        raise CotrialError(f"{path} is damaged. Restore it from a backup.") from None
    return plan


def design_facts(study: Study) -> Facts:
    """The trials, the prompts and the analysis. Every stored plan has these."""
    settings = study.settings
    facts = settings.model_dump(include=_DESIGN, exclude_none=True, mode="json")
    facts["participants"] = settings.payment.participants
    facts["analysis"] = {"cotrial": __version__, "bound": BOUND, "min_accuracy": MIN_ACCURACY}
    found = dict(_flat("", facts)) | dict(_flat("analysis", _RULES))
    for name, task in study.tasks.items():
        paradigm = task.paradigm
        own = paradigm.design.model_dump(exclude={"prompt", "wordings"}, mode="json") | {
            "instructions": paradigm.instructions,
            "code": study.own_code(name),
            "targets": len(with_role(task.items, "target")),
            "measures": [measure.name for measure in paradigm.human_measures],
            "schedule": {each: task.schedule(each).hash for each in LAYOUTS},
            "wordings": {key: each.model_dump() for key, each in paradigm.wordings.items()},
        }
        found |= _flat(name, own)
    return found


def further_facts(study: Study) -> Facts:
    """The models' runs, who may take part, the pay, and the frequencies that are analysed."""
    settings = study.settings
    included: dict[str, Any] = {
        **dict.fromkeys(("title", "contact", "ethics", "stimuli_source"), True),
        "payment": {"hourly_rate", "currency"},
        "prolific": {"required", "description", "filters"},
    }
    found = dict(_flat("", settings.model_dump(include=included, mode="json")))
    for name, task in study.tasks.items():
        frequencies = {item.name: item.frequency for item in with_role(task.items, "target")}
        own = {
            "model_measure": task.paradigm.model_measure.name,
            "model_runs": {"layouts": LAYOUTS, "history": "correct", "wording": "default"},
            "frequencies": content_hash(frequencies),
        }
        found |= _flat(name, own)
    return found


def session_facts(study: Study, session: Session) -> Facts:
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
    return dict(_flat(SESSION.rstrip("."), facts))


def default_facts() -> Facts:
    return dict(_flat("", Settings().model_dump(mode="json")))


def _numbered(value: Any) -> Any:
    """So that each check and each question has facts of its own."""
    return dict(enumerate(value, 1)) if value and isinstance(value, list) else value


def _flat(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(f"{name}.{key}".lstrip("."), inner)
    else:
        yield name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
