"""A folder of finished steps, which lets training resume and related runs share work."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from brevox.core.files import PathLike
from brevox.formats import model_file

Result = TypeVar("Result")

# Raise this when a step's code changes its results, so that old steps are not reused.
_REVISION = 3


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
