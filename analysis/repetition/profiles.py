"""A profile: the direction of priming, and how it depends on lag.

Magnitudes are never compared between people and models. Profiles are. Every name needs evidence
for it: the direction `none`, like `undetermined`, says that the data leave the question open.
"""

from dataclasses import dataclass

from scipy import special

from cotrial.analysis.mixed import Estimate
from cotrial.analysis.repetition.priming import Priming
from cotrial.analysis.study.series import Series
from cotrial.responses import Row

BOUND = 0.25  # Of mean priming: a change that is smaller over the range of lags is negligible.
MIN_ACCURACY = 0.75
UNABLE = "cannot do the task"


@dataclass(frozen=True)
class Profile:
    direction: str = "undetermined"
    lag_dependence: str = "undetermined"
    name: str = "undetermined"
    small: bool = False  # The lag slope is reliable, but within the bound.
    # 1 for facilitation at every lag, 0 if some lag is shown to lack it, and otherwise None.
    every_lag: int | None = None


def unprimed_accuracy(series: Series) -> float:
    """The share right on first presentations and controls."""
    rows = series.rows
    return float(rows.loc[(rows["exposure"] == 1) | (rows["role"] == "control"), "correct"].mean())


def can_do_task(series: Series) -> bool:
    return not series.is_choice or not unprimed_accuracy(series) < MIN_ACCURACY


def direction(estimate: Estimate) -> str:
    low, high = estimate.interval()
    return "facilitation" if low > 0 else "interference" if high < 0 else "none"


def profile(priming: Priming, able: bool = True) -> Profile:
    bound = BOUND * abs(priming.mean.value)
    dependence, small = _lag_dependence(priming, bound)
    shortest, longest = _ends(priming)
    # There must be facilitation to lose, and at most a negligible amount left of it.
    fades = direction(shortest) == "facilitation" and longest.interval(0.9)[1] < bound
    controlled = dependence == "decays" and fades

    at_lags, every_lag = priming.by_lag.values(), None
    any_of_them = 1 - 0.05 / len(at_lags)  # Bonferroni's level, since any one lag would do.
    if all(direction(each) == "facilitation" for each in at_lags):
        every_lag = 1
    elif controlled or any(each.interval(any_of_them)[1] < 0 for each in at_lags):
        every_lag = 0

    if not able:
        name = UNABLE
    elif controlled:
        name = "controlled"
    elif dependence == "decays" and every_lag:
        name = "hybrid"
    elif dependence == "stable" and every_lag:
        name = "automatic"
    else:
        name = "undetermined"
    return Profile(direction(priming.mean), dependence, name, small, every_lag)


def _ends(priming: Priming) -> tuple[Estimate, Estimate]:
    return priming.by_lag[min(priming.by_lag)], priming.by_lag[max(priming.by_lag)]


def _lag_dependence(priming: Priming, bound: float) -> tuple[str, bool]:
    """Its name, and whether it is small. There must be priming to depend on lag: in the mean, or
    with opposite signs at the shortest and the longest lag, which can cancel in the mean."""
    crosses = set(map(direction, _ends(priming))) == {"facilitation", "interference"}
    if not (slope := priming.lag_slope) or not (crosses or direction(priming.mean) != "none"):
        return "undetermined", False
    # Two one-sided tests at 5% are a 90% interval.
    lag_range = max(priming.by_lag) - min(priming.by_lag)
    within = max(map(abs, slope.interval(0.9))) * lag_range < bound
    if direction(slope) != "none":
        return ("grows" if slope.value > 0 else "decays"), within
    # A dip or a peak at the middle lags has no slope either.
    mean, intervals = priming.mean.value, (each.interval() for each in priming.by_lag.values())
    bends = any(low > mean + bound or high < mean - bound for low, high in intervals)
    return ("stable" if within and not bends else "undetermined"), False


def equivalence(priming: Priming) -> Row:
    """The lag slope against its bound, by two one-sided tests (Schuirmann, 1987). `change` is over
    the range of lags and as a share of mean priming, so that it has no unit."""
    if not (slope := priming.lag_slope) or not (size := abs(priming.mean.value)):
        return {}
    lag_range = max(priming.by_lag) - min(priming.by_lag)
    bound, scale = BOUND * size / lag_range, lag_range / size
    change = Estimate(slope.value * scale, slope.se * scale, slope.df).columns(prefix="change_")
    p = float(special.stdtr(slope.df, (abs(slope.value) - bound) / slope.se))
    wanted = {name: change[name] for name in ("change_estimate", "change_low", "change_high")}
    return {"slope_bound": bound, "equivalence_p": p} | wanted
