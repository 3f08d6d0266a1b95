"""How well a model that saw a person's own trials and answers predicts that person.

Trial by trial: a regression on word frequency, category, exposure, lag, position and the preceding
trials, with and without the model's score. Both participants and words are held out, five folds of
each: with the same words on both sides, any score that differs between words would seem to predict.
Times are centred within participant, and the errors allow for participants and for words.

Item by item: each word's repeats against its first presentations, once position and the preceding
trials are taken out.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from cotrial.analysis.inference.clustered import clustered
from cotrial.analysis.mixed import Estimate
from cotrial.analysis.mixed.coding import Floats, Integers
from cotrial.analysis.repetition.people.regression import PeopleModel, adjustments
from cotrial.analysis.study.series import Series
from cotrial.errors import FitError
from cotrial.responses import Row, Tables
from cotrial.stimuli.paradigms.base import Measure

FOLDS = 5
TRIAL = ["agent", "episode", "position"]
_NAMED = ("agent", "agent_kind", "history", "run", "wording", "format")
_SPLITS = 200
_RIDGE = 1e-6
_NEWTON_STEPS = 8


def linked(people: Series, model: Row, scores: pd.DataFrame, zipf: Mapping[str, float]) -> Tables:
    """`scores` has a `score` for each `TRIAL`, and `model` names the run."""
    measure, rows = people.measures[0], people.rows.merge(scores, on=TRIAL)
    if rows.empty:
        return {}
    labels = {name: model[name] for name in _NAMED if name in model} | {
        "task": people.task,
        "participants_are": people.agent,
    }
    labels |= {"participant_kind": people.agent_kind, "measure": measure.name, "unit": measure.unit}
    try:
        design = PeopleModel(rows, measure, "adjusted")
        if min(design.rows["agent"].nunique(), design.rows["item"].nunique()) < FOLDS:
            raise FitError(f"It needs at least {FOLDS} participants and {FOLDS} words.")
    except FitError as error:
        return {"yoked": [labels | {"problem": str(error)}]}
    rows = design.rows
    person, (word, words) = pd.factorize(rows["agent"], sort=True)[0], pd.factorize(rows["item"])
    size = {"participants": int(person.max()) + 1, "trials": len(rows), "problem": ""}
    frequency = rows["item"].map(zipf).astype(float)
    frequency = (frequency - frequency.mean()).fillna(0)
    category = pd.get_dummies(rows["answer"] if people.is_choice else rows["role"], drop_first=True)
    covariates = [*design.fixed.values(), frequency, frequency * design.fixed["repeat"], category]
    x, y = np.column_stack(covariates).astype(float), rows[measure.column].to_numpy(float)
    score = rows["score"].to_numpy(float)
    prediction = _prediction(x, score / (score.std() or 1), y, person, word, measure.binary)

    kinds = rows.groupby(word)["answer"].first() if people.is_choice else [""] * len(words)
    items = _Items(rows, measure, person, word, pd.factorize(np.asarray(kinds))[0])
    theirs, its = items.sums(measure.sign * y), items.sums(score)
    everyone = np.ones(len(theirs))
    human, machine = items.priming(theirs, everyone), items.priming(its, everyone)
    return {
        "yoked": [
            labels | size | prediction | _correlation(human, machine) | items.ceiling(theirs)
        ],
        "yoked_items": [
            labels | {"item": item, "participants_priming": one, "model_priming": other}
            for item, one, other in zip(words, human, machine, strict=True)
        ],
    }


def _within(values: Floats, person: Integers) -> Floats:
    centred: Floats = values - pd.DataFrame(values).groupby(person).transform("mean").to_numpy()
    return centred


def _coefficients(x: Floats, y: Floats, binary: bool) -> Floats:
    beta, ridge = np.zeros(x.shape[1]), _RIDGE * len(y) * np.eye(x.shape[1])
    for _ in range(_NEWTON_STEPS if binary else 1):
        mean = expit(x @ beta) if binary else 0
        weighted = x.T * (mean * (1 - mean)) if binary else x.T
        beta += np.linalg.solve(weighted @ x + ridge, (y - mean) @ x - ridge @ beta)
    return beta


def _crossed(values: Floats, person: Integers, word: Integers, along: Any = None) -> Estimate:
    one, other = (clustered(values, groups, along) for groups in (person, word))
    return Estimate(one.value, float(np.hypot(one.se, other.se)), min(one.df, other.df))


def _prediction(
    x: Floats, score: Floats, y: Floats, person: Integers, word: Integers, binary: bool
) -> Row:
    """Shares of the held-out squared error, or deviance, that are explained, in percent."""
    x = np.column_stack([np.ones(len(y)), x, score])
    if not binary:
        x, y = _within(x, person), _within(y[:, None], person)[:, 0]
    losses = np.empty((3, len(y)))  # With the intercept alone, the covariates, and the score too.
    for people, words in np.ndindex(FOLDS, FOLDS):
        one, other = person % FOLDS == people, word % FOLDS == words
        train, test = ~one & ~other, one & other
        known, unknown = x[train], x[test]
        for loss, width in zip(losses, (1, -1, None), strict=True):
            eta = unknown[:, :width] @ _coefficients(known[:, :width], y[train], binary)
            loss[test] = np.logaddexp(0, eta) - y[test] * eta if binary else (y[test] - eta) ** 2
    null, baseline, full = 100 * losses / losses[0].mean()
    rest, outcome = (v - x[:, :-1] @ _coefficients(x[:, :-1], v, False) for v in (x[:, -1], y))
    return (
        {"baseline_percent": float((null - baseline).mean())}
        | _crossed(baseline - full, person, word).columns(prefix="gain_")
        | _crossed(outcome * (100 if binary else 1), person, word, rest).columns(prefix="slope_")
    )


class _Items:
    def __init__(
        self, rows: pd.DataFrame, measure: Measure, person: Integers, word: Integers, kind: Integers
    ) -> None:
        self._person, self._kind = person, kind
        repeat = (rows["exposure"] > 1).to_numpy()
        self._shape = int(person.max()) + 1, len(kind), 2
        self._cell = np.ravel_multi_index((person, word, repeat.astype(int)), self._shape)
        self._x = _within(np.column_stack([*adjustments(rows, measure).values(), repeat]), person)
        self._counts = self._summed(np.ones(len(rows)))

    def sums(self, values: Floats) -> Floats:
        """[participant, word and repeat], less each participant's level and the adjustments."""
        values = _within(values[:, None], self._person)[:, 0]
        return self._summed(values - self._x[:, :-1] @ _coefficients(self._x, values, False)[:-1])

    def priming(self, sums: Floats, weights: Floats) -> Floats:
        """Each word's, over the participants whose weight is 1, and centred within category."""
        with np.errstate(invalid="ignore"):
            first, repeat = ((weights @ sums) / (weights @ self._counts)).reshape(-1, 2).T
        return _within((repeat - first)[:, None], self._kind)[:, 0]

    def ceiling(self, sums: Floats) -> Row:
        """No predictor correlates with the means by more than the root of their reliability."""
        rng, found = np.random.default_rng(0), []
        for _ in range(_SPLITS):
            half = (rng.permutation(len(sums)) % 2).astype(np.float64)
            found.append(_pearson(self.priming(sums, half), self.priming(sums, 1 - half))[0])
        r = float(pd.Series(found).mean())
        reliability = 2 * max(r, 0) / (1 + max(r, 0))  # Spearman and Brown's.
        return {"split_half_r": r, "ceiling": float(np.sqrt(reliability))}

    def _summed(self, values: Floats) -> Floats:
        sums = np.bincount(self._cell, values, int(np.prod(self._shape)))
        return sums.reshape(self._shape[0], -1).astype(float)


def _pearson(one: Floats, other: Floats) -> tuple[float, int]:
    """Of centred values, where both are known."""
    known = ~np.isnan(one + other)
    one, other = one[known], other[known]
    with np.errstate(invalid="ignore"):
        return float(one @ other / np.sqrt((one @ one) * (other @ other))), len(one)


def _correlation(one: Floats, other: Floats) -> Row:
    r, count = _pearson(one, other)
    z = Estimate(float(np.arctanh(r * (1 - 1e-12))), 1 / np.sqrt(max(count - 3, 1e-9)), np.inf)
    low, high = np.tanh(z.interval())
    return {"items": count, "r_estimate": r, "r_low": low, "r_high": high, "r_p": z.p}
