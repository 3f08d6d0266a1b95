"""Which of people's trials are analysed. Nothing here bears on anyone's pay.

In a judgment, only the catch items can exclude a participant, and never an answer to a target. A
judgment seldom has a time limit (see `has_max_rt`), and an interruption spoils only a trial that is
timed. Nothing is trimmed by standard deviations.
"""

from dataclasses import replace

from cotrial.analysis.factorial.tasks import FactorialTask
from cotrial.analysis.study.exclusions import (
    excluding,
    participant_rules,
    trial_rules,
    without_long_pauses,
)
from cotrial.analysis.study.series import Series
from cotrial.responses import Row
from cotrial.stimuli.people_settings import Exclusions


def apply_exclusions(
    series: Series, task: FactorialTask, limits: Exclusions
) -> tuple[Series, list[Row]]:
    """What is left without practice, and what each rule removed."""
    rows = series.rows[series.rows["role"] != "practice"]
    series = replace(series, rows=rows)
    if not series.is_people:
        return series, []

    marked = rows
    if not task.is_speeded:
        marked = rows.assign(correct=rows["correct"].mask(rows["role"] == "target"))
    of_people = participant_rules(marked, limits, by_accuracy=not task.is_typed)
    of_trials = {"Unanswered": rows["unanswered"] == 1}
    if task.is_speeded:
        of_trials["Interrupted"] = rows["interrupted"] == 1
    of_trials |= trial_rules(rows, limits, by_time=task.has_max_rt)
    if not (task.is_typed or task.has_max_rt) and rows["rt_ms"].notna().any():
        of_trials[f"Under {limits.min_rt_ms:,g} ms"] = rows["rt_ms"] < limits.min_rt_ms
    series, removed = excluding(series, of_people, of_trials)
    if task.is_typed:
        series, paused = without_long_pauses(series, limits)
        removed.append(paused)
    return series, removed
