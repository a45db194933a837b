"""Work spread over the cores, in order and with few results in memory at once."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "brevox-worker"


def worker_count() -> int:
    """BREVOX_THREADS, or else the cores that this process may use."""
    if chosen := os.environ.get("BREVOX_THREADS"):
        return max(1, int(chosen))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on threads.

    Each thread gets a single-threaded BLAS: that also spreads the element-wise work, and
    sums come out the same on any number of cores. A call from inside a worker runs in place.
    """
    remaining = iter(items)
    head = list(islice(remaining, 2))
    if len(head) < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        yield from map(function, chain(head, remaining))
        return
    workers = worker_count()
    pending: deque[Future[Result]] = deque()
    with _thread_pools().limit(limits=1), ThreadPoolExecutor(workers, _THREAD_NAME) as pool:
        try:
            for item in chain(head, remaining):
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def blocks(total: int, size: int) -> list[slice]:
    """Slices of at most `size` that cover `range(total)`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
