"""Whole studies of people with the habits that real ones have. None of this is cotrial's own
simulator.

Everyone warms up after a break, learns and tires. `Habits` adds what depends on the last trials.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from cotrial import workflows
from cotrial.analysis.repetition.estimates import estimated
from cotrial.analysis.repetition.people.exclusions import apply_exclusions
from cotrial.analysis.study.series import split_series
from cotrial.responses import COLUMNS
from cotrial.stimuli.study import Study
from helpers.studies import configure, read_csv, write_csv

FIRST_MS = 650
DESIGNS = {"default lags": [1, 3, 7, 15], "lag 0": [0, 2, 8]}
_LOG_ODDS_PER_MS = 0.008  # Whatever sequence makes an answer faster also makes it surer.


@dataclass(frozen=True)
class Planted:
    gains: tuple  # Milliseconds at each later exposure, at the mean lag.
    lag_slope: float
    surer: float = 0  # The gain in the log-odds of being right, on every repeat.

    def settings(self):
        """The same means, as a study file states them."""
        times = [FIRST_MS, *(FIRST_MS - gain for gain in self.gains)]
        return {"rt_ms": times, "rt_lag_slope_ms": self.lag_slope, "rare_word_gain": 0}

    def priming(self, exposure, centred_lag):
        gains = np.array([0, *self.gains])
        shares = gains / np.mean(self.gains) if any(self.gains) else gains
        return (gains[exposure - 1] + self.lag_slope * centred_lag * shares[exposure - 1]) * 1.0

    def truths(self, lags):
        mean, exposures = np.mean(self.gains), range(2, len(self.gains) + 2)
        return {
            "mean priming": mean,
            "lag slope": self.lag_slope,
            "exposure slope": np.polyfit(exposures, self.gains, 1)[0],
            **{("lag", lag): mean + self.lag_slope * (lag - np.mean(lags)) for lag in lags},
            **{("exposure", n): gain for n, gain in zip(exposures, self.gains, strict=True)},
        }


@dataclass(frozen=True)
class Habits:
    """None of these is priming. People differ by 40% in each of those that are in milliseconds."""

    same_key_ms: tuple = ()  # Saved if the right key was pressed 1, 2, ... trials before.
    surprise_ms: float = 0  # Lost if this trial ends three repetitions, or three alternations.
    after_error_ms: float = 0
    restart_ms: float = 0  # Lost on the first trial after a break.
    pauses: float = 0  # The share of trials before which they look away, and then warm up again.
    pace: float = 0  # The share of the last trial's slowness that carries over.
    wandering: float = 0  # The SD of log time that attention adds, over about ten trials.
    own_words: float = 0  # The SD of log time of one word for one person. Hard ones go wrong.
    neighbours_ms: float = 0  # The SD of what a word does to the next, alike for everyone.
    slow_errors: float = 0  # The loss in the log-odds of being right, for an SD of slowness.
    lapses: float = 0  # The share of trials that take seconds longer.

    def settings(self):
        return {"same_key_ms": list(self.same_key_ms), "after_error_ms": self.after_error_ms}


PROFILES = {  # With 24 people and 182 words, each is named often but far from always.
    "automatic": Planted((30, 40, 50), 0),
    "hybrid": Planted((60, 85, 110), -0.75),
    "controlled": Planted((24, 30, 36), -3.6),
}
NO_PRIMING = Planted((0, 0, 0), 0)

NO_HABITS = Habits()
SEQUENCES = Habits(same_key_ms=(60, 40, 20, 10, 5), after_error_ms=80)  # `power` knows of these.
ALL_HABITS = replace(
    SEQUENCES,
    surprise_ms=40,
    restart_ms=250,
    pauses=0.003,
    pace=0.1,
    wandering=0.06,
    own_words=0.06,
    neighbours_ms=10,
    lapses=0.005,
)


def laboratory_in(folder, design, seed=1, words=182):
    """The starter's categorization task, at the lags of one of `DESIGNS`."""
    workflows.init(folder)
    configure(folder, tasks=["categorization"], seed=seed, categorization={"lags": DESIGNS[design]})
    rows = pd.DataFrame(read_csv(folder / "words.csv"))
    chosen = rows.groupby(["role", "category"]).cumcount() < words // 2
    write_csv(folder / "words.csv", rows[chosen | (rows["role"] != "target")].to_dict("records"))
    return Laboratory(folder)


class Laboratory:
    def __init__(self, folder):
        self.study = Study(folder)
        rows = workflows.schedule(folder, "categorization", "interleaved").frame()
        rows = rows[rows["role"].isin(["target", "filler"])]
        self.lists = [own.assign(so_far=range(len(own))) for _, own in rows.groupby("list")]
        self.lags = sorted(rows["lag"].dropna().unique())

    def collect(self, planted, people, seed, habits=NO_HABITS):
        """A seed draws the same people and the same noise, whatever their habits."""
        rng = np.random.default_rng(seed)
        rows = pd.concat(self.lists[n % len(self.lists)].assign(person=n) for n in range(people))
        rows = rows.reset_index(drop=True)
        person, word = rows["person"].to_numpy(), pd.factorize(rows["item"])[0]
        position, trial = rows["position"].to_numpy(), np.arange(len(rows))
        answer, categories = pd.factorize(rows["answer"])

        def normal(codes):
            return rng.normal(size=codes.max() + 1)[codes]

        def factor(codes, sd):
            return _mean_one(normal(codes), sd)

        exposure = rows["exposure"].fillna(1).astype(int).to_numpy()
        gain = planted.priming(exposure, rows["lag"].fillna(0).to_numpy() - np.mean(self.lags))
        so_far = rows["so_far"].to_numpy()
        drift = (
            90 * np.exp(-(position - 1) / 6) * factor(person, 0.4)
            + (110 * (1 + so_far / 25) ** -0.7) * factor(person, 0.4)
            + (45 * (so_far / so_far.max()) ** 2 + 0.15 * position) * factor(person, 0.4)
        )
        mean = FIRST_MS - gain * factor(person, 0.25) * factor(word, 0.15) + drift - drift.mean()
        mean += habits.restart_ms * (position == 1) * factor(person, 0.4)
        mean += habits.neighbours_ms * normal(np.roll(word, 1) * (word.max() + 1) + word)

        paused = rng.random(len(rows)) < habits.pauses
        episode = np.cumsum(position == 1)
        since_pause = position - pd.Series(position).where(paused).groupby(episode).ffill()
        mean += (90 * np.exp(-since_pause / 6)).fillna(0).to_numpy()
        # The pause came before this trial, or since its word was last shown.
        interrupted = since_pause <= rows["lag"].where(exposure > 1, 0)

        hard, noise = normal(person * (word.max() + 1) + word), normal(trial)
        speed = factor(person, 0.12)
        scale = speed * factor(word, 0.05) * _mean_one(hard, habits.own_words)
        scale *= _mean_one(_wandering(normal(trial), position), habits.wandering)
        scale *= 0.35 + 0.65 * _mean_one(noise, 0.35)
        lapse = rng.exponential(2000, len(rows)) * (rng.random(len(rows)) < habits.lapses)
        log_odds = 3.1 + 0.3 * normal(person) + 0.3 * normal(word) + planted.surer * (exposure > 1)
        log_odds -= 15 * habits.own_words * hard + habits.slow_errors * noise

        luck, keenness, caution = rng.random(len(rows)), factor(person, 0.4), factor(person, 0.4)
        key, time = answer.copy(), np.zeros(len(rows))
        for place in range(1, position.max() + 1):
            now = np.flatnonzero(position == place)
            earlier = [key[now - back] for back in range(1, min(place, 9))]
            saved = _saved_ms(habits, answer[now], earlier) * keenness[now]
            right = luck[now] < expit(log_odds[now] + _LOG_ODDS_PER_MS * saved)
            key[now] = np.where(right, answer[now], 1 - answer[now])
            time[now] = (mean[now] - saved) * scale[now]
            if earlier:
                erred = earlier[0] != answer[now - 1]
                time[now] += habits.after_error_ms * erred * caution[now]
                time[now] += habits.pace * (time[now - 1] - FIRST_MS * speed[now])
        return rows.assign(
            rt_ms=time + lapse,
            lost_focus=1.0 * paused,
            interrupted=1.0 * interrupted,
            response=categories[key],
            correct=1.0 * (key == answer),
            agent=np.array([f"simulated-{n}" for n in range(people)])[person],
            agent_kind="simulated",
        ).reindex(columns=[*COLUMNS, "exposure", "lag"])

    def estimate(self, rows, measure=0, estimand="adjusted"):
        """The report's profile, and each of its estimates under its name in `Planted.truths`."""
        [series] = split_series(rows, self.study.outlines)
        series = apply_exclusions(series, self.study.settings.exclusions)[0]
        tables = estimated(series, series.measures[measure], estimand)
        found = {row["effect"]: row for row in tables["estimates"]}
        for by in ("lag", "exposure"):
            found |= {(by, row[by]): row for row in tables[f"priming_by_{by}"]}
        return tables["profiles"][0], found

    def analyse(self, planted, people, seed, habits=NO_HABITS, measure=0):
        """The adjusted profile of one study, and whether each interval covers the truth."""
        profile, found = self.estimate(self.collect(planted, people, seed, habits), measure)
        truths = planted.truths(self.lags)
        return profile, {name: r["low"] < truths[name] < r["high"] for name, r in found.items()}


def _mean_one(normal, sd):
    return np.exp(sd * normal - sd**2 / 2)


def _wandering(steps, position):
    """An autoregression with an SD of 1, which starts afresh in each episode."""
    state = steps.copy()
    for place in range(2, position.max() + 1):
        now = np.flatnonzero(position == place)
        state[now] = 0.9 * state[now - 1] + np.sqrt(1 - 0.9**2) * steps[now]
    return state


def _saved_ms(habits, wanted, earlier):
    """`earlier` has the keys that were pressed, the last one first."""
    saved = np.zeros(len(wanted))
    for size, key in zip(habits.same_key_ms, earlier, strict=False):
        saved += size * ((key == wanted) - 0.5)
    if len(earlier) >= 4:
        repeated = np.diff([wanted, *earlier[:4]], axis=0) == 0
        saved -= habits.surprise_ms * (repeated[1:] != repeated[0]).all(axis=0)
    return saved
