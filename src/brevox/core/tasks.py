"""Independent tasks, run wherever suits: on threads, in processes, or on a cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import TypeVar

from brevox.core.cluster import current_cluster
from brevox.core.devices import CPU, current_device
from brevox.core.parallel import is_on_one_core, parallel_map, worker_count
from brevox.core.processes import Processes, can_have_children

Item = TypeVar("Item")
Result = TypeVar("Result")

_TRIAL_SECONDS = 0.5
# Processes take about half a second to start, and gain about a quarter on threads.
_WORTH_PROCESSES_SECONDS = 3.0

_kept: ContextVar[Processes | None] = ContextVar("processes", default=None)


def spread(
    function: Callable[[Item], Result], items: Sequence[Item], *, threads_suffice: bool = False
) -> Iterator[Result]:
    """Like `map`, for a `function` and `items` that can be pickled.

    `function` is sent once, so bind models to it. A task may run twice, and in another process,
    so it must return or store all that it finds. `threads_suffice` keeps it in this process,
    unless there is a cluster.
    """
    if is_on_one_core() or not items:
        return map(function, items)
    if cluster := current_cluster():
        return cluster.map(function, items)
    if threads_suffice or len(items) == 1 or worker_count() == 1 or current_device() is not CPU:
        return parallel_map(function, items)
    return _on_this_machine(function, items)


@contextmanager
def keeping_processes() -> Iterator[None]:
    """Calls of `spread` within this block share their processes."""
    with closing(Processes()) as processes:
        token = _kept.set(processes)
        try:
            yield
        finally:
            _kept.reset(token)


def _on_this_machine(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """On threads, until their pace shows that processes would repay their start."""
    began, taken, done = time.monotonic(), 0, 0

    def while_threads_suit() -> Iterator[Item]:
        nonlocal taken
        while taken < len(items) and not processes.have_started:
            spent = time.monotonic() - began
            ahead = spent / done * (len(items) - taken) if done else 0
            if spent > _TRIAL_SECONDS and ahead > _WORTH_PROCESSES_SECONDS and can_have_children():
                return
            taken += 1
            yield items[taken - 1]

    with closing(Processes()) as own:
        processes = _kept.get() or own
        for result in parallel_map(function, while_threads_suit()):
            done += 1
            yield result
        if taken < len(items):
            yield from processes.map(function, items[taken:])
