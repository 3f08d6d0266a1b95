"""A task's findings in sentences. What is not significant is "not shown", and never absent."""

from collections.abc import Iterator, Sequence

from cotrial.analysis.factorial.comparison import ALL_ITEMS, ALPHA, OPPOSITE, PEOPLES_ITEMS, SAME
from cotrial.analysis.factorial.conditions import INTERCEPT
from cotrial.analysis.factorial.findings import TaskSamples
from cotrial.analysis.factorial.item_effects import EACH_TEXT
from cotrial.analysis.factorial.samples import Outcome, Sample
from cotrial.analysis.report.displays import is_missing, number, p_value
from cotrial.analysis.report.methods import agent_name
from cotrial.analysis.report.prose import amount, counted, listed
from cotrial.responses import Row, Tables, where
from cotrial.stimuli.designs.latin_square.terms import Term

_MOST_TERMS = 15  # More are left to the table.


def sentences(samples: TaskSamples, tables: Tables) -> Iterator[str]:
    for people in samples.people:
        if people.series.rows.empty:
            yield f"{people.series.agent}: no trials are left after the exclusions."
            continue
        who = f"{people.series.agent} ({people.series.rows['agent'].nunique():,})"
        for outcome in people.outcomes:
            yield f"{who}, {_lower(outcome.label)}. {' '.join(_of_outcome(outcome, tables))}"
        if norms := _rows(tables, "cloze_norms", people.labels()):
            frames, share = len(norms), sum(row["commonest_share"] for row in norms) / len(norms)
            yield (
                f"{who}, cloze norms. Over {counted(frames, 'frame')}, the commonest answer has a "
                f"mean share of {share:.0%}."
            )
    for model in samples.headline_models:
        who = _model_name(model, tables)
        for outcome in model.outcomes[:1]:
            yield f"{who}, {_lower(outcome.label)}. {' '.join(_of_outcome(outcome, tables))}"
        for people in samples.people[:1]:
            if found := list(_beside(people, model, tables)):
                yield f"{who}, beside {agent_name(people.series)}. {' '.join(found)}"


def _rows(tables: Tables, name: str, labels: Row, **more: object) -> list[Row]:
    return where(tables.get(name, ()), **labels, **more)


def _lower(label: str) -> str:
    return label[0].lower() + label[1:]


def _p(row: Row) -> str:
    shown = p_value(row["p"])
    return f"p {shown}" if shown.startswith("<") else f"p = {shown}"


def _model_name(model: Sample, tables: Tables) -> str:
    [data] = where(tables["data"], **model.series.identity())
    notes = [model.series.layout]
    if data["episodes"] < (data["scheduled_episodes"] or 0):
        notes.append(f"{data['episodes']:,} of {data['scheduled_episodes']:,} episodes")
    return f"{model.series.agent} ({', '.join(notes)})"


def _of_outcome(outcome: Outcome, tables: Tables) -> Iterator[str]:
    measure, sample = outcome.measure, outcome.sample
    plain = outcome.labels(measure.name)
    if shares := _rows(tables, "choice_accuracy", plain, overall=1, items=ALL_ITEMS):
        yield f"Accuracy is {_percent(shares[0])}."
    elif not sample.conditions.factors:
        [mean] = _rows(tables, "condition_means", plain)
        yield f"The mean is {_plain(mean, 'mean')}."
    if not outcome.is_regressed or not (sample.conditions.factors or sample.task.formula):
        return
    if problem := outcome.regression.problem:
        yield f"No effects were estimated. {problem}"
        return
    told = list(_of_effects(outcome, tables))
    yield from told[:_MOST_TERMS]
    if told[_MOST_TERMS:]:
        yield f"The table of effects has {len(told) - _MOST_TERMS:,} more."
    if outcome.regression.lacks_slopes:
        yield f"The model lacks {outcome.regression.dropped}, so its tests may claim too much."


def _of_effects(outcome: Outcome, tables: Tables) -> Iterator[str]:
    """A factor of several levels is told by its joint test, and not contrast by contrast."""
    conditions = outcome.sample.conditions
    terms = {term.name: term for term in conditions.terms} if conditions.can_be_crossed else {}
    tests = {row["factors"]: row for row in _rows(tables, "factor_tests", outcome.labels())}
    jointly = set(tests)
    in_ms = {row["term"]: row for row in outcome.effects_in_ms()}
    for row in outcome.effects():
        term = terms.get(row["term"])
        whole = ":".join(term.factors) if term else ""
        if term and whole in jointly:
            if test := tests.pop(whole, None):
                figures = f"F({test['df1']}, {number(test['df2'], 0)}) = {number(test['f'])}"
                yield f"{_claim(term.factors, test['p'] < ALPHA)}: {figures}, {_p(test)}."
        elif row["term"] != INTERCEPT:
            size = amount(in_ms[row["term"]], "ms") if in_ms else amount(row, outcome.unit)
            yield _of_effect(row, term, size)


def _of_effect(row: Row, term: Term | None, size: str) -> str:
    if is_missing(row["p"]):
        return f"The effect of {row['term']} is the same in every item, so it has no test: {size}."
    is_shown, figures = row["p"] < ALPHA, f"{size}, {_p(row)}"
    if term and is_shown and len(term.contrasts) == 1:
        [own], higher = term.contrasts, "higher" if row["estimate"] > 0 else "lower"
        return f"It is {higher} where {own.factor} is {own.level} than {own.reference}: {figures}."
    return f"{_claim(term.factors if term else [row['term']], is_shown)}: {figures}."


def _claim(factors: Sequence[str], is_shown: bool) -> str:
    kind = "interaction" if len(factors) > 1 else "effect"
    if is_shown:
        return f"There is an {kind} of {listed(factors)}"
    return f"An {kind} of {listed(factors)} is not shown"


def _beside(people: Sample, model: Sample, tables: Tables) -> Iterator[str]:
    own = model.labels() | {"people": people.series.agent}
    for outcome in model.outcomes[:1]:
        yield from _of_signs(_rows(tables, "effect_signs", own, measure=outcome.name))
        yield from map(_of_items, _rows(tables, "item_agreement", own, measure=outcome.name)[:4])
        shared = {"overall": 1, "items": PEOPLES_ITEMS}
        for row in _rows(tables, "choice_accuracy", outcome.labels(), **shared):
            yield f"On the items that they had, its accuracy is {_percent(row)}."
    for outcome in model.outcomes[1:]:
        if rows := _rows(tables, "effect_signs", own, measure=outcome.name, verdict=OPPOSITE):
            yield f"By “{_lower(outcome.label)}”, the signs are opposite for {_terms(rows)}."
    for row in _rows(tables, "cloze_agreement", own):
        yield (
            f"Its word is their commonest answer in {row['gave_commonest']:.0%} of "
            f"{counted(row['frames'], 'frame')}."
        )


def _of_signs(rows: list[Row]) -> Iterator[str]:
    if same := where(rows, verdict=SAME):
        yield f"The sign is the same for {_terms(same)}."
    if opposite := where(rows, verdict=OPPOSITE):
        yield f"The signs are opposite for {_terms(opposite)}."
    if open_ := [row for row in rows if row["verdict"] not in (SAME, OPPOSITE)]:
        yield f"For {_terms(open_)}, the sign is left open on one side or on both."


def _terms(rows: list[Row]) -> str:
    return listed(row["term"] for row in rows) if len(rows) < 5 else f"{len(rows):,} contrasts"


def _of_items(row: Row) -> str:
    what = f"the effect of {row['term']} in {row['items']:,} items"
    if row["term"] == EACH_TEXT:
        what = f"the means of {row['items']:,} texts"
    if is_missing(row["r"]):
        return f"There is no correlation to work out for {what}, since one side does not vary."
    ceiling = f"the ceiling is {number(row['ceiling'])}"
    if is_missing(row["ceiling"]):
        ceiling = "the participants' own values have no measurable reliability"
    return f"For {what}, r = {_plain(row, 'r')}, and {ceiling}."


def _plain(row: Row, name: str) -> str:
    ends = "" if is_missing(row["low"]) else f" [{number(row['low'])}, {number(row['high'])}]"
    return number(row[name]) + ends


def _percent(row: Row) -> str:
    mean, low, high = (number(100 * row[name], 1) for name in ("mean", "low", "high"))
    return f"{mean}%" if is_missing(row["low"]) else f"{mean}% [{low}, {high}]"
