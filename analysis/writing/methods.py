"""A methods section, made from the data and the runs that the report holds."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from cotrial import __version__
from cotrial.analysis.findings import Evidence, Findings
from cotrial.analysis.models.omnibus import WITH_SLOPES
from cotrial.analysis.people.preceding import ADJUSTMENTS
from cotrial.analysis.profiles import BOUND
from cotrial.analysis.series import Series, grouped
from cotrial.analysis.writing.participation import enrolment, unequal_treatment
from cotrial.analysis.writing.prose import counted, episodes_taken, listed
from cotrial.analysis.writing.sources import stimuli_source
from cotrial.responses import UNSCHEDULED, Row, Tables, where
from cotrial.stimuli.remapping import EXPOSURES

_REFERENCES = {
    "Bates et al., 2015": "Bates, D., Mächler, M., Bolker, B., & Walker, S. (2015). Fitting linear "
    "mixed-effects models using lme4. Journal of Statistical Software, 67(1), 1–48.",
    "Benjamini & Hochberg, 1995": "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false "
    "discovery rate. Journal of the Royal Statistical Society B, 57(1), 289–300.",
    "de Leeuw et al., 2023": "de Leeuw, J. R., Gilbert, R. A., & Luchterhandt, B. (2023). jsPsych: "
    "Enabling an open-source collaborative ecosystem of behavioral experiments. Journal of Open "
    "Source Software, 8(85), 5351.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics, 6(2), 65–70.",
    "Kuznetsova et al., 2017": "Kuznetsova, A., Brockhoff, P. B., & Christensen, R. H. B. (2017). "
    "lmerTest package: Tests in linear mixed effects models. Journal of Statistical Software, "
    "82(13), 1–26.",
    "Ren & Wang, 2026": "Ren, J., & Wang, Y. (2026). Automatic or controlled? Repetition priming "
    "reveals divergent processing in base LLMs, instruct LLMs, and humans. arXiv:2608.14681.",
    "Schuirmann, 1987": "Schuirmann, D. J. (1987). A comparison of the two one-sided tests "
    "procedure and the power approach for assessing the equivalence of average bioavailability. "
    "Journal of Pharmacokinetics and Biopharmaceutics, 15(6), 657–680.",
    "Wolf et al., 2020": "Wolf, T., Debut, L., Sanh, V., et al. (2020). Transformers: "
    "State-of-the-art natural language processing. Proceedings of EMNLP: System Demonstrations, "
    "38–45.",
}
_SLOPES = {
    "repeat": "repetition",
    "lag": "lag",
    "exposure": "exposure",
    "warm_up": "position",
    "same_key1": "the last keys",
}
_HISTORIES = {
    "correct": "the intended answers to earlier trials",
    "own": "their own earlier answers",
    "placeholder": "a placeholder for each earlier answer",
}
_FORMATS = {"plain": "plain text", "chat": "their chat template"}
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


class _Design(NamedTuple):
    """What one series' trials were."""

    lags: tuple[int, ...]
    exposures: int
    targets: frozenset[str]

    def holds(self, other: "_Design") -> bool:
        return self[:2] == other[:2] and self.targets >= other.targets


def methods(findings: Findings) -> tuple[list[str], list[str]]:
    """Its paragraphs, and the works that they cite."""
    parts = (_design(findings), _people(findings), _models(findings), _statistics(findings))
    paragraphs = list(filter(None, map(" ".join, parts)))
    cited = [full for short, full in _REFERENCES.items() if short in " ".join(paragraphs)]
    return paragraphs, cited


def _task(series: Series) -> str:
    title = series.paradigm.title.lower()
    return f"the {title}" if series.task == UNSCHEDULED else title


def _who(series: Series) -> str:
    return series.agent[0].lower() + series.agent[1:] if series.is_people else series.agent


def _design(findings: Findings) -> Iterator[str]:
    yield f"We analysed repetition priming with cotrial {__version__} (after Ren & Wang, 2026)."
    for own in grouped(findings.series, "task"):
        yield from _designs(own)
        scheduled = [each for each in own if each.schedule != UNSCHEDULED]
        if own[0].is_choice:
            yield from _categories(own[0].task, findings.evidence.responses)
        if any(each.is_people for each in scheduled):
            yield from _procedure(own[0], findings.evidence)
    tasks = {each.task for each in findings.series if each.schedule != UNSCHEDULED}
    if tasks and (source := stimuli_source(findings.evidence.settings.stimuli_source, tasks)):
        yield source


def _design_of(series: Series) -> _Design | None:
    targets = series.rows[series.rows["role"] == "target"]
    lags = sorted(map(int, targets.loc[targets["exposure"] > 1, "lag"].dropna().unique()))
    if not lags:
        return None
    return _Design(tuple(lags), int(targets["exposure"].max()), frozenset(targets["item"].unique()))


def _designs(series: list[Series]) -> Iterator[str]:
    """A sentence for each set of lags and targets that someone took, so that no two are merged."""
    taken = {each: design for each in series if (design := _design_of(each))}
    takers: dict[_Design, list[Series]] = {}
    for each, design in sorted(taken.items(), key=lambda pair: -len(pair[1].targets)):
        whole = next((other for other in takers if other.holds(design)), design)
        takers.setdefault(whole, []).append(each)
    for (lags, most, targets), own in takers.items():
        whose = f"for {_takers(own)}, " if len(takers) > 1 else ""
        spaced = listed(map(str, lags))
        if len(lags) > _MOST_LISTED:
            spaced = f"{lags[0]} to {lags[-1]}"
        yield (
            f"In {_task(own[0])}, {whose}{counted(len(targets), 'target')} came up to {most} times "
            f"each, at {'lags' if lags[1:] else 'a lag'} of {spaced} intervening "
            f"{'trial' if lags == (1,) else 'trials'}."
        )


def _takers(series: list[Series]) -> str:
    runs = list(dict.fromkeys(f"{s.agent} ({s.layout})" for s in series if not s.is_people))
    if len(runs) > _MOST_NAMED:
        runs = [counted(sum(not each.is_people for each in series), "model run")]
    return listed([*(_who(each) for each in series if each.is_people), *runs])


def _categories(task: str, responses: pd.DataFrame) -> Iterator[str]:
    rows = responses.loc[responses["task"] == task, ["schedule", "answer"]].dropna()
    answers = rows.groupby("schedule")["answer"].unique()
    sets = {frozenset(filter(None, own)) for own in answers}
    whole = sorted(sorted(own) for own in sets if not any(own < other for other in sets))
    if shown := [listed(f"“{a}”" for a in own) for own in whole if 1 < len(own) <= _MOST_LISTED]:
        yield f"The categories were {', or in other sessions or runs '.join(shown)}."


def _procedure(task: Series, evidence: Evidence) -> Iterator[str]:
    """From the study file. The server's record says whether participants really had that."""
    timing, keys = evidence.settings.timing, evidence.keys.get(task.task, ())
    steps = [f"a fixation cross for {timing.fixation_ms:,} ms"] if timing.fixation_ms else []
    if task.is_choice:
        named = f"the {listed((key.upper() for key in keys), 'or')} key" if keys else "a key"
        steps.append(f"the stimulus until {named} is pressed")
    else:
        steps.append("the frame until a typed answer is submitted")
        steps.append(f"the frame with its ending for {timing.ending_ms:,} ms")
    served = evidence.participation
    is_confirmed = served.session and served.designs == {served.session.design}
    source = "" if is_confirmed else "as the study file now sets it, "
    yield f"For participants, {source}a trial shows {', then '.join(steps)}."
    if task.is_choice:
        yield "The keys are swapped for half of the conditions."
        roles = evidence.responses.loc[evidence.responses["task"] == task.task, "role"]
        if (roles == "practice").any():
            yield f"Practice trials come first, with feedback for {timing.feedback_ms:,} ms."
    if served.session and served.designs and not is_confirmed:
        yield "[Check this: the trials, keys or timing have changed since people took part.]"


def _people(findings: Findings) -> Iterator[str]:
    evidence, tables = findings.evidence, findings.tables
    if served := evidence.participation.participants:
        yield from enrolment(evidence.participation)
        if evidence.settings.ethics:
            yield f"The study was approved by {evidence.settings.ethics}."
        yield from unequal_treatment(served)
    for each in (each for each in findings.series if each.is_people):
        [data] = where(tables["data"], **each.identity())
        rules = where(tables["exclusions"], **each.identity())
        removed = [
            f"{counted(row['participants'], 'participant')} ({row['rule'].lower()})"
            if row["participants"]
            else f"{counted(row['target_trials'], 'target trial')} ({row['rule'].lower()})"
            for row in where(rules, times_only=0)
            if row["participants"] or row["target_trials"]
        ]
        noun = "simulated participant" if each.agent_kind == "simulated" else "participant"
        source = ""
        if each.schedule == UNSCHEDULED:
            source = ", whose data were collected elsewhere"
        elif each.agent != each.model:
            source = f" on schedule {each.schedule[:6]}"
        left_out = f", after leaving out {listed(removed)}" if removed else ""
        yield (
            f"In {_task(each)} we kept {counted(data['participants'], noun)}"
            f"{source}, with {counted(data['target_trials'], 'target trial')}{left_out}."
        )
        if paused := sum(row["target_trials"] for row in where(rules, times_only=1)):
            yield (
                f"In {paused:,} of those trials the time was over "
                f"{evidence.settings.exclusions.max_typing_ms / 1000:g} s: the time was left out, "
                "and the answer still counts."
            )


def _models(findings: Findings) -> Iterator[str]:
    evidence, tables = findings.evidence, findings.tables
    if not (runs := [*evidence.runs, *(run for run, _ in (*evidence.probes, *evidence.yoked))]):
        return
    builds: dict[str, set[str]] = {}
    for run in runs:
        name = f"{run['model']} ({run['tuning']}, revision {run['revision'][:8]}"
        builds.setdefault(name, set()).add(run["dtype"])
    models = listed(f"{name}, in {listed(sorted(dtypes))})" for name, dtypes in builds.items())
    releases = listed(sorted({run["libraries"]["transformers"] for run in runs}))
    yield (
        f"We ran {models} with transformers {releases} (Wolf et al., 2020). An episode was one "
        "context, and an answer's log-probability was summed over its tokens."
    )
    if series := [each for each in findings.series if not each.is_people]:
        yield "At each repeat we also scored an unrepeated control, which the context never held."
    for own in grouped(series, "agent_kind"):
        own.sort(key=lambda each: not each.is_native)
        read = ", or in separate runs ".join(dict.fromkeys(_FORMATS[each.format] for each in own))
        yield f"{own[0].agent_kind.capitalize()} models read {read}."
    if seen := [text for name, text in _HISTORIES.items() if name in {s.history for s in series}]:
        yield f"Models saw {', or in separate runs '.join(seen)}."
    for own in grouped(series, "task"):
        measure = own[0].paradigm.model_measure
        score = _SCORES.get(measure.column, measure.label.lower())
        yield f"In {_task(own[0])} a model's measure was {score}."
        yield from (_layout(runs, findings) for runs in grouped(own, "layout", "schedule"))
    kinds = {"human": "participants'", "simulated": "simulated participants'"}
    whose = listed(dict.fromkeys(kinds[run["participant_kind"]] for run, _ in evidence.yoked))
    done = {
        "wording_tests": "compared wordings of the prompt",
        "remap": f"reversed arbitrary labels after {EXPOSURES} exposures",
        "attention": "measured attention from the last prompt token to earlier presentations",
        "ablation": "zeroed the heads that were ranked highest on other items",
        "yoked": f"took models through {whose} own trials and answers",
    }
    if further := [text for table, text in done.items() if table in tables]:
        yield f"We also {listed(further)}."


def _layout(own: list[Series], findings: Findings) -> str:
    first = own[0]
    data = [row for each in own for row in where(findings.tables["data"], **each.identity())]
    same = [_who(s) for s in findings.series if s.is_people and s.schedule == first.schedule]
    matched = f", from the schedule that {listed(same)} took" if same else ""
    return f"In the {_LAYOUTS[first.layout]}, a run took {episodes_taken(data)}{matched}."


def _statistics(findings: Findings) -> Iterator[str]:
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
        yield "Mixed models were fitted by cotrial, with lme4's methods (Bates et al., 2015)."
    if dropped := sum(bool(row["dropped_terms"]) for row in fits):
        yield f"Some random terms had to be dropped from {counted(dropped, 'fit')}."
    if where(fits, binary=0):
        yield "Linear ones were tested with Satterthwaite's method (Kuznetsova et al., 2017)."
    if where(fits, binary=1):
        yield "Logistic ones had Wald tests."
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
        whose = f"for {_who(each)}, " if several else ""
        for measure in each.measures:
            for row in where(fits, **each.identity(), measure=measure.name, estimand="adjusted"):
                key = _task(each), whose, row["adjusted_for"]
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
