"""Plain counts and means, from no statistical model."""

from collections.abc import Iterator

import pandas as pd

from cotrial.analysis.inference.clustered import clustered
from cotrial.analysis.repetition.people.regression import measured_targets
from cotrial.analysis.study.exclusions import sample_sizes
from cotrial.analysis.study.series import Series
from cotrial.responses import Row, Tables

_STRETCHES = 8


def described(series: Series, removed: list[Row]) -> Tables:
    """`removed` are the series' rows of the exclusions table."""
    rows, identity = series.rows, series.identity()
    targets = rows[rows["role"] == "target"]
    by_exposure = [(str(n), own) for n, own in targets.groupby(targets["exposure"].astype(int))]
    tables = {
        "data": [identity | _counts(series, targets, removed)],
        "exclusions": removed,
        "accuracy": [
            identity | {"exposure": name} | _means(own)
            for name, own in [*by_exposure, ("control", rows[rows["role"] == "control"])]
            if len(own)
        ],
    }
    if series.is_people:
        lags = targets["lag"].where(targets["exposure"] > 1, -1).astype(int)
        cells = targets.groupby([targets["exposure"].astype(int), lags])
        tables["means_by_exposure_and_lag"] = [
            identity | {"exposure": exposure, "lag": None if lag == -1 else lag} | _means(own)
            for (exposure, lag), own in cells
        ]
        tables["practice"] = [identity | row for row in _practice(series)]
    return tables


def _means(rows: pd.DataFrame) -> Row:
    """Times are the means of the timed trials: those that have a time, and were not wrong."""
    times = rows.loc[rows["correct"] != 0, ["rt_ms", "first_key_ms"]]
    means = [*rows[["correct", "near_miss"]].mean().items(), *times.mean().items()]
    timed = int(times["rt_ms"].count()) if rows["rt_ms"].notna().any() else None
    return {"trials": len(rows)} | {str(name): x for name, x in means} | {"timed_trials": timed}


def _counts(series: Series, targets: pd.DataFrame, removed: list[Row]) -> Row:
    repeat = targets["exposure"] > 1
    shared = targets.loc[repeat, "position"].isin(targets.loc[~repeat, "position"]).mean()
    overlap = {"repeats_at_positions_of_firsts": shared if series.is_people else None}
    return sample_sizes(series, removed) | overlap | series.setting()


def _practice(series: Series) -> Iterator[Row]:
    """First presentations and repeats over the episode and over the list. Practice moves both."""
    measure = series.measures[0]
    rows = measured_targets(series.rows, measure)
    unit = "share" if measure.binary else measure.unit
    for over in ("position", "list_position") if len(rows) else ():
        stretch = (rows[over] - 1) * _STRETCHES // rows[over].max()
        for (_, repeat), own in rows.groupby([stretch, rows["exposure"] > 1]):
            place = {"measure": measure.name, "unit": unit, "over": over, "at": own[over].mean()}
            mean = clustered(own[measure.column], pd.factorize(own["agent"])[0])
            yield place | {"trials": "repeats" if repeat else "first"} | mean.columns()
