"""Counts, lists and estimates, as they stand in a sentence."""

from collections.abc import Iterable

from cotrial.analysis.report.displays import with_interval
from cotrial.responses import Row


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(parts: Iterable[str], last: str = "and") -> str:
    *others, final = list(parts) or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def ranged(counts: Iterable[int]) -> str:
    """`3`, or `3 to 40`."""
    ordered = sorted(counts)
    return " to ".join(dict.fromkeys(f"{count:,}" for count in (ordered[0], ordered[-1])))


def amount(row: Row, unit: str, prefix: str = "") -> str:
    """An estimate with its unit and its interval."""
    value, ends = with_interval(row, prefix)
    space = "" if unit.startswith("%") else " "
    return f"{value}{space}{unit} {ends}".strip()


def episodes_taken(runs: list[Row]) -> str:
    """Of rows of `data` or `profiles`: `3 of 40 episodes`, or `all 40 episodes`."""
    taken, whole = ([row[name] for row in runs] for name in ("episodes", "scheduled_episodes"))
    if None in whole:  # The schedule's file is gone.
        return f"{ranged(taken)} {'episode' if max(taken) == 1 else 'episodes'}"
    if taken != whole:
        return f"{ranged(taken)} of {ranged(whole)} episodes"
    return "the one episode" if max(whole) == 1 else f"all {ranged(whole)} episodes"
