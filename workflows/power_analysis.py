"""How many participants a study needs."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cotrial.errors import CotrialError, FitError, require_extra
from cotrial.progress import Progress, silent
from cotrial.responses import Row
from cotrial.stimuli.designs.repetition import simulation
from cotrial.stimuli.schedule import Schedule
from cotrial.stimuli.sessions import expected_minutes
from cotrial.stimuli.study import Study, Task
from cotrial.workflows.frames import response_frame
from cotrial.workflows.people import MAX_SIMULATED, all_people
from cotrial.workflows.selection import selected

if TYPE_CHECKING:
    import pandas as pd

    from cotrial.analysis.repetition.power import Population

SIZES = (8, 16, 24, 48, 96, 192)
_MAX_SIZES = 20
_TEMPLATE = 96  # Simulated participants, whose noise and exclusions are those of `[simulation]`.


def power(
    folder: Path | str,
    participants: Sequence[int] = (),
    *,
    task: str | None = None,
    pilot: bool = False,
    progress: Progress = silent,
) -> "pd.DataFrame":
    """Power for the exposure effect, the lag effect and naming the profile, with the cost.

    Gives a row for each task and number of `participants`, and writes `power/index.html` in the
    study's folder. The effects are those of `[simulation]`, which are the paper's unless you have
    changed them, or with `pilot` those of the people in the study.
    """
    require_extra("analysis")
    study = Study(folder)
    settings, payment = study.settings, study.settings.payment
    sizes = sorted(set(participants or [*SIZES, min(max(payment.participants, 4), 500)]))
    if not 4 <= sizes[0] <= sizes[-1] <= MAX_SIMULATED or len(sizes) > _MAX_SIZES:
        raise CotrialError(f"Give up to {_MAX_SIZES} numbers from 4 to {MAX_SIMULATED:,}.")
    import pandas as pd

    from cotrial.analysis.inference.workers import results_of
    from cotrial.analysis.plans.curves import write_power
    from cotrial.analysis.repetition.power import power_of, simulated_fit, studies_for, true_profile

    scheduled = {each: each.schedule("interleaved") for each in study.tasks.values()}
    minutes = expected_minutes([(each.paradigm, s) for each, s in scheduled.items()], settings)
    cost = payment.for_minutes(minutes) * (1 + payment.platform_fee)
    people = all_people(study).trials if pilot else None
    tasks = [each for each, _ in selected(study, task, "interleaved")]
    populations = {each: _population(study, each, scheduled[each], people) for each in tasks}
    lists = {each: list(_lists(study, scheduled[each])) for each in tasks}

    studies = [(t, n, i) for t in tasks for n in reversed(sizes) for i in range(studies_for(n))]
    seed = abs(settings.seed)
    jobs = (
        partial(simulated_fit, populations[t], lists[t], n, (seed, n, i)) for t, n, i in studies
    )
    fits = []
    progress("Simulating", 0, len(studies))
    for found in results_of(jobs, spread=True):
        fits.append(found)
        progress("Simulating", len(fits), len(studies))
    rows: list[Row] = []
    for each, population in populations.items():
        truth = true_profile(population)
        labels = {"agent_kind": "simulated", "task": each.paradigm.name}
        labels |= {"measure": population.measure.name, "true_profile": truth.name}
        labels |= {"true_direction": truth.direction, "true_lag_dependence": truth.lag_dependence}
        for size in sizes:
            own = [
                fit for fit, (t, n, _) in zip(fits, studies, strict=True) if (t, n) == (each, size)
            ]
            price = {"cost": round(cost * size, 2), "currency": payment.currency}
            rows.append(labels | {"participants": size} | power_of(population, own, seed) | price)
    frame = pd.DataFrame(rows)
    frame.attrs["summary"] = write_power(study.folder / "power", rows, settings, pilot)
    return frame


def _population(
    study: Study, task: Task, schedule: Schedule, pilot: list[Row] | None
) -> "Population":
    from cotrial.analysis.repetition.people.exclusions import apply_exclusions
    from cotrial.analysis.repetition.power import population_of
    from cotrial.analysis.study.series import split_series

    paradigm, effects, name = task.paradigm, study.settings.simulation, task.paradigm.name
    if pilot is None:
        tasks, items = [(paradigm, schedule)], {name: task.items}
        rows = list(simulation.simulate(tasks, items, effects, _TEMPLATE, task.seed))
    elif not (rows := [row for row in pilot if row["task"] == name]):
        raise CotrialError(f"No people have taken {name}. Choose another --task, or drop --pilot.")
    whole = max(split_series(response_frame(rows), study.outlines), key=lambda s: len(s.rows))
    kept = apply_exclusions(whole, study.settings.exclusions)[0].rows
    shown = (whole.rows["role"] == "target") & whole.rows["agent"].isin(kept["agent"].unique())
    design, measure = paradigm.design, paradigm.human_measures[0]
    try:
        found = population_of(kept, int(shown.sum()), measure, design.exposures, design.lags)
    except FitError as error:
        source = "The effects under [simulation]" if pilot is None else "The pilot"
        raise CotrialError(f"{source} gave no estimate for {name}. {error}") from None
    if pilot is not None:
        return found
    return found.with_effects(
        partial(simulation.true_mean, effects, paradigm, measure.binary),
        simulation.priming_spreads(effects, task.items, measure.binary),
    )


def _lists(study: Study, schedule: Schedule) -> Iterator["pd.DataFrame"]:
    """The target trials of each list, as the analysis gets them from someone who never errs."""
    from cotrial.analysis.repetition.people.exclusions import apply_exclusions
    from cotrial.analysis.repetition.people.preceding import PRECEDING_COLUMNS
    from cotrial.analysis.study.series import split_series

    shown = [
        row | {"agent": str(row["list"]), "agent_kind": "simulated"}
        for row in schedule.rows()
        if row["role"] != "control"
    ]
    [series] = split_series(response_frame(shown), study.outlines)
    rows = apply_exclusions(series, None)[0].rows
    needed = ["item", "role", "exposure", "lag", "position", "list_position", *PRECEDING_COLUMNS]
    for _, own in rows[rows["role"] == "target"].groupby("list"):
        yield own[needed]
