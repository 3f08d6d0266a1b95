"""Every fit of a repetition study, as jobs that do not depend on one another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cotrial.analysis.inference.workers import FIT_COST, Job
from cotrial.analysis.repetition.descriptives import described
from cotrial.analysis.repetition.estimates import (
    estimands,
    estimated,
    profile_only,
    with_wrong_answers,
)
from cotrial.analysis.repetition.frequency import frequency_effect, zipf_values
from cotrial.analysis.repetition.models import controls, scale
from cotrial.analysis.repetition.models.cohorts import (
    cohorts,
    variants,
)
from cotrial.analysis.repetition.models.omnibus import RANK, type_comparison, with_ranks
from cotrial.analysis.repetition.people.cloze_norms import observed_norms
from cotrial.analysis.repetition.people.exclusions import apply_exclusions
from cotrial.analysis.repetition.people.linking import linked
from cotrial.analysis.repetition.people.preceding import PRECEDING_COLUMNS
from cotrial.analysis.repetition.people.simple import simple_models
from cotrial.analysis.repetition.priming import ESTIMANDS
from cotrial.analysis.repetition.probes.stored import StoredProbes
from cotrial.analysis.study.data import StudyData
from cotrial.analysis.study.series import Series, grouped, split_series
from cotrial.responses import Row, Tables
from cotrial.stimuli.items import Item
from cotrial.stimuli.model_settings import name_in_runs


@dataclass(frozen=True)
class PrimingData:
    """A study's data, in the series that are analysed."""

    stored: StudyData
    series: list[Series]  # After exclusions.
    unexcluded: Mapping[Series, Series]  # For each series of people.
    removed: Mapping[Series, list[Row]]  # Their rows of the exclusions table.
    variants: Mapping[Series, tuple[str, Series]]  # What a run changes, and in which standard run.
    probes: StoredProbes


def priming_data(stored: StudyData) -> PrimingData:
    outlines, limits = stored.study.outlines, stored.study.settings.exclusions
    series, unexcluded, removed = [], {}, {}
    for each in split_series(stored.responses, outlines, stored.runs):
        kept = each
        if each.is_people:
            kept, counts = apply_exclusions(each, limits)
            unexcluded[kept], removed[kept] = each, counts
        series.append(kept)
    probes = StoredProbes(stored.probes, outlines)
    return PrimingData(stored, series, unexcluded, removed, variants(series), probes)


def all_jobs(data: PrimingData) -> list[Job]:
    zipf = {own[0].task: _frequencies(own, data.stored) for own in grouped(data.series, "task")}
    return [
        *(job for each in data.series for job in _of_series(each, data, zipf[each.task])),
        *_between_models(data),
        *(Job(2 * FIT_COST, work) for work in data.probes.jobs()),
        *_of_yoked(data, zipf),
    ]


def _items(task: str, stored: StudyData) -> Sequence[Item]:
    """An imported task has none."""
    return stored.study.tasks[task].items if task in stored.study.tasks else ()


def _frequencies(series: list[Series], stored: StudyData) -> dict[str, float]:
    """Of one task's targets."""
    targets = (each.rows.loc[each.rows["role"] == "target", "item"] for each in series)
    words = {word for own in targets for word in own.unique()}
    return zipf_values(words, _items(series[0].task, stored), stored.study.settings.language)


def _of_series(series: Series, data: PrimingData, zipf: Mapping[str, float]) -> Iterator[Job]:
    yield Job(len(series.rows) / 10, partial(described, series, data.removed.get(series, [])))
    fitted = _for_fitting(series)
    cost = FIT_COST + len(fitted.rows) if series.is_people else FIT_COST
    for measure in series.measures:
        for estimand in estimands(series):
            work = partial(estimated, fitted, measure, estimand)
            yield Job(4 * cost if measure.binary else cost, work)
    if series in data.variants:
        return
    yield Job(2 * cost, partial(frequency_effect, fitted, zipf))
    if series.is_people:
        unexcluded = data.unexcluded[series]
        whole = _for_fitting(apply_exclusions(unexcluded, None)[0])
        yield Job(cost, partial(simple_models, whole))
        yield Job(cost, partial(with_wrong_answers, fitted))
        check = partial(profile_only, "without_exclusions", whole, series.measures[0])
        if not series.is_choice and (items := _items(series.task, data.stored)):
            yield Job(cost / 10, partial(_norms, series, unexcluded, items))
    else:
        check = partial(profile_only, "ranks", with_ranks(fitted), RANK)
    yield from (Job(cost, partial(check, estimand)) for estimand in ESTIMANDS)


def _between_models(data: PrimingData) -> Iterator[Job]:
    fitted = {each: _for_fitting(each) for each in data.series if not each.is_people}
    models, (families, bases) = list(fitted.values()), _kinship(data.stored)
    parameters = {run["run"]: run["parameters"] for run in data.stored.runs if "parameters" in run}
    reworded = {fitted[each] for each, (change, _) in data.variants.items() if change == "wording"}
    for cohort in cohorts(each for each in models if each not in reworded):
        yield Job(4 * FIT_COST * len(cohort), partial(type_comparison, cohort))
        if cohort[0].history != "correct":
            continue
        for family, own in scale.families_in(cohort, families, parameters):
            probed = {s.run: scale.mean_attention(p) for s in own if (p := data.probes.of(s))}
            work = partial(scale.scaling, family, own, parameters, probed)
            yield Job(3 * FIT_COST * len(own), work)
    pairs = [
        (change, fitted[each], fitted[standard])
        for each, (change, standard) in data.variants.items()
    ]
    pairs += [("tuning", *pair) for pair in controls.tuning_pairs(models, bases)]
    yield from (Job(2 * FIT_COST, partial(controls.difference, *pair)) for pair in pairs)
    for group in controls.wording_groups(models):
        yield Job(2 * FIT_COST * len(group), partial(controls.wording_test, group))


def _kinship(stored: StudyData) -> tuple[dict[str, str], dict[str, str]]:
    """Each model's family, and each instruct model's base model."""
    ran = {record["model"] for record in stored.runs}
    families, bases = dict[str, str](), {}
    for family in stored.study.settings.known_families():
        for pair in family.members():
            base, instruct = (name_in_runs(each, ran) for each in (pair.base, pair.instruct))
            families |= dict.fromkeys([base, instruct], family.name)
            bases[instruct] = base
    return families, bases


def _of_yoked(data: PrimingData, zipf: Mapping[str, Mapping[str, float]]) -> Iterator[Job]:
    for people in (each for each in data.series if each.is_people):
        for model, scores in data.stored.yoked:
            if (model["task"], model["participant_kind"]) == (people.task, people.agent_kind):
                work = partial(linked, _for_fitting(people), model, scores, zipf[people.task])
                yield Job(FIT_COST + len(scores), work)


def _for_fitting(series: Series) -> Series:
    """Only the rows and columns that a fit needs, since they may be sent to another process."""
    names = ["item", "role", "answer", "list", "episode", "position", "exposure", "lag", "correct"]
    outline, rows = series.outline, series.rows
    if series.is_people:
        names += ["agent", "list_position", *PRECEDING_COLUMNS]
    else:
        names.append("logprob_isolated")
    names += [m.column for m in (*outline.human_measures, outline.model_measure)]
    return replace(series, rows=rows.loc[rows["role"] != "filler", list(dict.fromkeys(names))])


def _norms(series: Series, unexcluded: Series, items: Sequence[Item]) -> Tables:
    """Simulated answers never share a file with people's, and nor do two schedules'."""
    kind = "_simulated" if series.agent_kind == "simulated" else ""
    other = f"_{series.schedule[:6]}" if series.agent != series.model else ""
    return {f"{series.task}_norms{kind}{other}": list(observed_norms(series, unexcluded, items))}
