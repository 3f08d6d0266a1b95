"""Independent fits, spread over the processor's cores."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from cotrial.progress import Progress
from cotrial.responses import Tables

T = TypeVar("T")

_MAX_WORKERS = 8  # Each holds a copy of the libraries, and of its fit's rows.
FIT_COST = 3000  # What any fit costs, however small.
_SPREAD_FROM_COST = 400_000


class Job(NamedTuple):
    cost: float  # In rows of people's trials that are fitted.
    work: Callable[[], Tables]


def tables_of(jobs: Sequence[Job], progress: Progress) -> Tables:
    """The longest jobs start first, and the rows keep the jobs' own order. No table is empty."""
    order = sorted(range(len(jobs)), key=lambda index: -jobs[index].cost)
    done, total, found = 0.0, sum(job.cost for job in jobs), {}
    progress("Fitting", 0, round(total))
    results = results_of((jobs[index].work for index in order), total > _SPREAD_FROM_COST)
    for index, result in zip(order, results, strict=True):
        found[index] = result
        done += jobs[index].cost
        progress("Fitting", round(done), round(total))
    tables = Tables()
    for _, result in sorted(found.items()):
        for name, rows in result.items():
            if rows:
                tables.setdefault(name, []).extend(rows)
    return tables


def results_of(jobs: Iterable[Callable[[], T]], spread: bool) -> Iterator[T]:
    """Each job's result, in order. Starting other processes takes a second or two, so `spread`
    is for work that takes longer. One thread does a fit faster than several, and the same each
    time."""
    workers = min(cpu_count(), _MAX_WORKERS) if spread else 1
    if workers <= 1:
        with threadpool_limits(1):
            yield from (job() for job in jobs)
    else:
        with parallel_config("loky", inner_max_num_threads=1), warnings.catch_warnings():
            # A worker that has grown is replaced between two jobs, and none is lost.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            parallel: Any = Parallel(workers, return_as="generator", batch_size=1)
            yield from parallel(delayed(job)() for job in jobs)
