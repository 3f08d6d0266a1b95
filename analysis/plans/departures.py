"""Where a study differs from its preregistration: in its files now, and in what was really done."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import ndiff

from cotrial.analysis.base import Analysis, Plan
from cotrial.analysis.plans.preregistration import (
    SESSION,
    FlatFacts,
    StoredPlan,
    default_facts,
    design_facts,
    flat,
    further_facts,
    session_facts,
)
from cotrial.analysis.report.pages import Passage
from cotrial.analysis.report.prose import counted, listed
from cotrial.analysis.report.section import Section, merged_tables
from cotrial.analysis.study.data import StudyData
from cotrial.analysis.study.participation import Participation
from cotrial.analysis.study.series import is_unusual
from cotrial.responses import UNSCHEDULED, Row, where
from cotrial.stimuli.model_settings import name_in_runs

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
    covers: list[str]  # What each of the study's analyses has fixed in advance.
    has_imported: bool


def departures(
    plan: StoredPlan, analyses: Sequence[Analysis], sections: Sequence[Section]
) -> Departures:
    """`analyses` are those of the study's tasks, and `sections` those of its data."""
    study, served = sections[0].data.study, sections[0].data.participation
    plans, now = [analysis.plan() for analysis in analyses], design_facts(study, analyses)
    planned = _with_earlier_rules(plan.plan, plans)
    if plan.is_whole:
        now |= further_facts(study, analyses)
        if served.session:
            now |= session_facts(study, served.session)
        else:
            now |= {name: fact for name, fact in planned.items() if name.startswith(SESSION)}
    data = merged_tables(sections).get("data", [])
    changes = [
        *_of_files(planned, now, default_facts(study)),
        *(_of_sessions(planned, served) if plan.is_whole else ()),
        *_of_data(planned, data),
        *(row for section in sections for row in section.departures()),
        *_of_models(plan, [section.data for section in sections]),
    ]
    return Departures(
        plan,
        changes,
        outstanding=list(_outstanding(plan, data)),
        unchecked=served.problem if plan.is_whole else "",
        covers=[each.covers for each in plans],
        has_imported=bool(where(data, agent_kind="human", schedule=UNSCHEDULED)),
    )


def changes_passage(found: Departures | None) -> Passage:
    """The report's part on the preregistration, which a study may lack."""
    tables = {"changes": found.changes} if found and found.changes else {}
    return Passage("plans/changes.html", tables, {"departures": found})


def change(what: str, planned: object, now: object) -> Row:
    return {"what": what, "planned": str(planned), "now": str(now)}


def _with_earlier_rules(stored: FlatFacts, plans: Sequence[Plan]) -> FlatFacts:
    """Only a plan that was stored for an analysis had that analysis's earlier rules."""
    earlier = FlatFacts()
    for each in plans:
        if flat("analysis", each.rules).keys() & stored.keys():
            earlier |= flat("analysis", each.earlier_rules)
    return earlier | stored


def _of_files(planned: FlatFacts, now: FlatFacts, defaults: FlatFacts) -> Iterator[Row]:
    for name in {**planned, **now}:
        before, after = planned.get(name, UNSET), now.get(name, UNSET)
        # A setting that a later release brought changes nothing at its default.
        is_new = name not in planned and after in (defaults.get(name), "")
        if before != after and not is_new and name not in _HASHES:
            yield change(name, *_differing_lines(before, after))


def _differing_lines(before: str, after: str) -> tuple[str, str]:
    """Of a long text, such as the consent form, only the lines that differ."""
    if "\n" not in before or "\n" not in after:
        return before, after
    lines = list(ndiff(before.split("\n"), after.split("\n")))

    def side(mark: str) -> str:
        own = [line[2:].strip() or "(a blank line)" for line in lines if line[0] == mark]
        return " … ".join(own) or "(no such line)"

    return side("-"), side("+")


def _of_sessions(planned: FlatFacts, served: Participation) -> Iterator[Row]:
    """What was changed, and then changed back, shows only here."""
    for column, what in _VERSIONS.items():
        version = planned[SESSION + column]
        for seen, count in Counter(row[column] for row in served.participants).items():
            if seen != version:
                yield change(f"{counted(count, 'participant')}: {what}", version, seen)
    for design in sorted(served.designs - {planned[_DESIGN]}):
        yield change("Participants: trials, keys or timing", planned[_DESIGN], design)


def _of_data(planned: FlatFacts, data: list[Row]) -> Iterator[Row]:
    for row in data:
        what = f"{row['agent']}, {row['task']}, {row['layout']}"
        schedule = planned.get(f"{row['task']}.schedule.{row['layout']}", UNSET)
        if row["agent_kind"] != "simulated" and row["schedule"] != schedule:
            yield change(f"{what}: schedule", schedule, row["schedule"])
        if row["agent_kind"] == "human":
            count = str(row["participants"] + row["excluded_participants"])
            if count != planned["participants"]:
                yield change(f"{what}: participants", planned["participants"], count)
        if row["episodes"] < (whole := row["scheduled_episodes"] or 0):
            yield change(f"{what}, {row['history']}: episodes", whole, row["episodes"])


def _of_models(plan: StoredPlan, data: Sequence[StudyData]) -> Iterator[Row]:
    """By the stored plan's list of models, whatever the study file lists now."""
    settings, runs = plan.settings(), [run for each in data for run in each.runs]
    ran = dict.fromkeys(record["model"] for each in data for record in each.records)
    planned = dict.fromkeys(name_in_runs(name, ran) for name in settings.model_ids())
    for name in {**planned, **ran}:
        if name not in ran:
            yield change(f"{name}: model", "to run", "not run")
        elif name not in planned:
            yield change(f"{name}: model", UNSET, "run")
        else:
            yield from _of_runs(name, plan, where(runs, model=name))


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
            yield change(f"{model}: {what} of some runs", planned, listed(sorted(others)))


def _planned_wording(planned: FlatFacts, run: Row) -> str:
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
            for layout in json.loads(plan.plan.get(f"{task}.model_runs.layouts", "[]"))
            if not where(runs, model=model, task=task, layout=layout)
        ]
        if lacking and model in ran:
            yield f"{model}: {listed(lacking)}"
