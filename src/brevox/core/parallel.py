"""Work spread over the cores, in order and with few results in memory at once."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from brevox.core.errors import InputError
from brevox.core.progress import tracker

Item = TypeVar("Item")
Result = TypeVar("Result")
Pending = TypeVar("Pending")

ONE_BLAS_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
"""The environment of a worker process."""

_is_worker: ContextVar[bool] = ContextVar("is_worker", default=False)


def worker_count() -> int:
    """BREVOX_THREADS, or else the cores that this process may use."""
    if chosen := os.environ.get("BREVOX_THREADS"):
        if not chosen.strip().isdecimal():
            raise InputError(f"BREVOX_THREADS is {chosen!r}; set it to a whole number")
        return max(1, int(chosen))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on threads.

    Each thread gets a single-threaded BLAS: that also spreads the element-wise work, and
    sums come out the same on any number of cores. A call from inside a worker runs in place.
    Workers inherit the caller's context variables, and so its device.
    """
    remaining = iter(items)
    head = list(islice(remaining, 2))
    if len(head) < 2 or is_on_one_core():
        yield from map(function, chain(head, remaining))
        return
    workers = worker_count()
    if workers == 1:
        # A worker beside a caller that also computes would take a second core.
        with one_blas_thread:
            for item in chain(head, remaining):
                yield copy_context().run(_as_worker, function, item)
        return
    with one_blas_thread, ThreadPoolExecutor(workers, "brevox-worker") as pool:
        futures = (
            pool.submit(copy_context().run, _as_worker, function, item)
            for item in chain(head, remaining)
        )
        try:
            for future in in_order(futures, lambda: 2 * workers):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def in_order(futures: Iterable[Pending], ahead: Callable[[], int]) -> Iterator[Pending]:
    """Each future, once `ahead()` later ones have been started."""
    pending: deque[Pending] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > ahead():
            yield pending.popleft()
    while pending:
        yield pending.popleft()


@contextmanager
def on_one_core() -> Iterator[None]:
    """For a worker of another pool: everything within this block runs in place."""
    token = _is_worker.set(True)
    try:
        with one_blas_thread:
            yield
    finally:
        _is_worker.reset(token)


def is_on_one_core() -> bool:
    return _is_worker.get()


def blocks(total: int, size: int) -> list[slice]:
    """Slices of at most `size` that cover `range(total)`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def _as_worker(function: Callable[[Item], Result], item: Item) -> Result:
    """Only the caller's thread draws progress."""
    tracker.set(None)
    _is_worker.set(True)
    return function(item)


class SharedSetting:
    """A setting of the whole process, which the last of overlapping users must lift."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting = setting
        self._lock = threading.RLock()
        self._users = 0
        self._held = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._held.enter_context(self._setting())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._held.close()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


one_blas_thread = SharedSetting(lambda: _thread_pools().limit(limits=1))
