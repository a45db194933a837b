"""Running jobs on a Dask distributed cluster."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from itertools import count, islice
from operator import length_hint
from typing import Any, TypeVar

from brevox.core.errors import BrevoxError, InputError
from brevox.core.extras import import_extra
from brevox.core.parallel import in_order

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

_WAIT_FOR_WORKERS_SECONDS = 600
_POLL_SECONDS = 10
_TASKS_AHEAD_EACH = 4
# One client hands out and collects all tasks, so on long jobs each carries several items.
_MOST_ITEMS_IN_TASK, _LEAST_TASKS_EACH = 16, 8

_current: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


def cluster_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, on the cluster if there is one, for work that already uses every core."""
    cluster = current_cluster()
    return cluster.map(function, items) if cluster else map(function, items)


def current_cluster() -> "Cluster | None":
    return _current.get()


@contextmanager
def use_cluster(scheduler: Any) -> Iterator[None]:
    """Train, embed and score on a Dask cluster within this block.

    `scheduler` is an address, such as "tcp://head:8786", a Dask cluster object, or a
    `distributed.Client`, which stays open.
    """
    distributed = import_extra("distributed")
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            client = stack.enter_context(_connect(distributed, scheduler))
        stack.callback(_current.reset, _current.set(Cluster(client)))
        yield


def _connect(distributed: Any, scheduler: Any) -> Any:
    # Without an address, Dask would start a cluster of its own.
    if not scheduler:
        raise InputError("the scheduler's address is empty; give one such as tcp://HOST:8786")
    try:
        return distributed.Client(scheduler, set_as_default=False)
    except OSError as error:
        raise InputError(
            f"no Dask scheduler answers at {scheduler}; start one there with `dask scheduler`, "
            "or check the address"
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"cannot use the scheduler {scheduler} ({error}); give one such as tcp://HOST:8786"
        ) from error


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def slots(self) -> int:
        """How many tasks run at once. Waits for a first worker, which a batch queue may delay."""
        deadline, has_warned = time.monotonic() + _WAIT_FOR_WORKERS_SECONDS, False
        with self._explaining_failures():
            while not (threads := sum(self._client.nthreads().values())):
                if time.monotonic() > deadline:
                    raise BrevoxError("the cluster has no workers; start some with `dask worker`")
                if not has_warned:
                    log.warning("The cluster has no workers; waiting for one")
                    has_warned = True
                time.sleep(0.5)
        return int(threads)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        from brevox.core.jobs import code_digest, pack, pack_job

        client, slots, key = self._client, self.slots(), secrets.token_hex(8)
        size = min(_MOST_ITEMS_IN_TASK, max(1, length_hint(items) // (_LEAST_TASKS_EACH * slots)))
        packed, run, digest = pack_job(function, remote=True), _entry_point(), code_digest()
        limit = {"distributed.admin.large-graph-warning-threshold": 2 * len(packed) + (1 << 20)}
        # Scattered data would be lost with its worker. The scheduler can repeat a task.
        with self._explaining_failures(), import_module("dask").config.set(limit):
            job = client.submit(bytes, packed, key=f"brevox-job-{key}")
        del packed

        def submit(part: list[Any], number: int) -> Any:
            some = pack(part, remote=True)
            with self._explaining_failures():
                return client.submit(run, digest, key, job, some, key=(f"brevox-{key}", number))

        remaining = iter(items)
        futures = map(submit, iter(lambda: list(islice(remaining, size)), []), count())
        for future in in_order(futures, lambda: _TASKS_AHEAD_EACH * self.slots()):
            outcome = self._result(future)
            if isinstance(outcome, str):
                raise BrevoxError(outcome)
            yield from outcome.deliver()

    def _result(self, future: Any) -> Any:
        with self._explaining_failures():
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(_POLL_SECONDS)
                if not future.done():
                    self.slots()
        error = future.exception() if future.status == "error" else None
        if error and not isinstance(error, import_module("distributed").KilledWorker):
            raise error
        with self._explaining_failures():
            return future.result()

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        lost = "lost the Dask scheduler; start it and run this again"
        if self._client.status != "running":
            raise BrevoxError(lost)
        try:
            yield
        except import_module("distributed").KilledWorker as error:
            raise BrevoxError(
                "one task killed every worker that tried it, most likely for lack of memory; "
                "raise their --memory-limit, and see their logs"
            ) from error
        except (OSError, CancelledError) as error:
            raise BrevoxError(lost) from error


def _entry_point() -> Callable[[str, str, bytes, bytes], Any]:
    """A nested function travels by value. So the scheduler needs no brevox, and a worker
    with another revision, or none, can say so, also if it joins late."""

    def run(digest: str, key: str, job: bytes, items: bytes) -> Any:
        from distributed import get_worker

        worker, remedy = f"the worker {get_worker().address}", "install this machine's there"
        try:
            from brevox.core.jobs import HiddenFromWorker, code_digest, run_job
        except ImportError as error:
            return f"{worker} cannot import brevox ({error}); {remedy}"
        if code_digest() != digest:
            return f"{worker} runs another version of brevox; {remedy}, and restart the worker"
        try:
            return run_job(key, lambda: job, items)
        except HiddenFromWorker as error:
            return f"{worker} {error}"

    return run
