"""Designs that cannot be scheduled, refused by counting alone."""

from collections import Counter

from cotrial.errors import DesignError
from cotrial.stimuli.designs.base import MAX_TRIALS
from cotrial.stimuli.designs.repetition.packing import span
from cotrial.stimuli.items import MAX_ITEMS, Item, with_role
from cotrial.stimuli.paradigms.base import Paradigm


def refuse_impossible(paradigm: Paradigm, items: list[Item]) -> None:
    design, file = paradigm.design, paradigm.file
    targets, fillers = with_role(items, "target"), with_role(items, "filler")
    if len(items) > MAX_ITEMS:
        raise DesignError(f"{file} has {len(items):,} items, and the limit is {MAX_ITEMS:,}.")

    lag = max(design.lags)
    longest = span(lag, design.exposures)
    what = f"{design.exposures} exposures at lag {lag}"
    if longest > design.max_episode_trials:
        raise DesignError(
            f"study.toml, [{paradigm.name}]: {what} span {longest} trials, and an episode holds "
            f"{design.max_episode_trials}. Shorten the lag, or raise max_episode_trials."
        )
    if len(fillers) < longest - design.exposures:
        raise DesignError(
            f"{file}: {what} need {longest - design.exposures} fillers, since none repeats within "
            f"an episode, and there are {len(fillers)}. Add rows with the role `filler`, or lower "
            "the `lags` or `exposures` in study.toml."
        )

    counts = Counter(target.category for target in targets)
    sizes = [counts[category] for category in paradigm.options or [""]]
    described = " and ".join(f"{counts[option]} {option}" for option in paradigm.options)
    if min(sizes) < 2:
        raise DesignError(
            f"{file} has {described or len(targets)} targets. Every target needs another of its "
            "kind as its control, so add targets until there are at least two."
        )
    if max(sizes) - min(sizes) > 1:
        raise DesignError(
            f"{file} has {described} targets, and the categories must balance to within one. "
            "Add targets, or give the spare ones the role `filler`."
        )

    rotations = len(targets[0].texts)
    trials = len(targets) * rotations * sum(span(lag, design.exposures) for lag in design.lags)
    if trials > MAX_TRIALS:
        raise DesignError(
            f"The blocked layout of {paradigm.name} would have {trials:,} trials, and the limit is "
            f"{MAX_TRIALS:,}. Use fewer targets, lags or exposures."
        )
