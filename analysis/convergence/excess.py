"""Reuse beyond chance: by distance to the prime, by place in the dialogue, and by rule.

A rule's chance is the share of the responder's responses in other dialogues that have it. That is
the reuse to expect if responses were dealt to primes at random, so it allows for how common the
rule is and for how much the responder says.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from cotrial.analysis.convergence.reuse import Integers, Reuse, RuleSets
from cotrial.analysis.inference.clustered import clustered
from cotrial.analysis.mixed.coding import Floats
from cotrial.responses import Row

PARTNER, OWN = (1, 3, 5), (2, 4)  # How many turns back.
LAST_PLACE = 5  # Later responses are counted with this one.


def excess_rows(
    reuse: Reuse, responder: str, primes: RuleSets, strata: Integers | None = None
) -> pd.DataFrame:
    """position, dialogue, rule, y and chance, for each rule of each prime. Chance comes from the
    responses that have a prime here, and that are in the position's own stratum."""
    responses, dialogues = reuse.responses[responder], reuse.dialogues
    strata = np.zeros_like(dialogues) if strata is None else strata
    answered = responses.parsed & primes.parsed
    position, rule = primes.present.nonzero()

    def totals(groups: Integers) -> tuple[Floats, Floats]:
        """For each row, the responses in its position's group: all, and those with the rule."""
        members = sparse.csr_array((answered * 1.0, (groups, np.arange(len(groups)))))
        having = (members @ responses.present)[groups[position], rule] if len(rule) else np.zeros(0)
        return members.sum(axis=1)[groups[position]], having

    cells = pd.factorize(dialogues * (strata.max() + 1) + strata)[0]
    elsewhere, having = np.subtract(totals(strata), totals(cells))
    kept = answered[position] & (elsewhere > 0)
    position, rule, chance = position[kept], rule[kept], having[kept] / elsewhere[kept]
    columns = {"position": position, "dialogue": dialogues[position], "rule": rule}
    return pd.DataFrame(columns | {"y": responses.has(position, rule), "chance": chance})


def by_distance(reuse: Reuse, responder: str) -> pd.DataFrame:
    """Only positions with all five earlier turns count, so every distance has the same responses.
    The responder's own side is as it saw it: with its own earlier turns."""
    who, frames = reuse.responders[responder], []
    farthest = max(*PARTNER, *OWN)
    for distance in (*PARTNER, *OWN):
        texts = [
            reuse.corpus.text(p.before(distance), who) if p.turn > farthest else None
            for p in reuse.positions
        ]
        rows = excess_rows(reuse, responder, reuse.rule_sets(texts))
        frames.append(rows.assign(by="partner" if distance in PARTNER else "own", level=distance))
    return pd.concat(frames)


def by_place(reuse: Reuse, responder: str) -> pd.DataFrame:
    """A response's place is 1 at the first position of its dialogue, 2 at the next, and so on.
    Responses grow or shrink along a dialogue, so each place has a chance of its own."""
    firsts = reuse.corpus.turns_to_answer
    places = np.array([(p.turn - firsts[p.dialogue][0]) // 2 + 1 for p in reuse.positions])
    rows = excess_rows(reuse, responder, reuse.primes, levels := np.minimum(places, LAST_PLACE))
    return rows.assign(by="place", level=levels[rows["position"]])


def trends(reuse: Reuse) -> tuple[list[Row], list[Row]]:
    """The mean excess at each level, and its slope over the levels: for each responder, and for
    the base and the instruct models taken together."""
    frames = {
        name: pd.concat([by_distance(reuse, name), by_place(reuse, name)])
        for name in reuse.responders
    }
    means, slopes = [], []
    for label, members in [*((name, [name]) for name in frames), *groups(reuse)]:
        rows = pd.concat([frames[name] for name in members])
        rows["excess"] = rows["y"] - rows["chance"]
        for by, own in rows.groupby("by", sort=False):
            slope = clustered(own["excess"], own["dialogue"], own["level"])
            slopes.append({"model": label, "by": by} | slope.columns())
            means += [
                {"model": label, "by": by, "level": level, "rows": len(cell)}
                | {"reuse": cell["y"].mean(), "chance": cell["chance"].mean()}
                | clustered(cell["excess"], cell["dialogue"]).columns()
                for level, cell in own.groupby("level")
            ]
    return means, slopes


def groups(reuse: Reuse) -> Iterator[tuple[str, Sequence[str]]]:
    """The kinds of model of which there are several, each with its members."""
    for kind in ("base", "instruct", "model"):
        members = [name for name, each in reuse.responders.items() if each.kind == kind]
        if len(members) > 1:
            yield group_label(kind), members


def group_label(kind: str) -> str:
    return f"all {'other' if kind == 'model' else kind} models"
