"""Overlap stages of a stream on threads, with a fixed number of items in flight."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

ByFile = Callable[[Any, Callable[[Any], Any]], Iterator[Any]]
"""Runs a job on each file of a source, on a cluster, or else once on the whole source."""

WORKERS = min(3, os.cpu_count() or 1)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """For loops over small matrices, where BLAS's threads spin waiting for a busy core."""
    with threadpool_limits(1, "blas"):
        yield


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = WORKERS
) -> Iterator[Result]:
    """Like `map`, but working a few items ahead. It pays when `function` releases the GIL."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
