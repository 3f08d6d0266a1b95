"""A process of its own for each measurement, so that none inherits another's caches or memory."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gb():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
