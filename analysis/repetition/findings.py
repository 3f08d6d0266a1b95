"""What the report says of priming, as tables: the fits, and what follows from them together."""

from collections.abc import Sequence
from dataclasses import dataclass

from cotrial.analysis.inference.workers import tables_of
from cotrial.analysis.repetition import dialogue
from cotrial.analysis.repetition.estimates import (
    named,
)
from cotrial.analysis.repetition.jobs import PrimingData, all_jobs, priming_data
from cotrial.analysis.repetition.models.cohorts import (
    cohorts,
    corrected_over_models,
)
from cotrial.analysis.repetition.profiles import UNABLE
from cotrial.analysis.repetition.resemblance import Result, resemblance
from cotrial.analysis.study.data import StudyData
from cotrial.analysis.study.series import IDENTITY, Series, is_unusual
from cotrial.progress import Progress
from cotrial.responses import Row, Tables, where
from cotrial.stimuli.paradigms.base import Outline

_MOST_WIDENING = 3  # An adjustment that widens the interval more has little data to go on.


@dataclass(frozen=True)
class PrimingFindings:
    data: StudyData
    series: list[Series]  # After exclusions.
    outlines: dict[str, Outline]  # Of the tasks that have data.
    tables: Tables
    headline: list[Row]  # A row of `profiles` for each agent and task.


def findings_of(stored: StudyData, progress: Progress) -> PrimingFindings:
    data = priming_data(stored)
    return concluded(data, tables_of(all_jobs(data), progress))


def concluded(data: PrimingData, fitted: Tables) -> PrimingFindings:
    """What no single fit can say: p values over models, what a profile rests on, and likenesses."""

    def rows(name: str) -> list[Row]:
        return fitted.get(name, [])

    counts = _with_scheduled_episodes(_with_controls(rows("data"), data), data)
    profiles = _with_grounds(_with_controls(rows("profiles"), data), counts, data)
    results = {
        each: _headline_result(each, profiles, rows("priming_by_lag"))
        for each in data.series
        if each not in data.variants
    }
    headline = _headlines([result.row for result in results.values()])
    people = [result for each, result in results.items() if each.is_people]
    runs = [[results[each] for each in own if each in results] for own in cohorts(data.series)]
    models = {each.agent: each.model for each in data.series}
    convergence = dialogue.convergence_in(data.stored.study.folder)
    tables = fitted | {
        "data": counts,
        "profiles": profiles,
        "accuracy": _with_controls(rows("accuracy"), data),
        "priming_by_lag": _with_controls(rows("priming_by_lag"), data),
        "estimates": _with_controls(_with_fdr(rows("estimates")), data),
        "frequency": _with_fdr(rows("frequency")),
        "remap": _with_fdr(rows("remap")),
        "resemblance": resemblance(people, runs),
        "priming_and_convergence": dialogue.beside(headline, convergence, models),
    }
    outlines = {each.task: each.outline for each in (*data.series, *data.probes.remap)}
    filled = {name: own for name, own in tables.items() if own}
    return PrimingFindings(data.stored, data.series, outlines, filled, headline)


def _with_fdr(rows: list[Row]) -> list[Row]:
    """Benjamini and Hochberg's correction, over the models that took the same test."""
    tested = {place: row for place, row in enumerate(rows) if row["history"] and "p" in row}
    p_values = dict(zip(tested, corrected_over_models(list(tested.values())), strict=True))
    return [
        row | {"p_fdr": p_values[place]} if place in tested else row
        for place, row in enumerate(rows)
    ]


def _with_controls(rows: list[Row], data: PrimingData) -> list[Row]:
    """`control_of` is the one thing that a run changes in a standard run."""
    changes = {_key(each.identity()): change for each, (change, _) in data.variants.items()}
    return [row | {"control_of": changes.get(_key(row), "")} for row in rows]


def _with_scheduled_episodes(counts: list[Row], data: PrimingData) -> list[Row]:
    whole = {_key(each.identity()): data.stored.scheduled_episodes(each) for each in data.series}
    return [row | {"scheduled_episodes": whole[_key(row)]} for row in counts]


def _with_grounds(profiles: list[Row], counts: list[Row], data: PrimingData) -> list[Row]:
    """What each profile rests on. One that is extrapolated loses its name."""
    sizes = {_key(row): row for row in counts}
    raw = {(_key(row), row["measure"]): row for row in where(profiles, estimand="raw")}
    choosing = {_key(each.identity()) for each in data.series if each.is_people and each.is_choice}

    def grounds(row: Row) -> Row:
        size = sizes[_key(row)]
        found = {name: size[name] for name in ("episodes", "scheduled_episodes")}
        found["extrapolated"] = int(_is_extrapolated(row, raw[_key(row), row["measure"]], size))
        found["keys_unknown"] = int(_key(row) in choosing and _lacks_keys(row))
        if found["extrapolated"] and row["profile"] != UNABLE:
            found["profile"] = "undetermined"
        return found

    return [row | grounds(row) for row in profiles]


def _headline_result(series: Series, profiles: list[Row], by_lag: list[Row]) -> Result:
    wanted = named(series, series.measures[0], "adjusted")
    [row] = where(profiles, **wanted)
    return Result(row, where(by_lag, **wanted))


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
