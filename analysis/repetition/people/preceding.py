"""What came just before each of people's trials, as covariates of adjusted priming.

People are faster after some sequences of keys than after others, and a repeat's lag fixes part of
its sequence: at lag L it calls for the key of L + 1 trials ago. Unless the model allows for that,
repeating a key passes for priming that decays.

    same_keyK = [this trial calls for the key that was pressed K trials ago] − chance

Taking off chance keeps a key that is both common and quick from passing for a sequence effect. The
covariate is 0 where either key is unknown, as before the start of an episode.

Two things are kept out, since the estimate would be biased by conditioning on them:

- How the participant answered this very word before. That tells how hard they find it, and priming
  changes it. Where the earlier trial showed the same word, a covariate is the mean of all such
  trials at that exposure.
- The last trial's time, which holds that trial's own priming. Its exposure stands in for it.
"""

import re
from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd

from cotrial.analysis.mixed.coding import Floats
from cotrial.analysis.repetition.people.keys import trial_keys
from cotrial.stimuli.paradigms.base import Measure

KEYS_BACK = 8
NEAR_KEYS = 4  # Every fit has these. In times, each pattern of them has an effect of its own.
FEWEST_TIMES = 300  # With fewer, the near keys are the only covariates.
FEWEST_PLACES = 60  # So they are with fewer pairs of a word and a position: two for each covariate.
FEWEST_SAME_KEYS = 0.05  # Responses that different words share more rarely are not keys.
FEWEST_FIRSTS = 0.1  # The share of first presentations that must follow a repeat, and must not.
LAST_EXPOSURE = 4  # Later ones carry over as this one does.
PAUSE_SPANS = (3, 8, 16)  # Trials after a pause.

# What an adjusted fit can allow for, in words that follow "allows for".
ADJUSTMENTS = {
    "position": "position in the episode and in the list",
    "keys": "whether a trial called for the same key as each of the last trials",
    "patterns": "each pattern of the last four keys",
    "error": "an error or a missed answer on the last trial",
    "break": "being the first trial after a break",
    "pause": "warming up again after a pause",
    "exposure": "the last trial's exposure",
}
_TERMS = {
    "position": r"position\d",
    "keys": r"same_key\d",
    "patterns": r"same_key\d(_\d)+",
    "error": "after_error",
    "break": "after_break",
    "pause": r"after_pause\d+",
    "exposure": r"after_exposure\d",
}

_BACKS = range(1, KEYS_BACK + 1)
PRECEDING_COLUMNS = (
    *(f"same_key{back}" for back in _BACKS),
    *(f"same_word{back}" for back in _BACKS),
    "after_error",
    "last_exposure",
    "since_pause",
)


def with_preceding(rows: pd.DataFrame, choice: bool) -> pd.DataFrame:
    """Add `PRECEDING_COLUMNS` to all the trials that people saw, before any is excluded.

    The rows are sorted by participant, episode and position. Earlier trials are found by position,
    since an imported file may lack some.
    """
    position = rows["position"].to_numpy()
    episode = rows.groupby(["agent", "episode"], sort=False).ngroup().to_numpy()
    place = episode * (position.max(initial=0) + KEYS_BACK) + position
    row_before = {}
    for back in _BACKS:
        nearest = np.searchsorted(place, place - back)
        row_before[back] = np.where(place[nearest] == place - back, nearest, len(rows))

    def earlier(values: "Floats | pd.Series[float]", back: int) -> Floats:
        return np.append(values, np.nan)[row_before[back]]

    added = pd.DataFrame(np.nan, rows.index, list(PRECEDING_COLUMNS))
    word = pd.factorize(rows["item"])[0].astype(float)
    for back in _BACKS:
        added[f"same_word{back}"] = earlier(word, back) == word
    added["last_exposure"] = earlier(rows["exposure"].astype(float), 1)
    paused = (rows["lost_focus"] == 1) | (rows["resumed"] == 1)
    added["since_pause"] = position - rows["position"].where(paused).groupby(episode).ffill()
    if choice:
        keys = trial_keys(rows)
        for back in _BACKS:
            pressed = earlier(keys["pressed"], back)
            same = (keys["wanted"] == pressed) - keys["chance"]
            added[f"same_key{back}"] = same.mask(np.isnan(pressed))
        missed = (rows["correct"] == 0) | (rows["unanswered"] == 1)
        added["after_error"] = earlier(missed.astype(float), 1)
    return rows.assign(**{name: added[name] for name in PRECEDING_COLUMNS})


def preceding_covariates(rows: pd.DataFrame, measure: Measure) -> dict[str, Floats]:
    """For the trials of one fit, by their names in its formula.

    Errors are too rare to measure more than the near keys: a pattern without any would have an
    infinite coefficient.
    """
    places = len(rows[["item", "position"]].drop_duplicates())
    in_full = not measure.binary and len(rows) >= FEWEST_TIMES and places >= FEWEST_PLACES
    found: dict[str, Floats] = {}
    if _has_keys(rows):
        for back in _BACKS if in_full else _BACKS[:NEAR_KEYS]:
            found[f"same_key{back}"] = _without_own_word(rows, f"same_key{back}", back, measure)
        if in_full:
            found |= _patterns(found)
    if in_full:
        found["after_error"] = _without_own_word(rows, "after_error", 1, measure)
        found["after_break"] = np.where(rows["position"] == 1, 1.0, 0.0)
        # Repeats across a pause are excluded, so the slow trials after it are mostly first ones.
        for span in PAUSE_SPANS:
            found[f"after_pause{span}"] = np.where(rows["since_pause"] <= span, 1.0, 0.0)
        found |= _last_exposures(rows)
    return {name: values for name, values in found.items() if np.ptp(values)}


def adjusted_for(terms: Iterable[str]) -> list[str]:
    """Those of `ADJUSTMENTS` that a fit with these coefficients has."""
    return list(
        dict.fromkeys(
            name for term in terms for name, own in _TERMS.items() if re.fullmatch(own, term)
        )
    )


def _has_keys(rows: pd.DataFrame) -> bool:
    """Whether the effect of a repeated key can be measured, between different words."""
    same = pd.concat(rows.loc[~rows[f"same_word{back}"], f"same_key{back}"] for back in _BACKS)
    return bool((same.dropna() > 0).mean() >= FEWEST_SAME_KEYS)


def _without_own_word(rows: pd.DataFrame, name: str, back: int, measure: Measure) -> Floats:
    """Log-odds hang on the few trials that go wrong, so there the mean weighs each trial by its
    squared distance from the mean outcome, whose expectation is about p (1 − p)."""
    own, outcome = rows[f"same_word{back}"], rows[measure.column]
    weights = (outcome - outcome.mean()) ** 2 if measure.binary else pd.Series(1.0, rows.index)
    weights = weights.where(own & rows[name].notna())
    total, weight = (
        each.groupby(rows["exposure"]).transform("sum") for each in (weights * rows[name], weights)
    )
    return rows[name].mask(own, total / weight).fillna(0).to_numpy(float)


def _patterns(keys: dict[str, Floats]) -> dict[str, Floats]:
    """Every product of the near keys: `same_key1_3` is `same_key1` × `same_key3`."""
    patterns = {}
    for size in range(2, NEAR_KEYS + 1):
        for backs in combinations(_BACKS[:NEAR_KEYS], size):
            factors = [keys[f"same_key{back}"] for back in backs]
            patterns["same_key" + "_".join(map(str, backs))] = np.prod(factors, axis=0)
    return patterns


def _last_exposures(rows: pd.DataFrame) -> dict[str, Floats]:
    """None where words come in rounds of one exposure, or in bare pairs. The last trial's exposure
    then says what this one's is, and would take the place of priming."""
    last = rows["last_exposure"].clip(upper=LAST_EXPOSURE)
    after_repeat = (last[rows["exposure"] == 1] > 1).mean()
    if not FEWEST_FIRSTS <= after_repeat <= 1 - FEWEST_FIRSTS:
        return {}
    exposures = range(2, LAST_EXPOSURE + 1)
    return {f"after_exposure{n}": np.where(last == n, 1.0, 0.0) for n in exposures}
