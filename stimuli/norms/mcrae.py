"""Living and nonliving words from the feature norms of McRae et al. (2005).

The norms have no living column, so the category comes from the features that people listed.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import dist, log1p
from random import Random
from statistics import pstdev

from cotrial.errors import CotrialError
from cotrial.responses import Row
from cotrial.tables import Record

COLUMNS = ("concept", "feature", "bnc")
SOURCE = (
    "Words from the norms of McRae, Cree, Seidenberg & McNorgan (2005), "
    "with British National Corpus frequencies."
)
_PAIRS = {"target": 91, "practice": 4, "filler": 23}
_FILLERS = 45
_BNC_MILLIONS = 100

_LIVING = {
    *("an_animal", "a_mammal", "a_bird", "a_fish", "an_insect", "a_reptile", "an_amphibian"),
    *("a_rodent", "a_tree", "a_plant", "a_flower"),
}
_FOOD = {"a_fruit", "a_vegetable", "a_food", "a_seafood"}
_MADE = {"clothing", "furniture", "a_tool", "a_vehicle", "a_musical_instrument", "an_appliance"}
# The features do not show these second senses: meat, a thing or a person of the same name, or
# something that once lived. The list is model-written.
_AMBIGUOUS = {
    *("chicken", "turkey", "lamb", "salmon", "tuna", "sardine", "cod", "mackerel"),
    *("seal", "perch", "calf", "ruler", "rocker", "mixer", "dresser", "dishwasher", "cabinet"),
    *("bureau", "level", "hoe", "shell", "pearl", "cork", "stick", "bouquet", "beehive"),
}


def pick_words(records: Sequence[Record], seed: int) -> list[Row]:
    """182 targets, 45 fillers and 8 practice words, as rows of words.csv.

    Living and nonliving words are paired by length and log frequency, closest pairs first, and
    the closest pairs become the targets.
    """
    features: dict[str, set[str]] = defaultdict(set)
    frequency = {}
    for record in records:
        features[record["concept"]].add(record["feature"])
        frequency[record["concept"]] = record.number("bnc") or 0
    homonyms = {concept.partition("_")[0] for concept in features if "_" in concept}
    living, nonliving = [], []
    for word, listed in sorted(features.items()):
        if not word.isalpha() or word in homonyms or word in _AMBIGUOUS or listed & _FOOD:
            continue
        if listed & _LIVING:
            living.append(word)
        elif "is_edible" not in listed and (
            listed & _MADE or any(feature.startswith("made_of_") for feature in listed)
        ):
            nonliving.append(word)

    needed = sum(_PAIRS.values())
    if min(len(living), len(nonliving)) < needed:
        raise CotrialError(
            f"{records[0].path} has {len(living)} usable living and {len(nonliving)} nonliving "
            f"concepts, and {needed} of each are needed. Pass the whole feature file."
        )
    pairs = _matched(living, nonliving, frequency, Random(seed))
    # Practice should be easy, so it gets the commonest of the words that are not targets.
    spare = sorted(pairs[_PAIRS["target"] : needed], key=lambda pair: -frequency[pair[0]])
    roles = [role for role, count in _PAIRS.items() for _ in range(count)]
    rows = [
        {
            "word": word,
            "category": category,
            "role": role,
            "frequency": frequency[word] / _BNC_MILLIONS,
        }
        for pair, role in zip(pairs[: _PAIRS["target"]] + spare, roles, strict=True)
        for word, category in zip(pair, ("living", "nonliving"), strict=True)
    ]
    return rows[: len(rows) - 2 * _PAIRS["filler"] + _FILLERS]


def _matched(
    living: list[str], nonliving: list[str], frequency: dict[str, float], rng: Random
) -> list[tuple[str, str]]:
    words = living + nonliving
    length_sd = pstdev(map(len, words)) or 1
    frequency_sd = pstdev(log1p(frequency[word]) for word in words) or 1
    point = {w: (len(w) / length_sd, log1p(frequency[w]) / frequency_sd) for w in words}
    candidates = [(one, other) for one in living for other in nonliving]
    rng.shuffle(candidates)
    pairs: list[tuple[str, str]] = []
    taken: set[str] = set()
    for pair in sorted(candidates, key=lambda pair: dist(point[pair[0]], point[pair[1]])):
        if taken.isdisjoint(pair):
            pairs.append(pair)
            taken.update(pair)
    return pairs
