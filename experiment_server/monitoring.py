"""What the dashboard shows: progress, balance, drop-out, flags, and time against pay."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median

from cotrial.experiment_server.experiment import Experiment
from cotrial.experiment_server.served import ServedStudy
from cotrial.experiment_server.store import erasure
from cotrial.experiment_server.store.overview import FLAGS, PAID, Standing, standings
from cotrial.experiment_server.store.participants import LEFT_ON_PROLIFIC

SHOWN = 500


@dataclass(frozen=True)
class Pay:
    median_minutes: float
    hourly: float  # At that median.
    bonus: float  # For each participant, to bring that up to the study's rate.


@dataclass(frozen=True)
class Owed:
    """Those who did every trial, and are not known to have been paid."""

    on_prolific: list[Standing]
    elsewhere: list[Standing]
    erased: int  # From Prolific. Whether these were paid, only Prolific knows.


@dataclass(frozen=True)
class Level:
    """A key's answer, a first task, a list, or the lists that are orders of the same trials."""

    states: dict[str, Counter[str]]  # Of its people, for each name.

    @property
    def total(self) -> Counter[str]:
        return sum(self.states.values(), Counter())


@dataclass(frozen=True)
class Summary:
    at: datetime
    started: int
    states: Counter[str]
    previews: int
    erased: int
    balance: dict[str, list[Level]]  # By what is counterbalanced.
    stopped: Counter[str]  # Where the drop-outs got to.
    flags: dict[str, tuple[int, int]]  # Trials, and participants.
    trials: int
    reward: float
    pay: Pay | None
    owed: Owed
    latest: list[tuple[Standing, str]]


def state_of(served: ServedStudy, standing: Standing, now: datetime) -> str:
    """`inaccurate` is complete and is paid, but does not hold a place in the design."""
    if standing.completed_at:
        accuracy = 1 if standing.accuracy is None else standing.accuracy
        return "completed" if accuracy >= served.terms.min_accuracy else "inaccurate"
    if standing.failed_check:
        return "failed check"
    if (
        now - standing.seen_at < served.terms.idle
        and standing.prolific_status not in LEFT_ON_PROLIFIC
    ):
        return "active"
    whole = standing.trials == served.trial_count(standing.condition)
    return "all trials stored" if whole else "dropped out"


def summarize(served: ServedStudy) -> Summary:
    now, experiment, payment = datetime.now(UTC), served.experiment, served.settings.payment
    everyone = standings(served.database)
    people = [(each, state_of(served, each, now)) for each in everyone if not each.preview]

    reward = payment.for_minutes(experiment.minutes)
    pay = None
    if times := [each.minutes for each, _ in people if each.completed_at]:
        minutes = max(median(times), 1 / 60)
        pay = Pay(
            minutes, 60 * reward / minutes, max(payment.hourly_rate * minutes / 60 - reward, 0)
        )
    erasures = [each for each in erasure.all_erasures(served.database) if not each.preview]
    finished = [each for each, _ in people if each.trials == served.trial_count(each.condition)]
    owed = Owed(
        [each for each in finished if each.from_prolific and each.prolific_status not in PAID],
        [each for each in finished if not each.from_prolific],
        sum(each.code_name == "completed" for each in erasures),
    )
    counts = {flag: [each.flags[flag] for each, _ in people] for flag in FLAGS}
    return Summary(
        at=now,
        started=len(people),
        states=Counter(state for _, state in people),
        previews=len(everyone) - len(people),
        erased=len(erasures),
        balance=_balance(experiment, people),
        stopped=Counter(_place(served, each) for each, state in people if state == "dropped out"),
        flags={flag: (sum(own), sum(map(bool, own))) for flag, own in counts.items()},
        trials=sum(each.trials for each, _ in people),
        reward=reward,
        pay=pay,
        owed=owed,
        latest=people[::-1][:SHOWN],
    )


def _balance(experiment: Experiment, people: list[tuple[Standing, str]]) -> dict[str, list[Level]]:
    levels = [_levels(experiment, condition) for condition in range(len(experiment.conditions))]
    states = {pair: Counter[str]() for own in levels for pair in own.items()}
    for each, state in people:
        for pair in levels[each.condition % len(levels)].items():
            states[pair][state] += 1

    names: dict[str, list[list[str]]] = {
        f"{paradigm.title} list": [list(map(str, group)) for group in groups]
        for paradigm, groups in zip(experiment.paradigms, experiment.list_groups, strict=True)
    }
    for factor in levels[0]:
        names.setdefault(factor, [[name] for own, name in sorted(states) if own == factor])
    return {
        factor: [Level({name: states[factor, name] for name in group}) for group in groups]
        for factor, groups in names.items()
    }


def _levels(experiment: Experiment, condition: int) -> dict[str, str]:
    parts, lists = experiment.parts(condition), experiment.lists(condition)
    levels = {
        f"{paradigm.title} list": str(number)
        for paradigm, number in zip(experiment.paradigms, lists, strict=True)
    }
    for part in parts:
        if part.keys:
            key, answer = next(iter(part.keys.items()))
            levels[f"{part.paradigm.title}, {key.upper()} key"] = answer
    return levels | ({"First task": parts[0].paradigm.name} if len(parts) > 1 else {})


def _place(served: ServedStudy, standing: Standing) -> str:
    if not standing.trials:
        return "Before the first trial"
    part, episode, _ = served.experiment.steps(standing.condition)[standing.trials - 1]
    return f"{part.paradigm.title}, {f'block {episode.number}' if episode.number else 'practice'}"
