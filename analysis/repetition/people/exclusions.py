"""Which of people's trials are analysed.

Nothing is trimmed by standard deviations, which would remove mostly first exposures.
"""

from dataclasses import replace

import pandas as pd

from cotrial.analysis.repetition.people.preceding import with_preceding
from cotrial.analysis.repetition.people.regression import MOST_LAG_LEVELS
from cotrial.analysis.study.exclusions import (
    excluding,
    participant_rules,
    trial_rules,
    without_long_pauses,
)
from cotrial.analysis.study.series import Series
from cotrial.responses import UNSCHEDULED, Row
from cotrial.stimuli.people_settings import Exclusions

STRAY_SHARE = 0.1  # Of the trials at the commonest level.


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
    series = replace(series, rows=rows)
    if rules is None:
        return excluding(series, {}, of_trials)
    of_people = participant_rules(rows, rules, by_accuracy=series.is_choice)
    of_trials |= trial_rules(rows, rules, by_time=series.is_choice)
    kept, removed = excluding(series, of_people, of_trials)
    if series.is_choice:
        return kept, removed
    kept, paused = without_long_pauses(kept, rules)
    return kept, [*removed, paused]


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
