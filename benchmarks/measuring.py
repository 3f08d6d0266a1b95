"""What the benchmarks share."""

import multiprocessing
import os
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared" / "data"


def one_thread():
    """For this process and its children. Call it before importing NumPy."""
    os.environ |= {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "RAYON")}


def in_fresh_process(function, *arguments):
    """So that no measurement inherits another's caches or memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gb():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def use_test_helpers():
    """Simulated participants, PostgreSQL and studies come from the tests' helpers."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


def runner_for(
    model, folder, task, layout, episodes, device="cpu", dtype="float32", warm=True, **how
):
    """A runner whose model is loaded and warmed up, and the first episodes of a schedule."""
    from cotrial.model_eval.catalog import resolve
    from cotrial.model_eval.loading import LanguageModel
    from cotrial.model_eval.procedure import ModelEpisode
    from cotrial.model_eval.repetition.probes import RepetitionProcedure
    from cotrial.model_eval.runner import runner_of
    from cotrial.stimuli.settings import ModelChoice
    from cotrial.stimuli.study import Study

    task = Study(folder).task(task)
    schedule, paradigm = task.schedule(layout), task.paradigm
    loaded = LanguageModel(resolve(ModelChoice(id=model, tuning="base"), Path()), device, dtype)
    procedure = RepetitionProcedure(
        paradigm, paradigm.wording, "plain", practice=schedule.practice, **how
    )
    runner, last = runner_of(loaded, procedure), schedule.episodes[-1]
    if warm:
        runner.take([ModelEpisode(last._replace(trials=last.trials[:3], controls=()))], [100])
    return runner, [ModelEpisode(episode) for episode in schedule.episodes[:episodes]]


def verdict(targets):
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'MISSED'}")
    sys.exit(not all(targets.values()))
