"""Which fits the syntactic analysis makes: the paper's, and their checks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from scipy.stats import binomtest

from cotrial.analysis.convergence.regressions import Pooled, ReuseRegression, per_model
from cotrial.analysis.convergence.reuse import Integers, Reuse, unrelated_primes
from cotrial.responses import Row
from cotrial.stimuli.dialogues.corpus import HUMAN, POOLED, Responder

Pair = tuple[Responder, Responder]  # Base, then instruct.


def pairs_of(responders: Sequence[Responder]) -> list[Pair]:
    members = {(each.pair, each.tuning): each for each in responders if each.pair}
    return [(base, members[p, "instruct"]) for (p, kind), base in members.items() if kind == "base"]


@dataclass(frozen=True)
class PrimeConditions:
    """The rows of every responder under one draw of the unrelated primes."""

    reuse: Reuse
    seed: int
    without_echoes: bool = False
    like: "PrimeConditions | None" = None  # Its draw stands, for the positions that both have.

    @cached_property
    def actual(self) -> dict[str, pd.DataFrame]:
        return {name: self._kept(name, self.reuse.rows(name)) for name in self.reuse.responders}

    @cached_property
    def random(self) -> dict[str, pd.DataFrame]:
        return {n: self._kept(n, self.reuse.rows(n, self.primes(n))) for n in self.reuse.responders}

    def primes(self, name: str) -> Integers:
        positions = self.reuse.positions
        drawn = unrelated_primes(positions, self.seed, self.reuse.responders[name].responses)
        if self.like:
            index, theirs = {p: n for n, p in enumerate(positions)}, self.like.reuse.positions
            for position, other in zip(theirs, self.like.primes(name), strict=True):
                if position in index and theirs[other] in index:
                    drawn[index[position]] = index[theirs[other]]
        return drawn

    def per_model(self, target_size: bool = False) -> Iterator[ReuseRegression]:
        """People get actual against random too, under the model name `human`."""
        for name, actual in self.actual.items():
            conditions = {"actual": actual, "random": self.random[name]}
            if name != HUMAN and HUMAN in self.actual:
                human, answered = self.actual[HUMAN], self.reuse.responses[name].parsed
                if len(shared := human[answered[human["position"]]]):
                    conditions["human"] = shared
            if name != HUMAN:
                fit = "target_size" if target_size else "primary"
            else:
                fit = "human_target_size" if target_size else "human_baseline"
            yield per_model(fit, name, conditions, target_size)

    def pooled(self, pairs: Sequence[Pair], label: str = POOLED) -> Pooled:
        return Pooled(label, self._paired(pairs, self.actual))

    def prime_type(self, pairs: Sequence[Pair], label: str = POOLED) -> ReuseRegression:
        return self.pooled(pairs, label).prime_type(self._paired(pairs, self.random))

    def rates(self) -> list[Row]:
        """Raw shares of rules reused, and the share of the reuses that are verbatim."""
        rows = []
        for name, actual in self.actual.items():
            responses = self.reuse.responses[name]
            reuses, echoes = actual["y"].sum(), self.reuse.echoes(name, actual).sum()
            rows.append(
                {
                    "model": name,
                    "positions": int(responses.parsed.sum()),
                    "actual": actual["y"].mean(),
                    "random": self.random[name]["y"].mean(),
                    "rules_per_response": pd.Series(responses.sizes[responses.parsed]).mean(),
                    "verbatim": echoes / reuses if reuses else None,
                }
            )
        return rows

    def pair_rates(self, pairs: Sequence[Pair]) -> list[Row]:
        """On the positions that both models of a pair have."""
        rows = []
        for pair in pairs:
            both = self.reuse.responses[pair[0].name].parsed
            both = both & self.reuse.responses[pair[1].name].parsed
            frames = (self.actual[each.name] for each in pair)
            base, instruct = (frame["y"][both[frame["position"]]].mean() for frame in frames)
            rates = {"base": base, "instruct": instruct, "difference": instruct - base}
            rows.append({"pair": pair[0].pair} | rates)
        return rows

    def _kept(self, name: str, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[~self.reuse.echoes(name, rows)] if self.without_echoes else rows

    @staticmethod
    def _paired(pairs: Sequence[Pair], rows: dict[str, pd.DataFrame]) -> list[pd.DataFrame]:
        return [
            rows[each.name].assign(pair=number, tuning=tuning)
            for number, pair in enumerate(pairs)
            for tuning, each in enumerate(pair)
        ]


def sign_test(pair_rates: Sequence[Row]) -> Row:
    """Exact and two-sided. Ties count for neither side."""
    more = sum(row["difference"] > 0 for row in pair_rates)
    untied = more + sum(row["difference"] < 0 for row in pair_rates)
    p = binomtest(int(more), int(untied)).pvalue if untied else 1
    return {"pairs": len(pair_rates), "instruct_more": int(more), "p": float(p)}


def retention(pairs: Sequence[Pair], responses: pd.DataFrame) -> list[Row]:
    """How many of each model's responses lie in its pair's common support."""
    retained, pair_of, tuning_of = (responses[name] for name in ("retained", "pair", "tuning"))
    return [
        {"model": each.name, "responses": len(cell), "retained": cell.sum(), "share": cell.mean()}
        for number, pair in enumerate(pairs)
        for tuning, each in enumerate(pair)
        if len(cell := retained[(pair_of == number) & (tuning_of == tuning)])
    ]
