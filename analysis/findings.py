"""Everything that the report says, worked out and laid out as tables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from cotrial.analysis.exclusions import Excluded, apply_exclusions
from cotrial.analysis.model_priming import model_priming
from cotrial.analysis.people_priming import people_priming
from cotrial.analysis.priming import Result
from cotrial.analysis.profiles import Profile, can_do_task, profile
from cotrial.analysis.series import Series, split_series
from cotrial.errors import FitError
from cotrial.responses import Row
from cotrial.stimuli.paradigms.base import Measure
from cotrial.stimuli.settings import Exclusions


@dataclass(frozen=True)
class Findings:
    series: dict[Series, Excluded]  # After exclusions.
    results: list[Result]

    def tables(self) -> dict[str, list[Row]]:
        """By the name of their CSV file."""
        estimated = [(result.identity(), p) for result in self.results if (p := result.priming)]
        return {
            "profiles": [_profile_row(result) for result in self.results],
            "priming_by_exposure": [
                identity | {"exposure": exposure} | estimate.columns()
                for identity, priming in estimated
                for exposure, estimate in priming.by_exposure.items()
            ],
            "priming_by_lag": [
                identity | {"lag": lag} | estimate.columns()
                for identity, priming in estimated
                for lag, estimate in priming.by_lag.items()
            ],
            "accuracy": [row for series in self.series for row in _accuracy_rows(series)],
            "estimates": [row for result in self.results for row in _estimate_rows(result)],
            "coefficients": [
                identity | {str(name): cell for name, cell in coefficient.items()}
                for identity, priming in estimated
                for coefficient in priming.fit.coefficients().to_dict("records")
            ],
            "data": [_data_row(series, excluded) for series, excluded in self.series.items()],
        }


def analyse(
    responses: pd.DataFrame, rules: Exclusions, progress: Callable[[int, int], None]
) -> Findings:
    series = dict(apply_exclusions(each, rules) for each in split_series(responses))
    questions = [
        (each, measure, estimand)
        for each in series
        for measure in each.measures
        for estimand in _estimands(each)
    ]
    # Progress is counted in rows, since people's fits take far longer than models'.
    costs = [len(each.rows) * (1 if each.is_people else 0.05) + 1 for each, _, _ in questions]
    results = []
    for done, question in enumerate(questions):
        progress(round(sum(costs[:done])), round(sum(costs)))
        results.append(_result(*question))
    progress(round(sum(costs)), round(sum(costs)))
    return Findings(series, results)


def _estimands(series: Series) -> list[str]:
    isolated = not series.is_people and series.paradigm.response_kind == "text"
    return ["raw", "adjusted", *["isolated"] * isolated]


def _result(series: Series, measure: Measure, estimand: str) -> Result:
    estimate = people_priming if series.is_people else model_priming
    try:
        return Result(series, measure, estimand, estimate(series.rows, measure, estimand))
    except FitError as error:
        return Result(series, measure, estimand, None, str(error))


def _profile_row(result: Result) -> Row:
    priming = result.priming
    found = profile(priming, can_do_task(result.series)) if priming else Profile()
    row: Row = result.identity() | {
        "direction": found.direction,
        "lag_dependence": found.lag_dependence,
        "profile": found.name,
    }
    row |= {"small_lag_effect": int(found.small), "unit": result.measure.unit}
    if priming:
        row |= {name: priming.mean.columns()[name] for name in ("estimate", "low", "high")}
    return row | {"problem": result.problem}


def _estimate_rows(result: Result) -> Iterator[Row]:
    if priming := result.priming:
        effects = {
            "mean priming": priming.mean,
            "exposure slope": priming.exposure_slope,
            "lag slope": priming.lag_slope,
        }
        fit = priming.fit
        state = {"rows": fit.observations, "state": fit.state, "formula": fit.formula}
        for effect, estimate in effects.items():
            if estimate:
                named = {"effect": effect, "unit": result.measure.unit}
                yield result.identity() | named | estimate.columns() | state


def _accuracy_rows(series: Series) -> Iterator[Row]:
    """Plain means by exposure. Controls are pooled, and times are those of correct trials."""
    rows = series.rows
    groups = [
        (str(int(n)), rows[(rows["role"] == "target") & (rows["exposure"] == n)])
        for n in sorted(rows["exposure"].dropna().unique())
    ]
    for exposure, group in [*groups, ("control", rows[rows["role"] == "control"])]:
        if len(group):
            yield series.identity() | {
                "exposure": exposure,
                "trials": len(group),
                "correct": group["correct"].mean(),
                "near_miss": group["near_miss"].mean(),
                "rt_ms": group.loc[group["correct"] == 1, "rt_ms"].mean(),
            }


def _data_row(series: Series, excluded: Excluded) -> Row:
    rows = series.rows
    targets = rows[rows["role"] == "target"]
    return series.identity() | {
        "schedule": series.schedule,
        "run": series.run,
        "participants": rows["agent"].nunique() if series.is_people else None,
        "lists": rows["list"].nunique(),
        "episodes": rows.groupby(["list", "episode"]).ngroups,
        "targets": targets["item"].nunique(),
        "target_trials": len(targets),
        "excluded_participants": excluded.participants if series.is_people else None,
        "excluded_trials": excluded.trials if series.is_people else None,
    }
