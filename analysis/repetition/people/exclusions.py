"""Which of people's trials are analysed.

Nothing is trimmed by standard deviations, which would remove mostly first exposures. In a
free-text task every answer counts, but the time of one that followed a long pause does not: a
single such time would swamp all the others.
"""

from dataclasses import replace

import pandas as pd

from cotrial.analysis.repetition.people.preceding import with_preceding
from cotrial.analysis.repetition.people.regression import MOST_LAG_LEVELS
from cotrial.analysis.study.series import Series
from cotrial.responses import UNSCHEDULED, Row
from cotrial.stimuli.people_settings import Exclusions

STRAY_SHARE = 0.1  # Of the trials at the commonest level.
TIMES = ["rt_ms", "first_key_ms"]

_Rules = dict[str, "pd.Series[bool]"]


def apply_exclusions(series: Series, rules: Exclusions | None) -> tuple[Series, list[Row]]:
    """Leave out practice, and add `list_position` and what preceded each trial. Both count
    excluded trials too.

    Also gives the participants and target trials that each rule removed, in their order. Even
    without `rules`, unanswered trials go, and so do those whose lag an interruption broke.
    """
    rows = series.rows[series.rows["role"] != "practice"]
    rows = rows.sort_values(["agent", "episode", "position"])
    rows = rows.assign(list_position=rows.groupby("agent").cumcount() + 1)
    rows = with_preceding(rows, series.is_choice)
    of_trials = {"Unanswered": rows["unanswered"] == 1, "Interrupted": rows["interrupted"] == 1}
    if series.schedule == UNSCHEDULED:
        of_trials["At a stray lag or exposure"] = _strays(rows)
    of_people = _participant_rules(rows, rules, series.is_choice) if rules else {}
    of_trials |= _trial_rules(rows, rules, series.is_choice) if rules else {}

    kept, targets, counts = pd.Series(True, rows.index), rows["role"] == "target", []
    for rule, broken in (of_people | of_trials).items():
        people = rows.loc[kept & broken, "agent"].nunique() if rule in of_people else None
        trials = int((kept & broken & targets).sum())
        counts.append(
            {"rule": rule, "participants": people, "target_trials": trials, "times_only": 0}
        )
        kept &= ~broken
    rows = rows[kept]
    if rules and not series.is_choice:
        paused = rows["rt_ms"] > rules.max_typing_ms
        rows = rows.assign(**{name: rows[name].mask(paused) for name in TIMES})
        rule = f"Over {rules.max_typing_ms / 1000:g} s (the time only)"
        trials = int((paused & (rows["role"] == "target")).sum())
        counts.append(
            {"rule": rule, "participants": None, "target_trials": trials, "times_only": 1}
        )
    return replace(series, rows=rows), [series.identity() | count for count in counts]


def _strays(rows: pd.DataFrame) -> "pd.Series[bool]":
    """One lost row makes lags of its own, and estimates weigh lags and exposures equally. In a free
    order, where rare lags are no exception, they stay."""
    repeats = rows[(rows["role"] == "target") & (rows["exposure"] > 1) & (rows["interrupted"] != 1)]
    stray = pd.Series(False, repeats.index)
    for name in ("lag", "exposure"):
        counts = repeats[name].value_counts()
        usual = counts[counts >= STRAY_SHARE * counts.max()]
        if len(usual) <= MOST_LAG_LEVELS and usual.sum() >= (1 - STRAY_SHARE) * len(repeats):
            stray |= ~repeats[name].isin(usual.index)
    return stray.reindex(rows.index, fill_value=False)


def _participant_rules(rows: pd.DataFrame, rules: Exclusions, choice: bool) -> _Rules:
    found = {}
    if rules.participants:
        found["Named in the study file"] = rows["agent"].isin(rules.participants)
    if rules.unfinished:
        found["Did not finish"] = rows["completed"] == 0
    if choice and rows["correct"].notna().any():
        answered = rows["correct"].mask(rows["unanswered"] == 1)
        accuracy = answered.groupby(rows["agent"]).transform("mean")
        found[f"Under {100 * rules.min_accuracy:g}% right"] = accuracy < rules.min_accuracy
    return found


def _trial_rules(rows: pd.DataFrame, rules: Exclusions, choice: bool) -> _Rules:
    found = {f"Flagged {flag}": rows[flag] > 0 for flag in rules.flags}
    if choice:
        found[f"Under {rules.min_rt_ms:,g} ms"] = rows["rt_ms"] < rules.min_rt_ms
        found[f"Over {rules.max_rt_ms:,g} ms"] = rows["rt_ms"] > rules.max_rt_ms
    return found
