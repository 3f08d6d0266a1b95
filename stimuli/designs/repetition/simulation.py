"""Simulated participants, whose population means are exactly those of `[simulation]`.

At exposure e and lag l, a measure's mean is

    first + gain(e) + slope × (l − mean lag) × gain(e) / mean gain

so `slope` is the change in mean priming for each intervening trial. People and items differ in
their level and in how much they gain. Times are shifted log-normal, and probabilities
probit-normal.

In a choice, times can also depend on the last keys and on an error just before. The means are then
those of trials after a right answer, whose key matches each earlier one as often as by chance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import exp, hypot, log, sqrt
from random import Random
from statistics import NormalDist, fmean, median
from typing import cast

from cotrial.responses import Response
from cotrial.stimuli import simulation
from cotrial.stimuli.designs.repetition.settings import Population
from cotrial.stimuli.designs.repetition.trials import exposure_of, lag_of, repetition_trial
from cotrial.stimuli.items import Item, with_role
from cotrial.stimuli.paradigms.base import Paradigm
from cotrial.stimuli.schedule import Trial
from cotrial.stimuli.sessions import Part, Scheduled
from cotrial.stimuli.simulation import Respondent
from cotrial.stimuli.task_settings import TaskSettings

OTHER_WORD = "(another word)"
_NORMAL = NormalDist()
_FASTEST_SHARE = 0.35  # No response is faster than this share of its mean.
_TRIAL_SD = 0.35  # Of log time above that floor.
_FIRST_KEY_SHARE = 0.6

_Curve = tuple[Sequence[float], float]  # Means by exposure, and the lag slope.


@dataclass(frozen=True)
class _Spread:
    """Standard deviations: of log speed, of the log size of priming, and on the probit scale."""

    speed: float
    gain: float
    probit: float


_PEOPLE = _Spread(speed=0.12, gain=0.25, probit=0.25)
_ITEMS = _Spread(speed=0.05, gain=0.15, probit=0.2)


def _mean_one(rng: Random, sd: float) -> float:
    return rng.lognormvariate(-(sd**2) / 2, sd)


class _Deviation:
    """How one person or one item differs from the population."""

    def __init__(self, rng: Random, spread: _Spread) -> None:
        self.speed = _mean_one(rng, spread.speed)
        self.gain = _mean_one(rng, spread.gain)
        self.probit = rng.gauss(0, spread.probit)


def _gain(means: Sequence[float], slope: float, trial: Trial, design: TaskSettings) -> float:
    """The population's change from exposure 1. A short list of means holds its last value."""
    exposure, lag = exposure_of(trial), lag_of(trial)
    if exposure is None or lag is None:
        return 0
    gains = [means[min(index, len(means) - 1)] - means[0] for index in range(design.exposures)]
    gain, mean_gain = gains[exposure - 1], fmean(gains[1:])
    share = gain / mean_gain if mean_gain else exposure > 1
    return gain + slope * (lag - fmean(design.lags)) * share


def _population(effects: Population, choice: bool) -> tuple[_Curve, _Curve]:
    """Times and shares."""
    if choice:
        return (effects.rt_ms, -effects.rt_lag_slope_ms), (effects.accuracy, 0.0)
    return (effects.cloze_rt_ms, 0.0), (effects.production, effects.production_lag_slope)


def _threshold(shares: _Curve, trial: Trial, design: TaskSettings) -> float:
    share = min(max(shares[0][0] + _gain(*shares, trial, design), 1e-4), 1 - 1e-4)
    # Scaling by the total spread keeps the population's share at `share`.
    return _NORMAL.inv_cdf(share) * hypot(1, _PEOPLE.probit, _ITEMS.probit)


def true_mean(
    effects: Population, paradigm: Paradigm, binary: bool, exposure: int, lag: int
) -> float:
    """The mean time, or the log-odds of a typical participant being right on a typical item."""
    times, shares = _population(effects, paradigm.is_choice)
    trial = repetition_trial(1, "", "target", "", "", exposure, lag)
    if not binary:
        return times[0][0] + _gain(*times, trial, paradigm.design)
    share = _NORMAL.cdf(_threshold(shares, trial, paradigm.design))
    return log(share / (1 - share))


def priming_spreads(effects: Population, items: list[Item], binary: bool) -> dict[str, float]:
    """The SD of a participant's and of a word's priming, as a share of its mean.

    On the probit scale, everyone gains the same.
    """
    rarity = _rarity(items)
    factors = (effects.rare_word_gain * rarity.get(t.name, 0) for t in with_role(items, "target"))
    squares = {
        "participant": exp(_PEOPLE.speed**2 + _PEOPLE.gain**2),
        "word": exp(_ITEMS.speed**2 + _ITEMS.gain**2) * fmean((1 + x) ** 2 for x in factors),
    }
    return {group: 0 if binary else sqrt(square - 1) for group, square in squares.items()}


def _rarity(items: list[Item]) -> dict[str, float]:
    """About +1 for the rarer half of the targets and −1 for the rest, with a mean of 0."""
    known = {t.name: t.frequency for t in with_role(items, "target") if t.frequency is not None}
    if not known:
        return {}
    middle = median(known.values())
    signs = {name: 1 if frequency < middle else -1 for name, frequency in known.items()}
    mean = fmean(signs.values())
    return {name: sign - mean for name, sign in signs.items()}


def simulate(
    tasks: Scheduled,
    items: dict[str, list[Item]],
    effects: Population,
    participants: int,
    seed: int,
) -> Iterator[Response]:
    """Participants in tasks that are all of this design, from any population."""
    respondents = {task: respondent(task, own, effects, seed) for task, own in items.items()}
    return simulation.simulate(tasks, respondents, participants, seed)


def respondent(task: str, items: list[Item], effects: Population, seed: int) -> Respondent:
    rarity = _rarity(items)

    @cache
    def item_traits(item: str) -> _Deviation:
        traits = _Deviation(Random(f"{seed} {task} {item}"), _ITEMS)
        traits.gain *= 1 + effects.rare_word_gain * rarity.get(item, 0)
        return traits

    def respond(part: Part, rng: Random) -> Iterator[Response]:
        person = _Deviation(rng, _PEOPLE)
        for episode in part.episodes:
            earlier: list[Response] = []
            for trial in episode.trials:
                item = item_traits(trial.item)
                delay_ms = _sequence_ms(effects, part.paradigm, trial, earlier)
                given = _respond(part, trial, effects, person, item, delay_ms, rng)
                given |= cast(Response, part.paradigm.mark(given["response"], trial.answer))
                earlier.append(given)
                yield part.schedule.row(episode, trial) | given

    return respond


def _sequence_ms(
    effects: Population, paradigm: Paradigm, trial: Trial, earlier: list[Response]
) -> float:
    """What the episode's `earlier` responses add to this trial's mean time."""
    if not paradigm.is_choice or not earlier:
        return 0
    delay_ms = 0 if earlier[-1]["correct"] else effects.after_error_ms
    chance = 1 / len(paradigm.options)
    for saved_ms, last in zip(effects.same_key_ms, reversed(earlier), strict=False):
        delay_ms -= saved_ms * ((last["response"] == trial.answer) - chance)
    return delay_ms


def _respond(
    part: Part,
    trial: Trial,
    effects: Population,
    person: _Deviation,
    item: _Deviation,
    delay_ms: float,
    rng: Random,
) -> Response:
    design, choice = part.paradigm.design, part.paradigm.is_choice
    times, shares = _population(effects, choice)
    mean_ms = times[0][0] + _gain(*times, trial, design) * person.gain * item.gain + delay_ms
    noise = _FASTEST_SHARE + (1 - _FASTEST_SHARE) * _mean_one(rng, _TRIAL_SD)
    rt_ms = round(max(1, mean_ms * person.speed * item.speed * noise), 1)

    right = rng.gauss() < _threshold(shares, trial, design) + person.probit + item.probit
    if choice:
        key = next(key for key, option in part.keys.items() if (option == trial.answer) == right)
        return {"response": part.keys[key], "key": key, "rt_ms": rt_ms}
    return {
        "response": trial.answer if right else OTHER_WORD,
        "rt_ms": rt_ms,
        "first_key_ms": round(rt_ms * _FIRST_KEY_SHARE, 1),
    }
