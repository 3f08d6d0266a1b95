"""Everything that the report says, worked out and laid out as tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from cotrial.analysis.inference.workers import results_of
from cotrial.analysis.repetition import dialogue
from cotrial.analysis.repetition.descriptives import described
from cotrial.analysis.repetition.estimates import (
    estimands,
    estimated,
    named,
    profile_only,
    with_wrong_answers,
)
from cotrial.analysis.repetition.frequency import frequency_effect, zipf_values
from cotrial.analysis.repetition.models import controls, scale
from cotrial.analysis.repetition.models.cohorts import (
    cohorts,
    corrected_over_models,
    is_unusual,
    variants,
)
from cotrial.analysis.repetition.models.omnibus import RANK, type_comparison, with_ranks
from cotrial.analysis.repetition.people.cloze_norms import observed_norms
from cotrial.analysis.repetition.people.exclusions import apply_exclusions
from cotrial.analysis.repetition.people.linking import linked
from cotrial.analysis.repetition.people.preceding import PRECEDING_COLUMNS
from cotrial.analysis.repetition.people.simple import simple_models
from cotrial.analysis.repetition.priming import ESTIMANDS
from cotrial.analysis.repetition.probes.stored import Probes
from cotrial.analysis.repetition.profiles import UNABLE
from cotrial.analysis.repetition.resemblance import Result, resemblance
from cotrial.analysis.study.participation import Participation
from cotrial.analysis.study.series import IDENTITY, Series, grouped, split_series
from cotrial.progress import Progress
from cotrial.responses import Row, Tables, where
from cotrial.stimuli.items import Item
from cotrial.stimuli.paradigms.base import Outline
from cotrial.stimuli.settings import Settings

_SPREAD_FROM_COST = 400_000
_FIT_COST = 3000  # In rows of people's trials: what any fit costs, however small.
_MOST_WIDENING = 3  # An adjustment that widens the interval more has little data to go on.


@dataclass(frozen=True)
class Evidence:
    settings: Settings
    outlines: Mapping[str, Outline]
    items: Mapping[str, Sequence[Item]]
    responses: pd.DataFrame
    runs: Sequence[dict[str, Any]] = ()  # The record of each model run.
    probes: Sequence[tuple[dict[str, Any], pd.DataFrame]] = ()
    yoked: Sequence[tuple[Row, pd.DataFrame]] = ()  # A run's names, and its score on each trial.
    families: Mapping[str, str] = field(default_factory=dict)  # By model.
    bases: Mapping[str, str] = field(default_factory=dict)  # By instruct model.
    convergence: dict[str, Row] = field(default_factory=dict)
    episodes: Mapping[str, int] = field(default_factory=dict)  # In each schedule, by its hash.
    keys: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By task.
    participation: Participation = field(default_factory=Participation)


class _Job(NamedTuple):
    cost: float
    work: Callable[[], Tables]


class Findings:
    def __init__(self, evidence: Evidence, progress: Progress) -> None:
        self.evidence, self.tables = evidence, Tables()
        self.series: list[Series] = []
        self._people: dict[Series, tuple[Series, list[Row]]] = {}  # Before exclusions, and those.
        for each in split_series(evidence.responses, evidence.outlines, evidence.runs):
            if each.is_people:
                kept, removed = apply_exclusions(each, evidence.settings.exclusions)
                self._people[kept] = each, removed
            self.series.append(kept if each.is_people else each)
        self.variants = variants(self.series)
        self.probes = Probes(evidence.probes, evidence.outlines)
        self._zipf = {
            own[0].task: zipf_values(
                {
                    w
                    for each in own
                    for w in each.rows["item"][each.rows["role"] == "target"].unique()
                },
                evidence.items.get(own[0].task, ()),
                evidence.settings.language,
            )
            for own in grouped(self.series, "task")
        }
        self._work([*self._of_series(), *self._of_models(), *self._of_yoked()], progress)
        self._correct()
        self._qualify()
        self._compare()

    def _work(self, jobs: list[_Job], progress: Progress) -> None:
        """The longest jobs start first, and the tables keep the jobs' own order."""
        order = sorted(range(len(jobs)), key=lambda index: -jobs[index].cost)
        done, total, found = 0.0, sum(job.cost for job in jobs), {}
        progress("Fitting", 0, round(total))
        results = results_of((jobs[index].work for index in order), total > _SPREAD_FROM_COST)
        for index, tables in zip(order, results, strict=True):
            found[index] = tables
            progress("Fitting", round(done := done + jobs[index].cost), round(total))
        for _, tables in sorted(found.items()):
            for name, rows in tables.items():
                if rows:
                    self.tables.setdefault(name, []).extend(rows)

    def _of_series(self) -> Iterator[_Job]:
        for each in self.series:
            unexcluded, removed = self._people.get(each, (each, []))
            yield _Job(len(each.rows) / 10, partial(described, each, removed))
            lean = _lean(each)
            cost = _FIT_COST + len(lean.rows) * each.is_people
            for measure in each.measures:
                for estimand in estimands(each):
                    job = partial(estimated, lean, measure, estimand)
                    yield _Job(cost * (4 if measure.binary else 1), job)
            if each in self.variants:
                continue
            yield _Job(2 * cost, partial(frequency_effect, lean, self._zipf[each.task]))
            if each.is_people:
                whole, measure = _lean(apply_exclusions(unexcluded, None)[0]), each.measures[0]
                yield _Job(cost, partial(simple_models, whole))
                yield _Job(cost, partial(with_wrong_answers, lean))
                check = partial(profile_only, "without_exclusions", whole, measure)
                if not each.is_choice and (items := self.evidence.items.get(each.task)):
                    yield _Job(cost / 10, partial(_norms, each, unexcluded, items))
            else:
                check = partial(profile_only, "ranks", with_ranks(lean), RANK)
            yield from (_Job(cost, partial(check, estimand)) for estimand in ESTIMANDS)

    def _of_models(self) -> Iterator[_Job]:
        evidence = self.evidence
        lean = {each: _lean(each) for each in self.series if not each.is_people}
        models = list(lean.values())
        parameters = {run["run"]: run["parameters"] for run in evidence.runs if "parameters" in run}
        changed = {lean[each] for each, (change, _) in self.variants.items() if change == "wording"}
        for cohort in cohorts(each for each in models if each not in changed):
            yield _Job(4 * _FIT_COST * len(cohort), partial(type_comparison, cohort))
            if cohort[0].history != "correct":
                continue
            for family, own in scale.families_in(cohort, evidence.families, parameters):
                probed = {s.run: scale.mean_attention(p) for s in own if (p := self.probes.of(s))}
                job = partial(scale.scaling, family, own, parameters, probed)
                yield _Job(3 * _FIT_COST * len(own), job)
        pairs = [
            (change, lean[s], lean[standard]) for s, (change, standard) in self.variants.items()
        ]
        pairs += [("tuning", *pair) for pair in controls.tuning_pairs(models, evidence.bases)]
        yield from (_Job(2 * _FIT_COST, partial(controls.difference, *pair)) for pair in pairs)
        for group in controls.wording_groups(models):
            yield _Job(2 * _FIT_COST * len(group), partial(controls.wording_test, group))
        yield from (_Job(2 * _FIT_COST, job) for job in self.probes.jobs())

    def _of_yoked(self) -> Iterator[_Job]:
        for people in (each for each in self.series if each.is_people):
            for model, scores in self.evidence.yoked:
                if (model["task"], model["participant_kind"]) == (people.task, people.agent_kind):
                    job = partial(linked, _lean(people), model, scores, self._zipf[people.task])
                    yield _Job(_FIT_COST + len(scores), job)

    def _correct(self) -> None:
        """Benjamini and Hochberg's correction, over the models that took the same test."""
        for table in ("estimates", "frequency", "remap"):
            rows = [row for row in self.tables.get(table, ()) if row["history"] and "p" in row]
            for row, p in zip(rows, corrected_over_models(rows), strict=True):
                row["p_fdr"] = p

    def _qualify(self) -> None:
        """Mark the controls' rows, and say of each profile what it rests on."""
        changes = {_key(s.identity()): change for s, (change, _) in self.variants.items()}
        for table in ("profiles", "estimates", "data", "accuracy", "priming_by_lag"):
            for row in self.tables.get(table, ()):
                row["control_of"] = changes.get(_key(row), "")
        data = {_key(row): row for row in self.tables.get("data", ())}
        for row in data.values():
            whole = self.evidence.episodes.get(row["schedule"]) if row["history"] else None
            row["scheduled_episodes"] = whole
        profiles = self.tables.get("profiles", [])
        raw = {(_key(row), row["measure"]): row for row in where(profiles, estimand="raw")}
        choosing = {_key(s.identity()) for s in self.series if s.is_people and s.is_choice}
        for row in profiles:
            counts = data[_key(row)]
            row |= {name: counts[name] for name in ("episodes", "scheduled_episodes")}
            row["extrapolated"] = int(_is_extrapolated(row, raw[_key(row), row["measure"]], counts))
            if row["extrapolated"] and row["profile"] != UNABLE:
                row["profile"] = "undetermined"
            row["keys_unknown"] = int(_key(row) in choosing and _lacks_keys(row))

    def _compare(self) -> None:
        """Set the headline profiles beside one another."""
        results = {each: self._result(each) for each in self.series if each not in self.variants}
        self.headline = _headlines([result.row for result in results.values()])
        people = [result for each, result in results.items() if each.is_people]
        runs = [[results[s] for s in own if s in results] for own in cohorts(self.series)]
        models = {each.agent: each.model for each in self.series}
        compared = {
            "resemblance": resemblance(people, runs),
            "priming_and_convergence": dialogue.beside(
                self.headline, self.evidence.convergence, models
            ),
        }
        self.tables |= {name: rows for name, rows in compared.items() if rows}

    def _result(self, series: Series) -> Result:
        wanted = named(series, series.measures[0], "adjusted")
        [row] = where(self.tables["profiles"], **wanted)
        return Result(row, where(self.tables.get("priming_by_lag", ()), **wanted))


def _key(row: Row) -> tuple[str, ...]:
    return tuple(row[name] for name in IDENTITY)


def _is_extrapolated(row: Row, raw: Row, counts: Row) -> bool:
    """People's adjusted priming, where repeats and first presentations hardly share a place."""
    if row["history"] or row["estimand"] != "adjusted" or row["problem"]:
        return False
    widened = not raw["problem"] and row["se"] > _MOST_WIDENING * raw["se"]
    return widened or not counts["repeats_at_positions_of_firsts"]


def _lacks_keys(row: Row) -> bool:
    """Repeating a key can pass for priming that decays, unless the fit allows for it."""
    return bool(row["adjusted_for"]) and "keys" not in row["adjusted_for"].split()


def _headlines(profiles: Sequence[Row]) -> list[Row]:
    """One for each agent and task. Of a model's runs it is the most standard one that has an
    estimate: interleaved if it has that, and then the longest."""

    def distance(row: Row) -> tuple[float, ...]:
        setting = row["history"] == "own", row["wording"] not in ("", "default"), is_unusual(row)
        return bool(row["problem"]), *setting, row["layout"] == "blocked", -row["episodes"]

    best: dict[tuple[str, ...], Row] = {}
    for row in (row for row in profiles if row["history"] != "placeholder"):
        key = row["task"], row["agent_kind"], row["model" if row["history"] else "agent"]
        best[key] = min(best.get(key, row), row, key=distance)
    return list(best.values())


def _lean(series: Series) -> Series:
    """What a fit needs, since it may have to be sent to another process."""
    names = ["item", "role", "answer", "list", "episode", "position", "exposure", "lag", "correct"]
    paradigm, rows = series.paradigm, series.rows
    if series.is_people:
        names += ["agent", "list_position", *PRECEDING_COLUMNS]
    else:
        names.append("logprob_isolated")
    names += [m.column for m in (*paradigm.human_measures, paradigm.model_measure)]
    return replace(series, rows=rows.loc[rows["role"] != "filler", list(dict.fromkeys(names))])


def _norms(series: Series, unexcluded: Series, items: Sequence[Item]) -> Tables:
    """Simulated answers never share a file with people's, and nor do two schedules'."""
    kind = "_simulated" if series.agent_kind == "simulated" else ""
    other = f"_{series.schedule[:6]}" if series.agent != series.model else ""
    return {f"{series.task}_norms{kind}{other}": list(observed_norms(series, unexcluded, items))}
