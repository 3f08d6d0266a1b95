"""Simulated participants of a factorial study, with the effects of the task's `simulation`.

On each of two scales, a trial's value is

    baseline + participant + item + Σ (effect + participant's own + item's own) × the term's code

with independent normal differences between participants and between items. One scale is the
logarithm of the time. The other is the log-odds of a higher rating, of the first option, or of the
right answer. So the true effects are on the very scales that the analysis estimates.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import exp, log
from random import Random
from typing import cast

from cotrial.errors import DesignError, suggestion
from cotrial.responses import Response
from cotrial.stimuli.designs.latin_square.settings import SimulatedAnswers, SimulatedScale
from cotrial.stimuli.designs.latin_square.table import ItemTable
from cotrial.stimuli.designs.latin_square.terms import Term, terms_of
from cotrial.stimuli.paradigms.base import Paradigm
from cotrial.stimuli.schedule import Trial
from cotrial.stimuli.screens import Typed
from cotrial.stimuli.sessions import Part
from cotrial.stimuli.simulation import Respondent
from cotrial.text import folded

_CATCH_ACCURACY = 0.98
_KEYED_BASELINE, _FORCED_BASELINE = 3.5, 1.0  # About 97% and 73%. Other tasks have 0.
_THRESHOLD_SPREAD = 1.5  # At 1, a typical participant would use all points equally often.
_FIRST_KEY_SHARE = 0.6


@dataclass(frozen=True)
class _Traits:
    """How one participant or item differs from the rest, on one scale."""

    level: float
    effects: dict[Term, float]

    @classmethod
    def drawn(cls, rng: Random, sd: float, effect_sd: float, terms: Sequence[Term]) -> "_Traits":
        return cls(rng.gauss(0, sd), {term: rng.gauss(0, effect_sd) for term in terms})

    def at(self, trial: Trial) -> float:
        if trial.role != "target":
            return self.level
        shifts = (effect * term.code(trial.factors) for term, effect in self.effects.items())
        return self.level + sum(shifts)


class _Scale:
    """A participant or an item has an effect of its own for each term that varies within it."""

    def __init__(self, table: ItemTable, own: SimulatedScale, baseline: float, seed: str) -> None:
        self._own, self._seed = own, seed
        self._population = _Traits(baseline, true_effects(table, own))
        terms = terms_of(table.levels)
        self._in_participants = [term for term in terms if term.lacks(table.between_participants)]
        self._in_items = [term for term in terms if term.lacks(table.between_items)]
        self._item = cache(self._drawn_item)

    def participant(self, rng: Random) -> _Traits:
        own = self._own
        return _Traits.drawn(
            rng, own.participant_sd, own.participant_effect_sd, self._in_participants
        )

    def value(self, participant: _Traits, trial: Trial) -> float:
        return sum(
            each.at(trial) for each in (self._population, participant, self._item(trial.item))
        )

    def _drawn_item(self, item: str) -> _Traits:
        rng = Random(f"{self._seed} {item}")
        return _Traits.drawn(rng, self._own.item_sd, self._own.item_effect_sd, self._in_items)


def true_effects(table: ItemTable, scale: SimulatedScale) -> dict[Term, float]:
    """Those that the study file lists. An interaction's factors can stand in any order."""

    def parts(name: str) -> frozenset[str]:
        return frozenset(folded(part.strip()) for part in name.split(":"))

    terms, found = {parts(term.name): term for term in terms_of(table.levels)}, {}
    for name, effect in scale.effects.items():
        if parts(name) not in terms:
            names = [term.name for term in terms.values()]
            advice = suggestion(name, names) if names else "It has no factors, so list none."
            raise DesignError(
                f"study.toml gives a simulated effect for '{name}', which is no term of "
                f"{table.paradigm.name}. {advice}"
            )
        found[terms[parts(name)]] = effect
    return found


def respondent(
    table: ItemTable, seed: int, population: SimulatedAnswers | None = None
) -> Respondent:
    paradigm = table.paradigm
    own = population or paradigm.design.simulation
    baseline = _default_baseline(paradigm) if own.baseline is None else own.baseline
    typical_ms = own.time.typical_ms or paradigm.typical_rt_ms
    answers = _Scale(table, own, baseline, f"{seed} {paradigm.name} answers")
    times = _Scale(table, own.time, log(typical_ms), f"{seed} {paradigm.name} times")

    def respond(part: Part, rng: Random) -> Iterator[Response]:
        answering, pace = answers.participant(rng), times.participant(rng)
        for episode, trial in part.trials():
            screen = part.answered(trial)
            given = screen.giving(_response(paradigm, trial, answers.value(answering, trial), rng))
            rt_ms = max(1, exp(rng.gauss(times.value(pace, trial), own.time.trial_sd)))
            row = Response(response=given.response, key=given.key, rt_ms=round(rt_ms, 1))
            if isinstance(screen, Typed):
                row["first_key_ms"] = round(rt_ms * _FIRST_KEY_SHARE, 1)
            marks = cast(Response, paradigm.mark(given.response, trial.answer))
            yield part.schedule.row(episode, trial) | row | marks

    return respond


def _default_baseline(paradigm: Paradigm) -> float:
    if not paradigm.is_choice:
        return 0
    return _FORCED_BASELINE if paradigm.swaps else _KEYED_BASELINE


def _response(paradigm: Paradigm, trial: Trial, log_odds: float, rng: Random) -> str:
    """Logistic noise about the log-odds, cut at 0 or at a scale's thresholds."""
    latent, options = log_odds + _logit(rng.uniform(1e-12, 1 - 1e-12)), paradigm.options
    if paradigm.response_kind == "text":
        if latent > 0:
            return trial.answer or "(word 1)"
        return f"(word {2 + int(rng.expovariate(0.5))})"
    if trial.answer:
        is_catch = paradigm.response_kind == "rating" or paradigm.swaps
        right = rng.random() < _CATCH_ACCURACY if is_catch else latent > 0
        fitting = [o for o in options if paradigm.mark(o, trial.answer)["correct"] == right]
        return rng.choice(fitting or options)
    if paradigm.is_choice:
        return options[0] if latent > 0 else rng.choice(options[1:])
    cuts = [_THRESHOLD_SPREAD * _logit(point / len(options)) for point in range(1, len(options))]
    return options[bisect(cuts, latent)]


def _logit(share: float) -> float:
    return log(share / (1 - share))
