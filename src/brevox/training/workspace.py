"""A folder of finished steps, which lets training resume and related runs share work.

Nothing here waits for the disk. Instead a run checks each step that it finds, and repeats any
that is damaged.
"""

import hashlib
import os
import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from brevox.core.errors import InputError
from brevox.core.files import PathLike, write_atomically
from brevox.core.jobs import HiddenFromWorker
from brevox.formats import model_file

Result = TypeVar("Result")

# Raise this when a step's code changes its results, so that old steps are not reused.
_REVISION = 5


def fingerprint(*inputs: object) -> str:
    """A name for whatever follows from these settings, arrays and earlier fingerprints."""
    return hashlib.sha256(model_file.to_bytes((_REVISION, inputs))).hexdigest()[:20]


class Workspace:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        # It holds features of people's voices.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.checked: set[str] = set()
        """Keys of steps in many files, all of which this run has found whole."""

    def remember(
        self,
        name: str,
        kind: type[Result],
        compute: Callable[[], Result],
        is_whole: Callable[[Result], bool] = lambda _: True,
    ) -> Result:
        """The stored result of the step `name`, computed first if there is none.

        `is_whole` checks the other files to which a stored result refers.
        """
        with suppress(InputError):
            if is_whole(result := model_file.load(self.folder / name, kind)):
                return result
        result = compute()
        with self.writing(name) as stream:
            stream.write(model_file.to_bytes(result))
        return result

    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        return write_atomically(self.folder / name, sync=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self._marker,)

    @cached_property
    def _marker(self) -> Path:
        """Tells this folder from one of the same name on another machine's own disk."""
        folder = self.folder.absolute()
        marker = next(folder.glob("marker-*"), folder / f"marker-{secrets.token_hex(8)}")
        marker.touch()
        return marker


def _shared(marker: Path) -> Workspace:
    if not os.access(marker, os.W_OK):
        raise HiddenFromWorker(
            f"cannot use the folder {marker.parent}; give --cache a folder that every machine "
            "has at the same path, and run the workers as the same user"
        )
    return Workspace(marker.parent)
