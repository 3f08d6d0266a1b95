"""Where each of a person's trials stands: in one of the study's lists, or in their own order."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cotrial.analysis.factorial.importing.stimuli import Shown
from cotrial.analysis.importing.mapping import Raw
from cotrial.analysis.importing.sequences import aligned, in_episodes, positions
from cotrial.errors import CotrialError
from cotrial.responses import UNSCHEDULED, Cell
from cotrial.stimuli.designs.latin_square.table import SWAPPED
from cotrial.stimuli.schedule import Episode, Schedule, Trial

_BEYOND_CHANCE = 10  # Trials. One order in 3.6 million has so many as a given list does.

Place = dict[str, Cell]  # A trial's schedule, list, episode and position, and any `swapped`.


class Taken(NamedTuple):
    raw: Raw
    shown: Shown
    swapped: int | None


class Listed(NamedTuple):
    episode: Episode
    trial: Trial


def placed(
    people: Mapping[str, Sequence[Taken]], schedule: Schedule | None, keep_gaps: bool
) -> dict[str, dict[Taken, Place]]:
    """Each person's trials in order, with their practice first.

    Someone took a list if their trials are the list's, in its conditions and its order. Rows may be
    missing, as fillers often are. A few trials could fit by chance, so they count only if they
    open the list, and everyone with more trials took a list too.
    """
    own = {who: dict(_in_own_order(trials, keep_gaps)) for who, trials in people.items()}
    if schedule is None:
        return own
    lists: dict[int, list[Listed]] = {}
    for episode in schedule.episodes:
        lists.setdefault(episode.list, []).extend(Listed(episode, t) for t in episode.trials)
    sure: dict[str, dict[Taken, Listed]] = {}
    doubtful: dict[str, dict[Taken, Listed]] = {}
    others = False
    for who, places in own.items():
        trials = [taken for taken in places if taken.shown.role != "practice"]
        is_enough = len(trials) >= _BEYOND_CHANCE
        for listed in lists.values():
            found = aligned(trials, listed, _fits)
            if found and (is_enough or len(found) == len(listed)):
                sure[who] = dict(zip(trials, map(listed.__getitem__, found), strict=True))
                break
            if found and found[-1] < len(found):
                doubtful.setdefault(who, dict(zip(trials, listed, strict=False)))
        others |= is_enough and who not in sure
    for who, matched in (doubtful | sure if sure and not others else sure).items():
        number = next(iter(matched.values())).episode.list
        for taken, place in own[who].items():
            place |= {"schedule": schedule.hash, "list": number}
            if taken in matched:
                episode, trial = matched[taken]
                place |= {"episode": episode.number, "position": trial.position}
                if SWAPPED in trial.columns:
                    place[SWAPPED] = trial.columns[SWAPPED]
    return own


def _in_own_order(trials: Sequence[Taken], keep_gaps: bool) -> Iterator[tuple[Taken, Place]]:
    by_raw = {taken.raw: taken for taken in trials}
    practice = [taken.raw for taken in trials if taken.shown.role == "practice"]
    episodes = in_episodes([taken.raw for taken in trials if taken.shown.role != "practice"])
    if not episodes:
        raise CotrialError(f"{practice[0].where}: this participant has only practice trials.")
    for number, episode in enumerate([practice, *episodes]):
        for raw, position in zip(
            episode, positions(episode, keep_gaps and number > 0), strict=True
        ):
            place: Place = {"schedule": UNSCHEDULED, "list": 1, "episode": number}
            yield by_raw[raw], place | {"position": position}


def _fits(taken: Taken, listed: Listed) -> bool:
    shown, trial = taken.shown, listed.trial
    return (
        shown.item == trial.item
        and shown.is_the_studys
        and shown.levels == trial.factors
        and taken.swapped in (None, trial.columns.get(SWAPPED))
    )
