"""Which model runs may be set against one another, and on which episodes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from cotrial.analysis.inference.corrections import corrected
from cotrial.analysis.study.series import BUILD, Series, grouped, is_unusual
from cotrial.responses import Row

_FEWEST_TARGETS = 6
_SAME_TEST = ("task", "layout", "history", "wording", "schedule", "estimand", "effect")


def cohorts(series: Iterable[Series]) -> list[list[Series]]:
    """Runs in their type's own format, that agree in all but the model."""
    native = (each for each in series if each.is_native and not each.is_people)
    groups = grouped(native, "task", "layout", "history", "schedule", "wording")
    return [largest_runs(group, "model", "agent_kind") for group in groups]


def largest_runs(series: Iterable[Series], *names: str) -> list[Series]:
    """Of runs that differ only in revision, dtype or libraries, one counts."""
    return [max(runs, key=lambda each: len(each.rows)) for runs in grouped(series, *names)]


def corrected_over_models(rows: Sequence[Row]) -> list[float]:
    """Each row's p by Benjamini and Hochberg, among the models that took the same test.

    A model counts once, however many revisions or precisions of it ran: a row's family is that
    row, and the largest run of each other model.
    """
    tests: dict[tuple[object, ...], dict[tuple[str, str], Row]] = {}

    def family(row: Row) -> dict[tuple[str, str], Row]:
        return tests.setdefault((is_unusual(row), *map(row.get, _SAME_TEST)), {})

    for row in sorted(rows, key=lambda row: -(row.get("rows") or row.get("words") or 0)):
        family(row).setdefault((row["model"], row["agent_kind"]), row)
    found = []
    for row in rows:
        own = row["model"], row["agent_kind"]
        others = [other["p"] for model, other in family(row).items() if model != own]
        found.append(corrected([row["p"], *others], "fdr_bh")[0])
    return found


def on_shared_episodes(series: list[Series], enough: int | None = None) -> list[Series]:
    """A run is left out if it would leave the larger ones too few targets in common.

    Once its type has `enough` models, so is one that would cost a lag or half of the episodes. And
    once it has any, one that would leave a single lag.
    """

    def keys(each: Series) -> "pd.Series[int]":
        return each.rows["list"] * 2**32 + each.rows["episode"]

    ordered = sorted(series, key=lambda each: -len(each.rows))
    shared, kept = set(keys(ordered[0])), [ordered[0]]
    firsts = ordered[0].rows.assign(key=keys(ordered[0])).query("exposure == 1")
    for each in ordered[1:]:
        common = shared & set(keys(each).unique())
        before, after = (firsts[firsts["key"].isin(own)] for own in (shared, common))
        if after["item"].nunique() < min(_FEWEST_TARGETS, firsts["item"].nunique()):
            continue
        lags, alike = after["lag"].nunique(), sum(s.agent_kind == each.agent_kind for s in kept)
        fewer_lags = lags < before["lag"].nunique()
        costly = fewer_lags or 2 * len(common) < len(shared)
        if not (enough and costly and alike >= (1 if fewer_lags and lags == 1 else enough)):
            shared, kept = common, [*kept, each]
    return [replace(s, rows=s.rows[keys(s).isin(shared)]) for s in series if s in kept]


def setting_of(cohort: list[Series]) -> Row:
    first = cohort[0]
    names = ("task", "layout", "history", "wording", "schedule")
    size = {"episodes": first.rows.groupby(["list", "episode"]).ngroups}
    return {name: getattr(first, name) for name in names} | size


def variants(series: list[Series]) -> dict[Series, tuple[str, Series]]:
    """Runs that change one thing in a standard run: what they change, and that run."""
    found: dict[Series, tuple[str, Series]] = {}
    models = (each for each in series if not each.is_people)
    for runs in grouped(models, *BUILD, "task", "layout", "schedule"):
        changes = {each: _changes(each) for each in runs}
        for standard in largest_runs((each for each in runs if not changes[each]), "model"):
            found |= {
                each: (changed[0], standard)
                for each, changed in changes.items()
                if len(changed) == 1 and each.history != "own"
            }
    return found


def _changes(series: Series) -> list[str]:
    unusual = {
        "wording": series.wording != "default",
        "format": not series.is_native,
        "history": series.history != "correct",
    }
    return [name for name, changed in unusual.items() if changed]
