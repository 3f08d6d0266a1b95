"""Where a study differs from its preregistration: in its files now, and in what was really done."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import ndiff

from cotrial.analysis.plans.preregistration import (
    LAYOUTS,
    SESSION,
    Facts,
    StoredPlan,
    default_facts,
    design_facts,
    further_facts,
    session_facts,
)
from cotrial.analysis.repetition.findings import Findings
from cotrial.analysis.repetition.models.cohorts import is_unusual
from cotrial.analysis.report.prose import counted, listed
from cotrial.analysis.study.participation import Participation
from cotrial.responses import Row, where
from cotrial.stimuli.model_settings import name_in_runs
from cotrial.stimuli.study import Study

UNSET = "not set"
_VERSIONS = {"consent_version": "consent form", "wording_version": "instructions and other texts"}
_DESIGN = f"{SESSION}design"
_HASHES = {_DESIGN, *(SESSION + name for name in _VERSIONS)}  # They only repeat other facts.


@dataclass(frozen=True)
class Departures:
    plan: StoredPlan
    changes: list[Row]  # what, planned and now.
    outstanding: list[str]  # Planned parts of which the study has no data.
    unchecked: str  # Why what participants read now could not be compared, if it could not.


def departures(plan: StoredPlan, study: Study, findings: Findings) -> Departures:
    planned, now, served = plan.facts, design_facts(study), findings.evidence.participation
    if plan.is_whole:
        now |= further_facts(study)
        if served.session:
            now |= session_facts(study, served.session)
        else:
            now |= {name: fact for name, fact in planned.items() if name.startswith(SESSION)}
    data = findings.tables.get("data", [])
    changes = [
        *_of_files(planned, now),
        *(_of_sessions(planned, served) if plan.is_whole else ()),
        *_of_data(planned, data),
        *_of_fits(findings.tables.get("fits", [])),
        *_of_models(plan, findings),
    ]
    unchecked = served.problem if plan.is_whole else ""
    return Departures(plan, changes, list(_outstanding(plan, data)), unchecked)


def _change(what: str, planned: object, now: object) -> Row:
    return {"what": what, "planned": str(planned), "now": str(now)}


def _of_files(planned: Facts, now: Facts) -> Iterator[Row]:
    defaults = default_facts()
    for name in {**planned, **now}:
        before, after = planned.get(name, UNSET), now.get(name, UNSET)
        # A setting that a later release brought changes nothing while it has its default.
        is_new = name not in planned and after in (defaults.get(name), "")
        if before != after and not is_new and name not in _HASHES:
            yield _change(name, *_differing_lines(before, after))


def _differing_lines(before: str, after: str) -> tuple[str, str]:
    """Of a long text, such as the consent form, only the lines that differ."""
    if "\n" not in before or "\n" not in after:
        return before, after
    lines = list(ndiff(before.split("\n"), after.split("\n")))

    def side(mark: str) -> str:
        own = [line[2:].strip() or "(a blank line)" for line in lines if line[0] == mark]
        return " … ".join(own) or "(no such line)"

    return side("-"), side("+")


def _of_sessions(planned: Facts, served: Participation) -> Iterator[Row]:
    """What was changed, and then changed back, shows only here."""
    for column, what in _VERSIONS.items():
        version = planned[SESSION + column]
        for seen, count in Counter(row[column] for row in served.participants).items():
            if seen != version:
                yield _change(f"{counted(count, 'participant')}: {what}", version, seen)
    for design in sorted(served.designs - {planned[_DESIGN]}):
        yield _change("Participants: trials, keys or timing", planned[_DESIGN], design)


def _of_data(planned: Facts, data: list[Row]) -> Iterator[Row]:
    for row in data:
        what = f"{row['agent']}, {row['task']}, {row['layout']}"
        schedule = planned.get(f"{row['task']}.schedule.{row['layout']}", UNSET)
        if row["agent_kind"] != "simulated" and row["schedule"] != schedule:
            yield _change(f"{what}: schedule", schedule, row["schedule"])
        if row["agent_kind"] == "human":
            count = str(row["participants"] + row["excluded_participants"])
            if count != planned["participants"]:
                yield _change(f"{what}: participants", planned["participants"], count)
        if row["episodes"] < (whole := row["scheduled_episodes"] or 0):
            yield _change(f"{what}, {row['history']}: episodes", whole, row["episodes"])


def _of_fits(fits: list[Row]) -> Iterator[Row]:
    for row in fits:
        if row["dropped_terms"] and row["agent_kind"] != "simulated":
            what = f"{row['agent']}, {row['task']}, {row['measure']}, {row['estimand']}"
            yield _change(f"{what}: random terms", row["dropped_terms"], "dropped")


def _of_models(plan: StoredPlan, findings: Findings) -> Iterator[Row]:
    """By the stored plan's list of models, whatever the study file lists now."""
    evidence, settings = findings.evidence, plan.settings()
    further = (record for record, _ in (*evidence.probes, *evidence.yoked))
    ran = dict.fromkeys(record["model"] for record in (*evidence.runs, *further))
    planned = dict.fromkeys(name_in_runs(name, ran) for name in settings.model_ids())
    for name in {**planned, **ran}:
        if name not in ran:
            yield _change(f"{name}: model", "to run", "not run")
        elif name not in planned:
            yield _change(f"{name}: model", UNSET, "run")
        else:
            yield from _of_runs(name, plan, where(evidence.runs, model=name))


def _of_runs(model: str, plan: StoredPlan, runs: list[Row]) -> Iterator[Row]:
    """What a planned model's runs had that the plan does not give it."""
    entries = [each for each in plan.settings().models if name_in_runs(each.id, [model]) == model]
    tunings = {each.tuning for each in entries if each.tuning}
    formats = {each.format for each in entries if each.format}
    found = {
        "history": ("correct", {run["history"] for run in runs} - {"correct"}),
        "wording": ("default", {_planned_wording(plan.plan, run) for run in runs} - {"default"}),
        "tuning": (listed(sorted(tunings)), {r["tuning"] for r in runs if tunings} - tunings),
        "format": (
            listed(sorted(formats)) or "its type's own",
            {r["format"] for r in runs if is_unusual(r | {"agent_kind": r["tuning"]})} - formats,
        ),
    }
    for what, (planned, others) in found.items():
        if others:
            yield _change(f"{model}: {what} of some runs", planned, listed(sorted(others)))


def _planned_wording(planned: Facts, run: Row) -> str:
    """Its name in the plan, by what the prompt said."""
    prefix, wordings = f"{run['task']}.wordings.", dict[str, dict[str, str]]()
    for name, text in planned.items():
        if name.startswith(prefix):
            label, _, part = name.removeprefix(prefix).partition(".")
            wordings.setdefault(label, {})[part] = text
    same = (label for label, own in wordings.items() if own.items() <= run["wording"].items())
    return next(same, "one that the plan lacks")


def _outstanding(plan: StoredPlan, data: list[Row]) -> Iterator[str]:
    """A model that has not run at all is among the changes."""
    tasks = json.loads(plan.plan["tasks"])
    if lacking := [task for task in tasks if not where(data, task=task, agent_kind="human")]:
        yield f"People: {listed(lacking)}"
    runs = where(data, history="correct", wording="default")
    ran = {row["model"] for row in data if row["history"]}
    for model in dict.fromkeys(name_in_runs(each, ran) for each in plan.settings().model_ids()):
        lacking = [
            f"{task} ({layout})"
            for task in tasks
            for layout in LAYOUTS
            if not where(runs, model=model, task=task, layout=layout)
        ]
        if lacking and model in ran and plan.is_whole:
            yield f"{model}: {listed(lacking)}"
