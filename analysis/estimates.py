"""One series' priming, as rows of the report's tables."""

from collections.abc import Iterator
from dataclasses import replace

from cotrial.analysis.mixed import Fit
from cotrial.analysis.models.priming import model_priming
from cotrial.analysis.people.preceding import adjusted_for
from cotrial.analysis.people.priming import people_priming
from cotrial.analysis.priming import ESTIMANDS, Priming
from cotrial.analysis.profiles import Profile, can_do_task, equivalence, profile, unprimed_accuracy
from cotrial.analysis.series import Series
from cotrial.errors import FitError
from cotrial.responses import Row, Tables
from cotrial.stimuli.paradigms.base import Measure

_PRECEDING_EFFECTS = {
    "same_key1": "The same key as on the last trial",
    "same_key2": "The same key as 2 trials before",
    "same_key3": "The same key as 3 trials before",
    "same_key4": "The same key as 4 trials before",
    "after_error": "After an error or a missed answer",
    "after_break": "The first trial after a break",
}


def estimands(series: Series) -> list[str]:
    return [*ESTIMANDS, *["isolated"] * (not series.is_people and not series.is_choice)]


def named(series: Series, measure: Measure, estimand: str) -> Row:
    return series.identity() | {"measure": measure.name, "estimand": estimand}


def estimated(series: Series, measure: Measure, estimand: str) -> Tables:
    identity, estimate = named(series, measure, estimand), model_priming
    if series.is_people:
        estimate = people_priming
    try:
        priming = estimate(series.rows, measure, estimand)
    except FitError as error:
        return {"profiles": [identity | _profile(series, measure, None, str(error))]}
    tables = {
        "profiles": [_profile(series, measure, priming, "")],
        "priming_by_exposure": [
            {"exposure": exposure} | each.columns()
            for exposure, each in priming.by_exposure.items()
        ],
        "priming_by_lag": [{"lag": lag} | each.columns() for lag, each in priming.by_lag.items()],
        "estimates": [row | series.setting() for row in _effects(priming, measure)],
    }
    if priming.fit:
        tables |= _of_mixed_model(series, measure, priming.fit)
    return {name: [identity | row for row in rows] for name, rows in tables.items()}


def profile_only(table: str, series: Series, measure: Measure, estimand: str) -> Tables:
    """For a check of the main result."""
    return {table: estimated(series, measure, estimand)["profiles"]}


def with_wrong_answers(series: Series) -> Tables:
    """People's adjusted priming in the times of right and wrong answers alike.

    Priming prevents errors, so it also decides which trials have a correct time. If errors are
    slow, first presentations lose more of their slow trials, and priming looks smaller than it is.
    """
    measure, rows = series.measures[0], series.rows
    timed_errors = (rows["correct"] == 0) & rows[measure.column].notna()
    if not (series.is_choice and measure.correct_only and timed_errors.any()):
        return {}
    every_answer = replace(measure, correct_only=False)
    return profile_only("with_wrong_answers", series, every_answer, "adjusted")


def _of_mixed_model(series: Series, measure: Measure, fit: Fit) -> Tables:
    model: Row = {"choice": int(series.is_choice), "schedule": series.schedule, "run": series.run}
    model |= {"column": measure.column, "sign": measure.sign, "formula": fit.formula}
    model |= {"correct_only": int(measure.correct_only), "binary": int(measure.binary)}
    model |= {"adjusted_for": _adjusted_for(fit), "dropped_terms": " + ".join(fit.dropped_terms)}
    return {
        "coefficients": [
            {str(name): cell for name, cell in coefficient.items()}
            for coefficient in fit.coefficients().to_dict("records")
        ],
        "preceding_trials": [
            {"effect": effect, "unit": measure.unit} | fit.contrast({term: 1}).columns()
            for term, effect in _PRECEDING_EFFECTS.items()
            if term in fit.covariance.columns
        ],
        "fits": [model],
    }


def _adjusted_for(fit: Fit) -> str:
    return " ".join(adjusted_for(fit.covariance.columns))


def _profile(series: Series, measure: Measure, priming: Priming | None, problem: str) -> Row:
    found = profile(priming, can_do_task(series)) if priming else Profile()
    row: Row = {"direction": found.direction, "lag_dependence": found.lag_dependence}
    row |= {"profile": found.name, "small_lag_effect": int(found.small), "unit": measure.unit}
    if priming:
        row |= priming.columns() | equivalence(priming)
        row["facilitation_at_every_lag"] = found.every_lag
    row["unprimed_accuracy"] = unprimed_accuracy(series) if series.is_choice else None
    row["adjusted_for"] = _adjusted_for(priming.fit) if priming and priming.fit else ""
    return row | {"problem": problem} | series.setting()


def _effects(priming: Priming, measure: Measure) -> Iterator[Row]:
    effects = {
        "mean priming": priming.mean,
        "exposure slope": priming.exposure_slope,
        "lag slope": priming.lag_slope,
    }
    state: Row = {"rows": None, "state": "least squares", "formula": ""}
    if fit := priming.fit:
        state = {"rows": fit.observations, "state": fit.state, "formula": fit.formula}
    for effect, estimate in effects.items():
        if estimate:
            yield {"effect": effect, "unit": measure.unit} | estimate.columns() | state
