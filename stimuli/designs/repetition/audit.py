"""Recounting a design from its finished schedule, with none of the builder's bookkeeping."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from cotrial.stimuli.designs.base import Finding
from cotrial.stimuli.designs.repetition.layouts import MAX_ANSWER_RUN
from cotrial.stimuli.designs.repetition.trials import exposure_of, lag_of
from cotrial.stimuli.inflections import stems, stems_in
from cotrial.stimuli.items import Item, with_role
from cotrial.stimuli.paradigms.base import Paradigm
from cotrial.stimuli.schedule import Episode, Schedule, Trial
from cotrial.text import folded, quoted


def audit(schedule: Schedule, paradigm: Paradigm, items: list[Item]) -> list[Finding]:
    targets = {item.name: item for item in with_role(items, "target")}
    checks = {
        "lags": _lags(schedule, paradigm),
        "balance": _balance(schedule, paradigm, targets),
        "episodes": _episodes(schedule, paradigm),
        "controls": _controls(schedule, targets),
        "contamination": _contamination(schedule, paradigm, items),
    }
    return [Finding(topic, tuple(dict.fromkeys(found))) for topic, found in checks.items()]


def shown_targets(schedule: Schedule) -> Iterator[Trial]:
    return (t for episode in schedule.episodes for t in episode.trials if t.role == "target")


def _where(episode: Episode) -> str:
    return f"List {episode.list}, episode {episode.number}"


def _uneven(counts: Iterable[int], tolerance: int) -> bool:
    counts = list(counts)
    return max(counts) - min(counts) > tolerance


def _lags(schedule: Schedule, paradigm: Paradigm) -> Iterator[str]:
    exposures = list(range(1, paradigm.design.exposures + 1))
    for episode in schedule.episodes:
        seen = defaultdict(list)
        for place, trial in enumerate(episode.trials, 1):
            if trial.position != place:
                yield f"{_where(episode)}: trial {place} has the position {trial.position}."
            if trial.role == "target":
                seen[trial.item].append(trial)
        for item, trials in seen.items():
            gaps = {later.position - earlier.position - 1 for earlier, later in pairwise(trials)}
            if [exposure_of(trial) for trial in trials] != exposures:
                yield f"{_where(episode)}: '{item}' does not have exposures {exposures}."
            elif len(gaps | {lag_of(trial) for trial in trials}) > 1:
                yield f"{_where(episode)}: '{item}' has lag {lag_of(trials[0])} but gaps {gaps}."


def _balance(schedule: Schedule, paradigm: Paradigm, targets: dict[str, Item]) -> Iterator[str]:
    lags, exposures = paradigm.design.lags, range(1, paradigm.design.exposures + 1)
    met = Counter(
        (trial.text, lag_of(trial), exposure_of(trial)) for trial in shown_targets(schedule)
    )
    for item in targets.values():
        counts = [met[text, lag, n] for text in item.texts for lag in lags for n in exposures]
        if _uneven(counts, 0) or not counts[0]:
            yield f"'{item.name}' does not meet every lag and exposure equally often."
    if schedule.layout == "blocked":
        return
    for number, episodes in groupby(schedule.episodes, lambda episode: episode.list):
        firsts = [
            trial for episode in episodes for trial in episode.trials if exposure_of(trial) == 1
        ]
        if sorted(trial.item for trial in firsts) != sorted(targets):
            yield f"List {number} does not have every target in exactly one episode."
        by_lag = Counter(lag_of(trial) for trial in firsts)
        if _uneven((by_lag[lag] for lag in lags), 1):
            yield f"List {number}: the lags have {dict(by_lag)} targets."
        cells = Counter((lag_of(trial), trial.answer) for trial in firsts)
        for lag in lags if paradigm.options else ():
            if _uneven((cells[lag, option] for option in paradigm.options), 1):
                yield f"List {number}: the categories do not balance at lag {lag}."


def _episodes(schedule: Schedule, paradigm: Paradigm) -> Iterator[str]:
    for episode in schedule.episodes:
        if len(episode.trials) > paradigm.design.max_episode_trials:
            yield f"{_where(episode)} has {len(episode.trials)} trials."
        fillers = [trial.text for trial in episode.trials if trial.role == "filler"]
        if len(set(fillers)) < len(fillers):
            yield f"{_where(episode)} repeats a filler."
        runs = (len(list(run)) for _, run in groupby(trial.answer for trial in episode.trials))
        if paradigm.options and max(runs) > MAX_ANSWER_RUN:
            yield f"{_where(episode)}: one answer runs more than {MAX_ANSWER_RUN} long."


def _controls(schedule: Schedule, targets: dict[str, Item]) -> Iterator[str]:
    balance: Counter[tuple[str, int | None, int | None]] = Counter()
    for episode in schedule.episodes:
        shown = {trial.item for trial in episode.trials}
        repeats = [trial for trial in episode.trials if (exposure_of(trial) or 0) > 1]
        if [trial.position for trial in repeats] != [c.position for c in episode.controls]:
            yield f"{_where(episode)} does not have one control for each repeat."
            continue
        for repeat, control in zip(repeats, episode.controls, strict=True):
            balance[repeat.text, lag_of(repeat), exposure_of(repeat)] += 1
            balance[control.text, lag_of(repeat), exposure_of(repeat)] -= 1
            if control.item in shown:
                yield f"{_where(episode)} shows its own control '{control.item}'."
            if targets[control.item].category != targets[repeat.item].category:
                yield f"{_where(episode)}: '{control.item}' is not of the kind of '{repeat.item}'."
    for (text, lag, exposure), surplus in balance.items():
        if surplus:
            cell = f"lag {lag}, exposure {exposure}"
            yield f"{quoted(text)} is unevenly repeat and control at {cell}."


def _contamination(schedule: Schedule, paradigm: Paradigm, items: list[Item]) -> Iterator[str]:
    """A target, in any inflection, must reach an agent through its own exposures alone."""
    normed = {
        text: answers
        for item in items
        for text, answers in zip(item.texts, item.normed_answers, strict=False)
    }
    trials = [*schedule.practice, *(t for episode in schedule.episodes for t in episode.trials)]
    distinct = dict.fromkeys((trial.role, trial.item, trial.text) for trial in trials)
    targets = defaultdict(list)
    for name in dict.fromkeys(item for role, item, _ in distinct if role == "target"):
        for stem in stems(name):
            targets[stem].append(name)

    for role, item, text in distinct:
        own = item if role == "target" else None
        places = [(stems(item), own, f"is also the {role} '{item}'")]
        if paradigm.response_kind == "text":
            places += [
                (stems_in(text), own if paradigm.cued else None, f"is in the frame {quoted(text)}"),
                (stems_in(*normed.get(text, ())), own, f"is a normed answer to {quoted(text)}"),
            ]
        for found, allowed, description in places:
            for stem in sorted(found):
                for name in targets.get(stem, ()):
                    if name != allowed:
                        seen = folded(name) in folded(f"{item} {text}")
                        how = description if seen else f"{description}, in some form"
                        yield f"{paradigm.file}: the target '{name}' {how}. Replace one."
