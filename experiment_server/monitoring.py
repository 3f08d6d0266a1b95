"""What the dashboard shows: progress, balance, drop-out, flags, and time against pay."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median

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
class Summary:
    at: datetime
    started: int
    states: Counter[str]
    previews: int
    erased: int
    balance: dict[str, dict[str, Counter[str]]]  # For each factor and level, the states.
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

    balance: dict[str, dict[str, Counter[str]]] = {}
    for condition in range(len(experiment.conditions)):
        for factor, level in _levels(served, condition).items():
            balance.setdefault(factor, {})[level] = Counter()
    for each, state in people:
        for factor, level in _levels(served, each.condition).items():
            balance[factor][level][state] += 1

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
        balance=balance,
        stopped=Counter(_place(served, each) for each, state in people if state == "dropped out"),
        flags={flag: (sum(own), sum(map(bool, own))) for flag, own in counts.items()},
        trials=sum(each.trials for each, _ in people),
        reward=reward,
        pay=pay,
        owed=owed,
        latest=people[::-1][:SHOWN],
    )


def _levels(served: ServedStudy, condition: int) -> dict[str, str]:
    parts, levels = served.experiment.parts(condition), {}
    for paradigm, number in zip(
        served.experiment.paradigms, served.experiment.lists(condition), strict=True
    ):
        levels[f"{paradigm.title} list"] = str(number)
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
