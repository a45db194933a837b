"""The worker processes, and the queue before them.

A verification is many small NumPy calls that hold the interpreter lock, so only processes use
several cores. The standard pools do not serve: a stream must return to the worker that holds its
state, one worker's death must cost only its own request, and workers must end with a service
that was killed.

Most of a verification's time goes on reading the model's weights. So a worker that comes free
takes the like requests that are waiting as one batch, and the service gets cheaper as it gets busy.
"""

import asyncio
import logging
import os
import pickle
import sys
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from brevox.core.errors import InputError
from brevox.core.parallel import ONE_BLAS_THREAD
from brevox.service.jobs import Jobs
from brevox.service.refusals import Refusal
from brevox.service.settings import TOKEN_VARIABLE, Settings
from brevox.service.worker import LENGTH_BYTES, framed

log = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")
Result = TypeVar("Result")

_ONE_THREAD = ONE_BLAS_THREAD | {"BREVOX_THREADS": "1"}
# glibc would otherwise hand a request's arrays back, and fault their pages in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(16 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
_MOST_IN_BATCH = 8
_LEAST_JOB_SECONDS = 60.0
_MOST_WAIT_SECONDS = 60.0
_RESTART_SECONDS = 2.0


class Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self.is_alive = True
        self.streams = 0

    async def exchange(self, message: object, seconds: float | None) -> Any:
        requests, replies = self.process.stdin, self.process.stdout
        assert requests is not None
        assert replies is not None
        try:
            async with asyncio.timeout(seconds):
                requests.writelines(framed(message))
                size = int.from_bytes(await replies.readexactly(LENGTH_BYTES))
                reply = pickle.loads(await replies.readexactly(size))
        except asyncio.CancelledError:
            # The reply would otherwise go to the next caller.
            self.kill()
            raise
        except TimeoutError:
            self.kill()
            raise Refusal(
                "worker_lost", f"the work took over {seconds:g} s and was stopped; send less audio"
            ) from None
        # uvloop raises RuntimeError for a pipe that has closed.
        except (OSError, EOFError, RuntimeError):
            self.kill()
            raise _lost() from None
        if isinstance(reply, Refusal):
            raise reply
        return reply

    def kill(self) -> None:
        self.is_alive = False
        with suppress(ProcessLookupError):
            self.process.kill()


class _Seat(NamedTuple):
    """A place in a batch that has begun."""

    results: asyncio.Task[list[Any]]
    place: int


class _Waiter(NamedTuple):
    wanted: Worker | None
    turn: asyncio.Future[Any]
    """Gets a `Worker`, or else a `_Seat` if `batch` is given."""
    batch: tuple[Callable[..., list[Any]], Hashable] | None
    """The job, and the setting that all its items share."""
    item: object


class Pool:
    def __init__(self, settings: Settings, on_restart: Callable[[], None]) -> None:
        self._settings, self._on_restart = settings, on_restart
        self._job_seconds = max(_LEAST_JOB_SECONDS, settings.limits.audio_seconds / 2)
        self._idle: list[Worker] = []
        self.workers: list[Worker] = []
        self.waiting: list[_Waiter] = []

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        keepers: list[asyncio.Task[None]] = []
        try:
            # The first goes alone: it may create the store, and it finds any fault in the settings.
            first = await self._start()
            rest = await asyncio.gather(*(self._start() for _ in range(self._settings.workers - 1)))
            keepers = [asyncio.create_task(self._keep(worker)) for worker in (first, *rest)]
            yield
        except Refusal as refusal:
            raise InputError(refusal.detail) from None
        finally:
            for keeper in keepers:
                keeper.cancel()
            await asyncio.gather(*map(self._stop, self.workers))

    async def run(
        self,
        job: Callable[Concatenate[Jobs, Arguments], Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """On the first worker that is free."""
        return await self.run_on(None, job, *args, **kwargs)

    async def run_on(
        self,
        wanted: Worker | None,
        job: Callable[Concatenate[Jobs, Arguments], Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        return await self._work(await self._take(wanted), job, *args, **kwargs)

    async def run_batched(
        self, job: Callable[[Jobs, list[Item], Any], list[Result]], item: Item, setting: Hashable
    ) -> Result:
        """`job` of one item, together with any others that wait for it with the same `setting`."""
        turn = await self._take(None, (job, setting), item)
        if isinstance(turn, _Seat):
            with suppress(Refusal):
                result: Result = (await asyncio.shield(turn.results))[turn.place]
                return result
            # Nobody knows whose fault that was, so each goes again alone.
            turn = await self._take(None, has_waited=True)
        return (await self._work(turn, job, [item], setting))[0]

    def least_streaming(self) -> Worker:
        if not self.workers:
            raise _lost()
        return min(self.workers, key=lambda worker: worker.streams)

    async def _work(
        self, worker: Worker, job: Callable[..., Result], /, *args: object, **kwargs: object
    ) -> Result:
        try:
            result: Result = await worker.exchange((job, args, kwargs), self._job_seconds)
            return result
        finally:
            self._release(worker)

    async def _take(
        self,
        wanted: Worker | None,
        batch: tuple[Callable[..., list[Any]], Hashable] | None = None,
        item: object = None,
        *,
        has_waited: bool = False,
    ) -> Any:
        if wanted and not wanted.is_alive:
            raise _lost()
        for worker in self._idle:
            if wanted in (None, worker):
                self._idle.remove(worker)
                return worker
        # Streams wait one at a time and have their own limit, so a full queue cuts none short.
        if (
            not (wanted or has_waited)
            and sum(not one.wanted for one in self.waiting) >= self._settings.limits.queue
        ):
            raise _overloaded("every worker is busy and the queue is full")
        waiter = _Waiter(wanted, asyncio.get_running_loop().create_future(), batch, item)
        self.waiting.insert(0 if has_waited else len(self.waiting), waiter)
        try:
            await asyncio.wait([waiter.turn], timeout=_MOST_WAIT_SECONDS)
        except asyncio.CancelledError:
            is_served = waiter.turn.done() and not waiter.turn.exception()
            if is_served and isinstance(waiter.turn.result(), Worker):
                self._release(waiter.turn.result())
            raise
        finally:
            if not waiter.turn.done():
                self.waiting.remove(waiter)
        if not waiter.turn.done():
            raise _overloaded(f"no worker came free in {_MOST_WAIT_SECONDS:g} s")
        return waiter.turn.result()

    def _release(self, worker: Worker) -> None:
        if not worker.is_alive:
            return
        first = next((one for one in self.waiting if one.wanted in (None, worker)), None)
        if first is None:
            self._idle.append(worker)
            return
        alike = [one for one in self.waiting if one.batch == first.batch] if first.batch else []
        if first.batch and alike[1:]:
            (job, setting), chosen = first.batch, alike[:_MOST_IN_BATCH]
            items = [one.item for one in chosen]
            results = asyncio.create_task(self._work(worker, job, items, setting))
            for place, waiter in enumerate(chosen):
                self._serve(waiter, _Seat(results, place))
        else:
            self._serve(first, worker)

    def _serve(self, waiter: _Waiter, turn: Worker | _Seat) -> None:
        self.waiting.remove(waiter)
        waiter.turn.set_result(turn)

    async def _start(self) -> Worker:
        environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "brevox.service.worker"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=_KEEP_MEMORY | environment | _ONE_THREAD,
        )
        worker, settings = Worker(process), self._settings
        try:
            await worker.exchange((settings.store, settings.model, settings.limits), None)
        except Refusal:
            await self._stop(worker)
            raise
        self.workers.append(worker)
        self._release(worker)
        return worker

    async def _keep(self, worker: Worker) -> None:
        while True:
            status = await worker.process.wait()
            log.warning("A worker ended with status %d; starting another", status)
            self._forget(worker)
            while not worker.is_alive:
                try:
                    worker = await self._start()
                except (Refusal, OSError) as error:
                    log.error("A worker cannot start: %s", getattr(error, "detail", error))
                    await asyncio.sleep(_RESTART_SECONDS)
            self._on_restart()

    def _forget(self, worker: Worker) -> None:
        worker.is_alive = False
        self.workers.remove(worker)
        self._idle = [one for one in self._idle if one is not worker]
        for waiter in [one for one in self.waiting if one.wanted is worker]:
            self.waiting.remove(waiter)
            waiter.turn.set_exception(_lost())

    @staticmethod
    async def _stop(worker: Worker) -> None:
        assert worker.process.stdin is not None
        worker.process.stdin.close()
        await worker.process.wait()


def _lost() -> Refusal:
    return Refusal("worker_lost", "the worker process ended, perhaps out of memory; try again", 1)


def _overloaded(why: str) -> Refusal:
    return Refusal("overloaded", f"{why}; try again shortly, or raise --workers", 1)
