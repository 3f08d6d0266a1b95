"""Which of people's trials are analysed: the rules that any design can use, and their counts."""

from dataclasses import replace

import pandas as pd

from cotrial.analysis.study.series import Series
from cotrial.responses import Row
from cotrial.stimuli.people_settings import Exclusions

TIMES = ["rt_ms", "first_key_ms"]

Rules = dict[str, "pd.Series[bool]"]  # By the name that a reader sees: the trials that break it.


def participant_rules(rows: pd.DataFrame, limits: Exclusions, by_accuracy: bool) -> Rules:
    """Accuracy is over the answered trials that have a right answer."""
    found = {}
    if limits.participants:
        found["Named in the study file"] = rows["agent"].isin(limits.participants)
    if limits.unfinished:
        found["Did not finish"] = rows["completed"] == 0
    if by_accuracy and rows["correct"].notna().any():
        answered = rows["correct"].mask(rows["unanswered"] == 1)
        accuracy = answered.groupby(rows["agent"]).transform("mean")
        found[f"Under {100 * limits.min_accuracy:g}% right"] = accuracy < limits.min_accuracy
    return found


def trial_rules(rows: pd.DataFrame, limits: Exclusions, by_time: bool) -> Rules:
    found = {f"Flagged {flag}": rows[flag] > 0 for flag in limits.flags}
    if by_time:
        found[f"Under {limits.min_rt_ms:,g} ms"] = rows["rt_ms"] < limits.min_rt_ms
        found[f"Over {limits.max_rt_ms:,g} ms"] = rows["rt_ms"] > limits.max_rt_ms
    return found


def excluding(series: Series, of_people: Rules, of_trials: Rules) -> tuple[Series, list[Row]]:
    """What is left, and the rows of the `exclusions` table: what each rule removed, in order."""
    rows, removed = series.rows, []
    kept, targets = pd.Series(True, rows.index), rows["role"] == "target"
    for rule, broken in (of_people | of_trials).items():
        people = rows.loc[kept & broken, "agent"].nunique() if rule in of_people else None
        trials = int((kept & broken & targets).sum())
        counts = {"rule": rule, "participants": people, "target_trials": trials, "times_only": 0}
        removed.append(series.identity() | counts)
        kept &= ~broken
    return replace(series, rows=rows[kept]), removed


def without_long_pauses(series: Series, limits: Exclusions) -> tuple[Series, Row]:
    """A typed answer that followed a long pause counts, but its time would swamp all the others."""
    rows = series.rows
    paused = rows["rt_ms"] > limits.max_typing_ms
    rule = f"Over {limits.max_typing_ms / 1000:g} s (the time only)"
    trials = int((paused & (rows["role"] == "target")).sum())
    counts = {"rule": rule, "participants": None, "target_trials": trials, "times_only": 1}
    rows = rows.assign(**{name: rows[name].mask(paused) for name in TIMES})
    return replace(series, rows=rows), series.identity() | counts


def sample_sizes(series: Series, removed: list[Row]) -> Row:
    """Its counts in the `data` table, after the exclusions that `removed` lists."""
    rows, people = series.rows, series.is_people
    targets = rows[rows["role"] == "target"]
    of_people = sum(row["participants"] or 0 for row in removed)
    of_trials = sum(row["target_trials"] for row in removed if row["participants"] is None)
    return {
        "schedule": series.schedule,
        "run": series.run,
        "participants": rows["agent"].nunique() if people else None,
        "lists": rows["list"].nunique(),
        "episodes": rows.groupby(["list", "episode"]).ngroups,
        "targets": targets["item"].nunique(),
        "target_trials": len(targets),
        "excluded_participants": of_people if people else None,
        "excluded_trials": of_trials if people else None,
    }
