"""Model files: safetensors, with every stage's settings as JSON in the header.

Arrays stand in the JSON as the names of tensors. Nothing in a file is ever run.
"""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike, write_atomically
from brevox.core.stage import UNFITTED, Stage

FORMAT_VERSION = 1
_HEADER_KEY = "brevox"
_MOST_HEADER_BYTES = 1 << 20
_PAGE_WORDS = 512

Stored = TypeVar("Stored")


class _Version(msgspec.Struct):
    """All that the header of a newer format is sure to share with this one."""

    version: int


class _Header(_Version, omit_defaults=True):
    holds: str
    content: msgspec.Raw
    checksum: int | None = None


class _Layout(msgspec.Struct):
    """Of safetensors' own header."""

    metadata: dict[str, str] = msgspec.field(name="__metadata__")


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
    header = _Header(FORMAT_VERSION, type(stage).__name__, content)
    # Tuples are only hashed, into fingerprints that users' files keep, so their bytes are fixed.
    if not isinstance(stage, tuple):
        header.checksum = _checksum(header, tensors)
    return safetensors.numpy.save(tensors, {_HEADER_KEY: msgspec.json.encode(header).decode()})


def save(path: PathLike, stage: object) -> None:
    with write_atomically(path) as stream:
        stream.write(to_bytes(stage))


def load(path: PathLike, kind: type[Stored]) -> Stored:
    """Read a stage of type `kind`, which may be a union of tagged stages."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file")
    with _refusing_junk(path), safetensors.safe_open(path, "numpy") as file:
        header = _read_header(file.metadata() or {}, kind, path)
        return _decode(header, {name: file.get_tensor(name) for name in file.offset_keys()}, kind)


def from_bytes(content: bytes, kind: type[Stored], where: object) -> Stored:
    """As `load`, from what `to_bytes` gave. Messages call it `where`."""
    with _refusing_junk(where):
        tensors = safetensors.numpy.load(content)
        layout = content[8 : 8 + int.from_bytes(content[:8], "little")]
        header = _read_header(msgspec.json.decode(layout, type=_Layout).metadata, kind, where)
        return _decode(header, tensors, kind)


@contextmanager
def _refusing_junk(where: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    # NumPy lacks some of safetensors' number types, and says so in several ways.
    except (
        safetensors.SafetensorError,
        msgspec.DecodeError,
        AttributeError,
        KeyError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{where} is damaged or is not a brevox model file ({cause}); restore or make it again"
        ) from error


def _read_header(metadata: Mapping[str, str], kind: type, where: object) -> _Header:
    text = metadata[_HEADER_KEY]
    if (version := msgspec.json.decode(text, type=_Version).version) > FORMAT_VERSION:
        raise InputError(f"{where} has format version {version}; upgrade brevox")
    header = msgspec.json.decode(text, type=_Header)
    options = getattr(kind, "__args__", [kind])
    names = [option.__name__ for option in options]
    if header.holds not in names:
        raise InputError(f"{where} holds a {header.holds[:40]}, not a {' or '.join(names)}")
    # Training also keeps long lists of its own in such files.
    if issubclass(options[0], Stage) and len(header.content) > _MOST_HEADER_BYTES:
        raise ValueError(f"its settings take over {_MOST_HEADER_BYTES >> 20} MB")
    return header


def _decode(header: _Header, tensors: dict[str, Array], kind: type[Stored]) -> Stored:
    # Other packages teach NumPy more number types.
    if any(tensor.dtype.isbuiltin == 2 for tensor in tensors.values()):
        raise ValueError("it holds an unknown type of number")
    if header.checksum is not None and header.checksum != _checksum(header, tensors):
        raise ValueError("its checksum does not match")

    def fetch(_: type, name: str) -> Array:
        # Each serves once, so a small file cannot stand for a huge model.
        return UNFITTED if name == "" else tensors.pop(name)

    return msgspec.json.decode(header.content, type=kind, dec_hook=fetch)


def array_checksum(array: Array, name: str = "", start: int = 0) -> int:
    """CRC-32 of the sum of each 4 KB.

    That notices any changed byte or moved page, five times as fast as a CRC of every byte.
    """
    stored = array.astype(array.dtype.newbyteorder("<"), copy=False)
    content = stored.reshape(-1).view(np.uint8)
    whole = len(content) - len(content) % (8 * _PAGE_WORDS)
    sums = content[:whole].view("<u8").reshape(-1, _PAGE_WORDS).sum(axis=1, dtype="<u8")
    label = f"{name}{stored.dtype.str}{stored.shape}".encode()
    return zlib.crc32(label + sums.tobytes() + content[whole:].tobytes(), start)


def _checksum(header: _Header, tensors: Mapping[str, Array]) -> int:
    checksum = zlib.crc32(bytes(header.content), header.version)
    for name, tensor in sorted(tensors.items()):
        checksum = array_checksum(tensor, name, checksum)
    return checksum
