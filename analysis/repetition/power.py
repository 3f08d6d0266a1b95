"""Power against the number of participants, by simulation.

A population is the report's own adjusted model with known effects and variances. For each number
of participants, whole studies are drawn from it on the real schedule, and fitted as the report
fits them. The fits give the estimates' covariance, and their standard errors as they vary from
study to study. Thousands of further estimates are drawn from those, and judged by the report's
rules. Fitting each of them would take hours, for the same answer.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cotrial.analysis.mixed import Estimate
from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.repetition.people.regression import (
    PeopleModel,
    measured_targets,
    slope_weights,
)
from cotrial.analysis.repetition.priming import Priming
from cotrial.analysis.repetition.profiles import Profile, direction, profile
from cotrial.errors import FitError
from cotrial.responses import Row
from cotrial.stimuli.paradigms.base import Measure

DRAWS = 4000
NAMES = ("automatic", "hybrid", "controlled", "undetermined")
_PARTICIPANTS_FITTED = 500  # For each size, over 3 to 30 studies.
_LOGIT_ATTENUATION = 0.346  # (16 √3 / 15 π)², from Zeger, Liang and Albert (1988).


@dataclass(frozen=True)
class PrimingPopulation:
    """On the scale of the model: the measure's own, or log-odds."""

    measure: Measure
    level: float  # At a first presentation.
    priming: dict[tuple[int, int], float]  # By exposure and lag.
    sds: dict[tuple[str, str], float]  # By group and term, with the residual one.
    kept: float  # The share of target trials that count.

    @property
    def by_lag(self) -> dict[int, float]:
        lags = sorted({lag for _, lag in self.priming})
        return {lag: fmean(x for (_, at), x in self.priming.items() if at == lag) for lag in lags}

    def with_effects(
        self, mean: Callable[[int, int], float], spreads: dict[str, float]
    ) -> "PrimingPopulation":
        """With a known mean for each exposure and lag, and each group's SD of priming as a share
        of it. A sample measures the SDs of slopes too roughly, and only the others are kept."""
        sign = self.measure.sign
        priming = {(e, lag): sign * (mean(e, lag) - mean(1, lag)) for e, lag in self.priming}
        cells = pd.Series(priming).rename_axis(["exposure", "lag"])
        effects = {"repeat": float(cells.mean())}
        for term in ("exposure", "lag"):
            if len(means := cells.groupby(term).mean()) > 1:
                effects[term] = float(means.to_numpy() @ [*slope_weights([*means.index]).values()])
        sds = {key: sd for key, sd in self.sds.items() if key[1] in ("(Intercept)", "")}
        for group, share in spreads.items():
            sds |= {(group, term): share * abs(effect) for term, effect in effects.items()}
        return replace(self, level=mean(1, min(self.by_lag)), priming=priming, sds=sds)


@dataclass(frozen=True)
class Precision:
    """What one simulated study's fit says of its own errors."""

    mean: Estimate
    lag_slope: Estimate | None
    by_lag: dict[int, Estimate]
    covariance: Floats


def population_of(
    rows: pd.DataFrame, shown: int, measure: Measure, exposures: int, lags: Sequence[int]
) -> PrimingPopulation:
    """From a pilot's `rows` after exclusions, of the `shown` target trials that its participants
    had. Effects between the pilot's exposures and lags are interpolated."""
    model = PeopleModel(rows, measure, "adjusted")
    shortest, longest, most = model.lags[0], model.lags[-1], model.exposures[-1]
    if min(lags) < shortest or max(lags) > longest or exposures > most:
        raise FitError(
            f"It has lags from {shortest} to {longest}, and {most} exposures. Keep those of the "
            "study within them, or put the effects that you expect under [simulation]."
        )
    found = model.priming(fit := model.fit())
    components = fit.variance_components()
    sds = dict(
        zip(
            zip(components["group"], components["term"], strict=True), components["sd"], strict=True
        )
    )

    def at(level: int, estimates: dict[int, Estimate]) -> float:
        return float(np.interp(level, list(estimates), [each.value for each in estimates.values()]))

    level = float(model.rows.loc[model.rows["exposure"] == 1, measure.column].mean())
    if measure.binary:
        variance = sum(sd**2 for (_, term), sd in sds.items() if term == "(Intercept)")
        level = float(logit(level) * np.sqrt(1 + _LOGIT_ATTENUATION * variance))
    priming = {
        (exposure, lag): at(lag, found.by_lag) + at(exposure, found.by_exposure) - found.mean.value
        for exposure in range(2, exposures + 1)
        for lag in lags
    }
    return PrimingPopulation(measure, level, priming, sds, len(model.rows) / shown)


def studies_for(participants: int) -> int:
    return min(max(round(_PARTICIPANTS_FITTED / participants), 3), 30)


def simulated_fit(
    population: PrimingPopulation,
    lists: Sequence[pd.DataFrame],
    participants: int,
    seed: Sequence[int],
) -> Precision | None:
    """`lists` have each list's target trials, with what preceded them. The fixed adjustments leave
    the errors as they are whatever their size, so none is drawn. None if there is no fit."""
    rng, measure = np.random.default_rng(seed), population.measure
    rows = pd.concat(lists[n % len(lists)].assign(agent=n) for n in range(participants))
    rows = rows[rng.random(len(rows)) < population.kept].reset_index(drop=True)
    rows = measured_targets(rows.assign(**{"correct": 1.0, measure.column: 1.0}), measure)
    try:
        model = PeopleModel(rows, measure, "adjusted")
        table = model.table().assign(**{"(Intercept)": 1.0})
        cells = pd.MultiIndex.from_frame(rows[["exposure", "lag"]].astype(int))
        priming = pd.Series(population.priming).reindex(cells, fill_value=0).to_numpy()
        y = population.level + measure.sign * priming
        for (group, term), sd in population.sds.items():
            if group == "Residual":
                y = y + rng.normal(0, sd, len(y))
            elif term in table:
                codes, levels = pd.factorize(table[group])
                y = y + rng.normal(0, sd, len(levels))[codes] * table[term].to_numpy()
        table[measure.name] = (rng.random(len(y)) < expit(y)) * 1.0 if measure.binary else y
        found = model.priming(model.fit(table))
    except FitError:
        return None
    assert found.lag_covariance is not None
    whole = found.by_lag.keys() >= {min(population.by_lag), max(population.by_lag)}
    return (
        Precision(found.mean, found.lag_slope, found.by_lag, found.lag_covariance)
        if whole
        else None
    )


def true_profile(population: PrimingPopulation) -> Profile:
    """What the rules would say of endless data."""
    exact = Estimate(0, 1e-9, np.inf)
    by_lag = dict.fromkeys(population.by_lag, exact)
    precision = Precision(exact, exact if len(by_lag) > 1 else None, by_lag, np.zeros(0))
    return profile(_estimated(np.array(list(population.by_lag.values())), precision))


def power_of(population: PrimingPopulation, fits: Sequence[Precision | None], seed: int) -> Row:
    """A study that cannot be fitted finds nothing."""
    rng, truth = np.random.default_rng(seed), true_profile(population)
    counts: Counter[str] = Counter()
    made = [each for each in fits if each]
    if made := [each for each in made if each.by_lag.keys() == made[0].by_lag.keys()]:
        means = [population.by_lag[lag] for lag in made[0].by_lag]
        covariance = np.mean([each.covariance for each in made], axis=0)
        for index, values in enumerate(rng.multivariate_normal(means, covariance, DRAWS)):
            found = profile(priming := _estimated(values, made[index % len(made)]))
            counts["exposure_effect"] += found.direction != "none"
            counts["lag_effect"] += bool(
                priming.lag_slope and direction(priming.lag_slope) != "none"
            )
            counts["profile"] += _named(found) == _named(truth)
            counts[f"named_{found.name}"] += 1
    names = ["exposure_effect", "lag_effect", "profile", *(f"named_{name}" for name in NAMES)]
    return {name: counts[name] / DRAWS * len(made) / len(fits) for name in names}


def _named(found: Profile) -> str:
    """A pattern that has no name, such as growing facilitation, must be described rightly."""
    return (
        found.name if found.name != "undetermined" else f"{found.direction} {found.lag_dependence}"
    )


def _estimated(by_lag: Floats, errors: Precision) -> Priming:
    lags, slope = list(errors.by_lag), errors.lag_slope
    if slope:
        slope = replace(slope, value=float(by_lag @ list(slope_weights(lags).values())))
    at = {lag: replace(errors.by_lag[lag], value=x) for lag, x in zip(lags, by_lag, strict=True)}
    return Priming(replace(errors.mean, value=float(by_lag.mean())), None, slope, {}, at)
