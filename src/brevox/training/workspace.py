"""A folder of finished steps, which lets training resume and related runs share work."""

import hashlib
import os
import secrets
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from brevox.core.files import PathLike
from brevox.core.jobs import HiddenFromWorker
from brevox.formats import model_file

Result = TypeVar("Result")

# Raise this when a step's code changes its results, so that old steps are not reused.
_REVISION = 4


def fingerprint(*inputs: object) -> str:
    """A name for whatever follows from these settings, arrays and earlier fingerprints."""
    return hashlib.sha256(model_file.to_bytes((_REVISION, inputs))).hexdigest()[:20]


class Workspace:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        # It holds features of people's voices.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def remember(self, name: str, kind: type[Result], compute: Callable[[], Result]) -> Result:
        """The stored result of the step `name`, computed first if there is none."""
        path = self.folder / name
        if path.exists():
            return model_file.load(path, kind)
        result = compute()
        model_file.save(path, result)
        return result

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
