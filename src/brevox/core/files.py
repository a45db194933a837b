"""Output files that are either whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from brevox.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def write_atomically(path: PathLike, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` only if the block finishes.

    `durable` also waits for the disk, which files that can be made again need not do.
    """
    given = Path(path)
    if given.is_dir():
        raise InputError(f"{given} is a folder; name a file to write")
    if given.exists() and not given.is_file():
        # Renaming over a device or pipe, such as /dev/stdout, would destroy it.
        with given.open("wb") as stream:
            yield stream
        return
    target = given.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as stream:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
