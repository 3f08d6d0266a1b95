"""Independent fits, spread over the processor's cores."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

T = TypeVar("T")

_MAX_WORKERS = 8  # Each holds a copy of the libraries, and of its fit's rows.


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
