"""Model files: safetensors, with every stage's settings as JSON in the header.

Arrays stand in the JSON as the names of tensors. Nothing in a file is ever run.
"""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike, write_atomically
from brevox.core.stage import UNFITTED

FORMAT_VERSION = 1
_HEADER_KEY = "brevox"

Stored = TypeVar("Stored")


class _Version(msgspec.Struct):
    """All that the header of a newer format is sure to share with this one."""

    version: int


class _Header(_Version):
    holds: str
    content: msgspec.Raw


def to_bytes(stage: object) -> bytes:
    tensors: dict[str, Array] = {}

    def store(value: object) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise NotImplementedError(f"cannot store a {type(value).__name__}")
        if value is UNFITTED:
            return ""
        name = str(len(tensors))
        tensors[name] = np.asarray(value, order="C")
        return name

    content = msgspec.Raw(msgspec.json.encode(stage, enc_hook=store))
    header = msgspec.json.encode(_Header(FORMAT_VERSION, type(stage).__name__, content))
    return safetensors.numpy.save(tensors, {_HEADER_KEY: header.decode()})


def save(path: PathLike, stage: object) -> None:
    with write_atomically(path) as stream:
        stream.write(to_bytes(stage))


def load(path: PathLike, kind: type[Stored]) -> Stored:
    """Read a stage of type `kind`, which may be a union of tagged stages."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {})[_HEADER_KEY]
            if (version := msgspec.json.decode(text, type=_Version).version) > FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}; upgrade brevox")
            header = msgspec.json.decode(text, type=_Header)
            names = [option.__name__ for option in getattr(kind, "__args__", [kind])]
            if header.holds not in names:
                raise InputError(f"{path} holds a {header.holds}, not a {' or '.join(names)}")

            def fetch(_: type, name: str) -> Array:
                return file.get_tensor(name) if name else UNFITTED

            return msgspec.json.decode(header.content, type=kind, dec_hook=fetch)
    except (safetensors.SafetensorError, KeyError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is damaged or is not a brevox model file ({error})") from error
