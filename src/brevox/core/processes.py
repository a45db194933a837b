"""A process for each core of this machine, for work that the interpreter lock holds back."""

import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

from brevox.core.errors import BrevoxError
from brevox.core.parallel import ONE_BLAS_THREAD, in_order, worker_count

# Workers that have lost their parent leave after this long.
_IDLE_SECONDS = 300
# loky would take a model that is larger than the last one for a leak.
_ENVIRONMENT = ONE_BLAS_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}


def can_have_children() -> bool:
    """A worker of a `multiprocessing.Pool` cannot."""
    from multiprocessing import current_process

    return not current_process().daemon


class Processes:
    """They start on first use. loky's do not run the user's script again, on any system."""

    def __init__(self) -> None:
        self._pool: Any = None

    @property
    def have_started(self) -> bool:
        return self._pool is not None

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        import loky  # type: ignore[import-untyped]

        from brevox.core.jobs import pack, pack_job, run_job

        count = worker_count()
        self._pool = self._pool or loky.ProcessPoolExecutor(
            count, timeout=_IDLE_SECONDS, env=_ENVIRONMENT
        )
        with tempfile.TemporaryDirectory(prefix="brevox-", ignore_cleanup_errors=True) as folder:
            job = Path(folder, secrets.token_hex(8))
            job.write_bytes(pack_job(function, remote=False))
            futures = (
                self._pool.submit(run_job, job.name, job.read_bytes, pack([item], remote=False))
                for item in items
            )
            try:
                for future in in_order(futures, lambda: 4 * count):
                    yield from future.result().deliver()
            except BrokenExecutor as error:
                raise BrevoxError(
                    "a worker process was killed, most likely for lack of memory; "
                    "set BREVOX_THREADS to use fewer"
                ) from error

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
