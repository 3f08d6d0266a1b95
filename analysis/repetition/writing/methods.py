"""What the methods section says of repetition priming, from the data and the runs."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from cotrial import __version__
from cotrial.analysis.repetition.findings import PrimingFindings
from cotrial.analysis.repetition.models.omnibus import WITH_SLOPES
from cotrial.analysis.repetition.people.preceding import ADJUSTMENTS
from cotrial.analysis.repetition.profiles import BOUND
from cotrial.analysis.report.methods import (
    agent_name,
    how_fitted,
    task_name,
    what_models_read,
    who_was_kept,
)
from cotrial.analysis.report.prose import counted, episodes_taken, listed
from cotrial.analysis.report.section import MethodsText
from cotrial.analysis.study.data import StudyData
from cotrial.analysis.study.series import Series, grouped
from cotrial.responses import UNSCHEDULED, Row, Tables, where
from cotrial.stimuli.designs.repetition.remapping import EXPOSURES

_REFERENCES = {
    "Ren & Wang, 2026": "Ren, J., & Wang, Y. (2026). Automatic or controlled? Repetition priming "
    "reveals divergent processing in base LLMs, instruct LLMs, and humans. arXiv:2608.14681.",
}
_SLOPES = {
    "repeat": "repetition",
    "lag": "lag",
    "exposure": "exposure",
    "warm_up": "position",
    "same_key1": "the last keys",
}
_SCORES = {
    "margin": "the log-probability of the right answer less that of the wrong one",
    "logprob": "the log-probability of the target",
}
_LAYOUTS = {
    "blocked": "blocked layout (one target in each episode)",
    "interleaved": "interleaved layout (several targets in each episode)",
}
_MOST_LISTED = 8  # Lags or categories.
_MOST_NAMED = 4  # Model runs.


class _Trials(NamedTuple):
    """What one series' trials were."""

    lags: tuple[int, ...]
    exposures: int
    targets: frozenset[str]

    def holds(self, other: "_Trials") -> bool:
        return self[:2] == other[:2] and self.targets >= other.targets


def methods(findings: PrimingFindings) -> MethodsText:
    people = [each for each in findings.series if each.is_people]
    limits = findings.data.study.settings.exclusions
    return MethodsText(
        design=list(_design(findings)),
        people=[text for each in people for text in who_was_kept(each, findings.tables, limits)],
        models=list(_models(findings)),
        statistics=list(_statistics(findings)),
        references=_REFERENCES,
    )


def _design(findings: PrimingFindings) -> Iterator[str]:
    yield f"We analysed repetition priming with cotrial {__version__} (after Ren & Wang, 2026)."
    for own in grouped(findings.series, "task"):
        yield from _designs(own)
        scheduled = [each for each in own if each.schedule != UNSCHEDULED]
        if own[0].is_choice:
            yield from _categories(own[0].task, findings.data.responses)
        if any(each.is_people for each in scheduled):
            yield from _procedure(own[0], findings.data)


def _trials_of(series: Series) -> _Trials | None:
    targets = series.rows[series.rows["role"] == "target"]
    lags = sorted(map(int, targets.loc[targets["exposure"] > 1, "lag"].dropna().unique()))
    if not lags:
        return None
    return _Trials(tuple(lags), int(targets["exposure"].max()), frozenset(targets["item"].unique()))


def _designs(series: list[Series]) -> Iterator[str]:
    """A sentence for each set of lags and targets that someone took, so that no two are merged."""
    taken = {each: design for each in series if (design := _trials_of(each))}
    takers: dict[_Trials, list[Series]] = {}
    for each, design in sorted(taken.items(), key=lambda pair: -len(pair[1].targets)):
        whole = next((other for other in takers if other.holds(design)), design)
        takers.setdefault(whole, []).append(each)
    for (lags, most, targets), own in takers.items():
        whose = f"for {_takers(own)}, " if len(takers) > 1 else ""
        spaced = listed(map(str, lags))
        if len(lags) > _MOST_LISTED:
            spaced = f"{lags[0]} to {lags[-1]}"
        yield (
            f"In {task_name(own[0])}, {whose}{counted(len(targets), 'target')} "
            f"came up to {most} times each, "
            f"at {'lags' if lags[1:] else 'a lag'} of {spaced} intervening "
            f"{'trial' if lags == (1,) else 'trials'}."
        )


def _takers(series: list[Series]) -> str:
    runs = list(dict.fromkeys(f"{s.agent} ({s.layout})" for s in series if not s.is_people))
    if len(runs) > _MOST_NAMED:
        runs = [counted(sum(not each.is_people for each in series), "model run")]
    return listed([*(agent_name(each) for each in series if each.is_people), *runs])


def _categories(task: str, responses: pd.DataFrame) -> Iterator[str]:
    rows = responses.loc[responses["task"] == task, ["schedule", "answer"]].dropna()
    answers = rows.groupby("schedule")["answer"].unique()
    sets = {frozenset(filter(None, own)) for own in answers}
    whole = sorted(sorted(own) for own in sets if not any(own < other for other in sets))
    if shown := [listed(f"“{a}”" for a in own) for own in whole if 1 < len(own) <= _MOST_LISTED]:
        yield f"The categories were {', or in other sessions or runs '.join(shown)}."


def _procedure(task: Series, data: StudyData) -> Iterator[str]:
    """From the study file. The server's record says whether participants really had that."""
    timing, current = data.study.settings.timing, data.study.tasks.get(task.task)
    keys = current.paradigm.keys if current else ()
    steps = [f"a fixation cross for {timing.fixation_ms:,} ms"] if timing.fixation_ms else []
    if task.is_choice:
        named = f"the {listed((key.upper() for key in keys), 'or')} key" if keys else "a key"
        steps.append(f"the stimulus until {named} is pressed")
    else:
        steps.append("the frame until a typed answer is submitted")
        steps.append(f"the frame with its ending for {timing.ending_ms:,} ms")
    served = data.participation
    is_confirmed = served.session and served.designs == {served.session.design}
    source = "" if is_confirmed else "as the study file now sets it, "
    yield f"For participants, {source}a trial shows {', then '.join(steps)}."
    if task.is_choice:
        yield "The keys are swapped for half of the conditions."
        roles = data.responses.loc[data.responses["task"] == task.task, "role"]
        if (roles == "practice").any():
            yield f"Practice trials come first, with feedback for {timing.feedback_ms:,} ms."
    if served.session and served.designs and not is_confirmed:
        yield "[Check this: the trials, keys or timing have changed since people took part.]"


def _models(findings: PrimingFindings) -> Iterator[str]:
    if series := [each for each in findings.series if not each.is_people]:
        yield "At each repeat we also scored an unrepeated control, which the context never held."
    yield from what_models_read(series)
    for own in grouped(series, "task"):
        measure = own[0].outline.model_measure
        score = _SCORES.get(measure.column, measure.label.lower())
        yield f"In {task_name(own[0])} a model's measure was {score}."
        yield from (_layout(runs, findings) for runs in grouped(own, "layout", "schedule"))
    kinds = {"human": "participants'", "simulated": "simulated participants'"}
    whose = listed(dict.fromkeys(kinds[run["participant_kind"]] for run, _ in findings.data.yoked))
    done = {
        "wording_tests": "compared wordings of the prompt",
        "remap": f"reversed arbitrary labels after {EXPOSURES} exposures",
        "attention": "measured attention from the last prompt token to earlier presentations",
        "ablation": "zeroed the heads that were ranked highest on other items",
        "yoked": f"took models through {whose} own trials and answers",
    }
    if further := [text for table, text in done.items() if table in findings.tables]:
        yield f"We also {listed(further)}."


def _layout(own: list[Series], findings: PrimingFindings) -> str:
    first = own[0]
    data = [row for each in own for row in where(findings.tables["data"], **each.identity())]
    same = [agent_name(s) for s in findings.series if s.is_people and s.schedule == first.schedule]
    matched = f", from the schedule that {listed(same)} took" if same else ""
    return f"In the {_LAYOUTS[first.layout]}, a run took {episodes_taken(data)}{matched}."


def _statistics(findings: PrimingFindings) -> Iterator[str]:
    tables = findings.tables
    if not (estimates := tables.get("estimates")):
        return
    fits = tables.get("fits", [])
    yield "Raw priming sets a repeat against the first presentation."
    if people := where(fits, history=""):
        yield from _fits_of_people(people)
        yield from _adjustments([each for each in findings.series if each.is_people], people)
    if any(row["history"] for row in estimates):
        yield "Adjusted priming in models is a repeat less its control."
    if len(people) < len(fits):
        yield (
            "Models' differences were fitted by linear mixed models, with random effects of words "
            "or, for adjusted priming, of sets of words that are one another's controls."
        )
    if where(estimates, state="least squares"):
        yield "Where a model had one difference for each word or set, least squares were used."
    if fits:
        yield from how_fitted(
            dropped=sum(bool(row["dropped_terms"]) for row in fits),
            linear=bool(where(fits, binary=0)),
            logistic=bool(where(fits, binary=1)),
        )
    yield from _rules(tables)


def _fits_of_people(fits: list[Row]) -> Iterator[str]:
    """What the fits really had, since small or imported data get fewer terms."""
    kinds = {
        0: "Participants' times, without those of wrong answers, were fitted by linear",
        1: "Whether participants gave the intended answer was fitted by logistic",
    }
    for binary, opening in kinds.items():
        if not (own := where(fits, binary=binary)):
            continue
        if not all(row["correct_only"] for row in own):
            opening = opening.replace(", without those of wrong answers,", "")
        slopes = [
            f"by {group} for {listed(names)}"
            for group in ("participant", "word")
            if (names := _slopes(own, group))
        ]
        most = f", and at most these uncorrelated slopes: {'; '.join(slopes)}" if slopes else ""
        yield f"{opening} mixed models, with intercepts by participant and by word{most}."


def _adjustments(people: list[Series], fits: list[Row]) -> Iterator[str]:
    fitted: dict[tuple[str, str, str], list[str]] = {}  # The measures, by what their fits had.
    for each in people:
        several = sum(other.task == each.task for other in people) > 1
        whose = f"for {agent_name(each)}, " if several else ""
        for measure in each.measures:
            for row in where(fits, **each.identity(), measure=measure.name, estimand="adjusted"):
                key = task_name(each), whose, row["adjusted_for"]
                fitted.setdefault(key, []).append(measure.label.lower())
    for (task, whose, names), measures in fitted.items():
        if terms := [ADJUSTMENTS[name] for name in names.split()]:
            allowed = listed(f"for {term}" for term in terms)
            yield f"In {task}, {whose}adjusted priming in {listed(measures)} allowed {allowed}."
    if fitted:
        yield "Position was fitted by cubic splines."


def _slopes(fits: list[Row], group: str) -> list[str]:
    formulas = " ".join(row["formula"] for row in fits)
    return [text for name, text in _SLOPES.items() if f"(0 + {name} | {group})" in formulas]


def _rules(tables: Tables) -> Iterator[str]:
    estimates = tables["estimates"]
    if where(estimates, effect="lag slope"):
        yield (
            "Where there was priming, it was called stable if its linear change over the range of "
            f"lags was not reliable and was within {BOUND:.0%} of its mean by two one-sided tests "
            "(Schuirmann, 1987), and no lag was reliably further than that from the mean."
        )
    if len({(row["model"], row["agent_kind"]) for row in estimates if row["history"]}) > 1:
        yield (
            "Profiles rest on uncorrected intervals. Each model's effects were also tested with "
            "correction over the models that took the same test (Benjamini & Hochberg, 1995)."
        )
    if where(tables.get("omnibus", ()), fit=WITH_SLOPES, problem=""):
        yield "Base and instruct models were compared in one fit, with slopes by model."
    if any("difference_p_holm" in row for row in tables.get("resemblance", ())):
        yield (
            "Participants were said to be closer to one set of models only if most of that set "
            "reliably showed their pattern, most of the other set reliably showed another, and the "
            "two sets differed after correction (Holm, 1979)."
        )
