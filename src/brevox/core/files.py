"""Output files that are either whole or absent."""

import os
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TypeAlias

from brevox.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_Change: TypeAlias = tuple[Path | None, Path]
"""A finished partial file and its target. None removes the target."""

_DEVICE_FOLDERS = Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")
_waiting: ContextVar[list[_Change] | None] = ContextVar("waiting", default=None)


@contextmanager
def write_atomically(path: PathLike, *, sync: bool = True) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` only if the block finishes, and they are on disk.

    Without `sync` it does not wait for the disk, so a power cut may leave the file damaged.
    """
    given = Path(path)
    if given.is_dir():
        raise InputError(f"{given} is a folder; name a file to write")
    if given.parent in _DEVICE_FOLDERS or (given.exists() and not given.is_file()):
        # Renaming would destroy a device or pipe, or the file that /dev/stdout is appending to.
        with given.open("ab") as stream:
            yield stream
        return
    target = given.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.partial")
    with _changes() as waiting:
        try:
            with partial.open("xb") as stream:
                if target.exists():
                    partial.chmod(target.stat().st_mode)
                yield stream
                stream.flush()
                if sync:
                    os.fsync(stream.fileno())
            waiting.append((partial, target))
        except BaseException as error:
            partial.unlink(missing_ok=True)
            if isinstance(error, OSError) and error.errno and not error.filename:
                error.filename = str(given)
            raise


@contextmanager
def saving_early(stream: BinaryIO) -> Iterator[Callable[[], None]]:
    """A function that has the disk store what is written so far, while the caller computes."""
    saves: list[Future[None]] = []

    def save() -> None:
        if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
            saves.append(disk.submit(os.fsync, stream.fileno()))

    with ThreadPoolExecutor(1, "brevox-disk") as disk:
        yield save
    # The system reports a failed write only once.
    for one in saves:
        one.result()


def remove_output(path: Path) -> None:
    with _changes() as waiting:
        waiting.append((None, path))


@contextmanager
def together() -> Iterator[None]:
    """No file written or removed in this block changes until all of them are whole."""
    with _changes() as waiting:
        token = _waiting.set(waiting)
        try:
            yield
        finally:
            _waiting.reset(token)


@contextmanager
def _changes() -> Iterator[list[_Change]]:
    """A list that is carried out when this block ends well, or else when `together` does."""
    if (shared := _waiting.get()) is not None:
        yield shared
        return
    waiting: list[_Change] = []
    try:
        yield waiting
        try:
            _carry_out(waiting)
        except KeyboardInterrupt:
            # Stopping here would leave old files among new ones.
            _carry_out([change for change in waiting if not change[0] or change[0].exists()])
            raise
    finally:
        for partial, _ in waiting:
            if partial:
                partial.unlink(missing_ok=True)


def _carry_out(changes: list[_Change]) -> None:
    for partial, target in changes:
        if partial:
            try:
                partial.replace(target)
            except OSError as error:
                # On Windows, another program may hold the output open. Name that, not ours.
                raise OSError(error.errno, error.strerror, str(target)) from error
        else:
            target.unlink(missing_ok=True)
