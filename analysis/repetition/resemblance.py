"""Which type of model people resemble, and in which respect. Only profiles are compared.

A model is *alike* if its own intervals show what people's show, and *unlike* if they show something
else. A wide interval makes it neither. People resemble one type, and not the other, only if

1. most models of that type are alike,
2. most models of the other type are unlike, and
3. the types differ reliably in that respect, after Holm's correction over the whole report.

Without the third, two types that straddle a threshold by chance would pass for different.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import methodcaller
from statistics import fmean, variance
from typing import Literal

from cotrial.analysis.inference.corrections import corrected
from cotrial.analysis.mixed import Estimate
from cotrial.analysis.repetition.models.omnibus import FEWEST_MODELS
from cotrial.analysis.repetition.profiles import UNABLE
from cotrial.responses import Row

TYPES = ("base", "instruct")
OPEN = "cannot tell"
DIRECTION, LAG, EVERY_LAG, PROFILE = (
    "direction",
    "lag dependence",
    "facilitation at every lag",
    "profile",
)

Stance = Literal["alike", "unlike", "open"]


@dataclass(frozen=True)
class Result:
    """One agent's adjusted priming: its row of `profiles`, and its rows of `priming_by_lag`."""

    row: Row
    by_lag: Sequence[Row]

    @property
    def lags(self) -> set[int]:
        return {each["lag"] for each in self.by_lag}

    @property
    def counts(self) -> bool:
        row = self.row
        return not (row["problem"] or row["profile"] == UNABLE or row["extrapolated"])

    def finding(self, respect: str) -> str | None:
        """What its data show in that respect, or None if they leave it open."""
        row = self.row
        knows_lags = len(self.lags) > 1 and not row["keys_unknown"]
        if not self.counts or not (knows_lags or respect == DIRECTION):
            return None
        if respect == EVERY_LAG:
            return {1: "yes", 0: "no"}.get(row["facilitation_at_every_lag"])
        column = {DIRECTION: "direction", LAG: "lag_dependence", PROFILE: "profile"}[respect]
        return None if row[column] in ("none", "undetermined") else str(row[column])

    def quantity(self, respect: str) -> Estimate:
        """The number that decides the respect: mean priming, its slope, or its weakest lag."""
        row, prefix = self.row, "slope_" if respect == LAG else ""
        if respect == EVERY_LAG:
            row = min(self.by_lag, key=lambda each: each["estimate"])
        return Estimate(*(row[prefix + name] for name in ("estimate", "se", "df")))


def stance(people: Result, model: Result, respect: str) -> Stance:
    ours, its = people.finding(respect), model.finding(respect)
    if ours and respect != DIRECTION and _is_partial(model, people):
        return "open"
    if respect == PROFILE and ours and ours != its:
        parts = (stance(people, model, each) for each in (DIRECTION, LAG, EVERY_LAG))
        return "unlike" if "unlike" in parts else "open"
    if ours is None or its is None:
        return "open"
    if respect == LAG:
        both = people.row, model.row
        if "stable" in (ours, its) and any(row["small_lag_effect"] for row in both):
            return "open"  # A slope within the bound is what stability allows.
        if ours == its and len(set(map(_is_interference, both))) > 1:
            return "open"  # Interference that deepens is not facilitation that fades.
    return "alike" if ours == its else "unlike"


def _is_partial(model: Result, people: Result) -> bool:
    """It took people's own schedule, but not their shortest or their longest lag."""
    ends = {min(people.lags), max(people.lags)}
    return model.row["schedule"] == people.row["schedule"] and not ends <= model.lags


def _is_interference(row: Row) -> bool:
    return bool(row["direction"] == "interference" and row["profile"] != "controlled")


def type_difference(base: Sequence[Estimate], instruct: Sequence[Estimate]) -> Estimate:
    """Instruct less base, in the mean over models. For each type, with s² over its n models,

        Var = s² / n + the mean of their squared standard errors

    All models took the same words, so the second part does not shrink with n. With too few models
    the first is left out, and the test is of these models alone. The df are Satterthwaite's.
    """
    parts = []  # Variances, each with its degrees of freedom.
    for own in (base, instruct):
        parts.append((fmean(each.se**2 for each in own), min(each.df for each in own)))
        if min(len(base), len(instruct)) >= FEWEST_MODELS:
            parts.append((variance([float(each.value) for each in own]) / len(own), len(own) - 1))
    total = sum(part for part, _ in parts)
    spread = sum(part**2 / df for part, df in parts)
    value = fmean(each.value for each in instruct) - fmean(each.value for each in base)
    return Estimate(value, total**0.5, total**2 / spread if spread else float("inf"))


class _Cohort:
    """Runs that agree in all but the model, of which those that can do the task count."""

    def __init__(self, runs: Sequence[Result]) -> None:
        self.setting, self.ran = runs[0].row, [each.row["agent_kind"] for each in runs]
        self.able = {
            kind: [each for each in runs if each.counts and each.row["agent_kind"] == kind]
            for kind in TYPES
        }
        self._lags = set().union(*(each.lags for own in self.able.values() for each in own))

    def comparable(self, kind: str, respect: str) -> list[Result]:
        """A run on only some of the lags would differ from the others for that reason alone."""
        whole = [each for each in self.able[kind] if each.lags == self._lags]
        return whole if respect == DIRECTION or len(self._lags) > 1 else []

    def difference(self, respect: str) -> Estimate | None:
        base, instruct = ([r.quantity(respect) for r in self.comparable(k, respect)] for k in TYPES)
        return type_difference(base, instruct) if base and instruct else None

    def distance(self, people: Result) -> tuple[int, ...]:
        """Both types first, then people's own schedule, then the standard prompt."""
        row = self.setting
        unusual = row["history"] != "correct", row["wording"] != "default"
        other = row["schedule"] != people.row["schedule"]
        return -len(set(self.ran)), other, *unusual, row["layout"] == "blocked", -len(self.ran)


def resemblance(groups: Sequence[Result], runs: Sequence[Sequence[Result]]) -> list[Row]:
    """A row for each group of people and each respect. `runs` are those of each cohort."""
    cohorts = [_Cohort(own) for own in runs if own and own[0].row["history"] != "placeholder"]
    pairs = [
        (people, min(same, key=methodcaller("distance", people)))
        for people in groups
        if not people.row["problem"]
        and (same := [each for each in cohorts if each.setting["task"] == people.row["task"]])
    ]
    differences = {
        (cohort, respect): found
        for _, cohort in pairs
        for respect in (DIRECTION, LAG, EVERY_LAG)
        if (found := cohort.difference(respect))
    }
    holm = corrected([each.p for each in differences.values()], "holm")
    tests: dict[_Cohort, dict[str, Row]] = {cohort: {} for _, cohort in pairs}
    for ((cohort, respect), found), p in zip(differences.items(), holm, strict=True):
        tests[cohort][respect] = found.columns(prefix="difference_") | {"difference_p_holm": p}
    return [row for people, cohort in pairs for row in _compared(people, cohort, tests[cohort])]


def _compared(people: Result, cohort: _Cohort, tests: dict[str, Row]) -> Iterator[Row]:
    labels = {name: people.row[name] for name in ("agent", "agent_kind", "task", "measure")}
    labels |= {f"models_{n}": cohort.setting[n] for n in ("layout", "history", "wording", "unit")}
    labels["matched"] = int(cohort.setting["schedule"] == people.row["schedule"])
    verdicts: dict[str, str] = {}
    for respect in (DIRECTION, LAG, EVERY_LAG, PROFILE):
        counts, most, fewest = Row(), dict[str, Stance](), FEWEST_MODELS
        for kind, able in cohort.able.items():
            comparable = cohort.comparable(kind, respect)
            stances = [stance(people, model, respect) for model in comparable]
            majority = [each for each in stances if 2 * stances.count(each) > len(able)]
            most[kind] = majority[0] if majority else "open"
            fewest = min(fewest, len(comparable))
            counts |= {
                f"{kind}_alike": stances.count("alike"),
                f"{kind}_unlike": stances.count("unlike"),
                f"{kind}_models": len(able),
                f"{kind}_ran": cohort.ran.count(kind),
                f"{kind}_names": ", ".join(model.row["agent"] for model in able),
            }
        test = tests.get(respect, {})
        verdict = _verdict(most)
        if verdict in TYPES:
            # A profile is made of the other respects, so it is told apart by one of those.
            reliable = test.get("difference_p_holm", 1) < 0.05
            if not (verdict in verdicts.values() if respect == PROFILE else reliable):
                verdict = OPEN
        verdicts[respect] = verdict
        yield (
            labels
            | {"respect": respect, "participants": people.finding(respect) or "undetermined"}
            | counts
            | {"resemble": verdict if fewest >= FEWEST_MODELS else OPEN, "these_models": verdict}
            | test
        )


def _verdict(most: dict[str, Stance]) -> str:
    if "open" in most.values():
        return OPEN
    alike = [kind for kind in TYPES if most[kind] == "alike"]
    return {0: "neither", 2: "both"}.get(len(alike)) or alike[0]
