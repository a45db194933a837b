"""The worker processes, and the queue before them.

A verification is many small NumPy calls that hold the interpreter lock, so only processes use
several cores. The standard pools do not serve: a stream must return to the worker that holds its
state, one worker's death must cost only its own request, and workers must end with a service
that was killed.
"""

import asyncio
import logging
import os
import pickle
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from brevox.core.errors import InputError
from brevox.service.jobs import Jobs
from brevox.service.refusals import Refusal
from brevox.service.settings import TOKEN_VARIABLE, Settings
from brevox.service.worker import LENGTH_BYTES, framed

log = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_ONE_THREAD = dict.fromkeys(
    (
        "BREVOX_THREADS",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ),
    "1",
)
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


class _Waiter(NamedTuple):
    wanted: Worker | None
    turn: asyncio.Future[Worker]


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
        worker = await self._take(wanted)
        try:
            result: Result = await worker.exchange((job, args, kwargs), self._job_seconds)
            return result
        finally:
            self._release(worker)

    def least_streaming(self) -> Worker:
        if not self.workers:
            raise _lost()
        return min(self.workers, key=lambda worker: worker.streams)

    async def _take(self, wanted: Worker | None) -> Worker:
        if wanted and not wanted.is_alive:
            raise _lost()
        for worker in self._idle:
            if wanted in (None, worker):
                self._idle.remove(worker)
                return worker
        # Streams wait one at a time and have their own limit, so a full queue cuts none short.
        if (
            not wanted
            and sum(not one.wanted for one in self.waiting) >= self._settings.limits.queue
        ):
            raise _overloaded("every worker is busy and the queue is full")
        waiter = _Waiter(wanted, asyncio.get_running_loop().create_future())
        self.waiting.append(waiter)
        try:
            await asyncio.wait([waiter.turn], timeout=_MOST_WAIT_SECONDS)
        except asyncio.CancelledError:
            if waiter.turn.done() and not waiter.turn.exception():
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
        for waiter in self.waiting:
            if waiter.wanted in (None, worker):
                self.waiting.remove(waiter)
                waiter.turn.set_result(worker)
                return
        self._idle.append(worker)

    async def _start(self) -> Worker:
        environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "brevox.service.worker"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=environment | _ONE_THREAD,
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
