"""Embeddings as an .npz of plain arrays. Nothing is unpickled, and no header is believed."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.files import write_atomically
from brevox.formats.bounds import check_growth

FORMAT_VERSION = 1
NO_DURATIONS = "the array 'seconds' is missing"

_GAPS = ("nan", "None", "<NA>")
"""What NumPy makes of a table's empty cells. In brevox's own files these are names."""
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OverflowError, OSError),
    *(ValueError, TypeError, LookupError, SyntaxError, tokenize.TokenError),
)
"""What zipfile and NumPy's parser of headers raise for junk."""


def read_columns(path: Path, names: Collection[str], *, allow_pipes: bool) -> dict[str, Array]:
    with path.open("rb") as stream:
        try:
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
                assert archive.zip is not None
                _check_sizes(archive.zip, path)
                version = int(archive.get("format_version", FORMAT_VERSION))
                members = archive.zip.namelist()
                arrays = {n: archive[f"{n}.npy"] for n in names if f"{n}.npy" in members}
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"{path} is not an .npz of plain arrays, or is damaged; write it with numpy.savez, "
                "and text as numpy.array(ids, dtype=str), since pickled objects are never read"
            ) from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; upgrade brevox to read it")
    if "format_version.npy" not in members:
        for name in arrays.keys() & {"speaker", "session"}:
            if arrays[name].dtype.kind in "fU":
                is_gap = np.isin(text := arrays[name].astype(str), _GAPS)
                arrays[name] = np.where(is_gap, "", text)
    return arrays


def extractor_of(path: Path) -> str | None:
    arrays = read_columns(path, {"extractor"}, allow_pipes=False)
    return str(arrays["extractor"]) if arrays else None


def files_of(path: Path, *, text: bool) -> list[Path]:
    if text:
        raise InputError(f"text cannot be written as {path.name}; name the output {path.stem}.ark")
    return [path]


def write(path: Path, embeddings: Embeddings, extractor: str | None, *, text: bool) -> None:
    texts = {
        "id": embeddings.ids,
        "speaker": embeddings.speakers,
        "session": embeddings.sessions,
        "extractor": extractor,
    }
    arrays = embeddings.qualities.columns()
    arrays |= {name: np.asarray(text, str) for name, text in texts.items() if text is not None}
    with write_atomically(path) as stream:
        np.savez(stream, format_version=FORMAT_VERSION, embeddings=embeddings.vectors, **arrays)


def _check_sizes(archive: zipfile.ZipFile, path: Path) -> None:
    """Of every member, since a store's export holds more than embeddings."""
    members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    check_growth(unpacked, path.stat().st_size, f"{path}, unpacked,", "write it with numpy.savez")
    for member in members:
        # The other methods unpack without regard to the stated size.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("a compression that NumPy does not use")
        with archive.open(member) as stream:
            magic = np.lib.format.MAGIC_PREFIX
            if not member.filename.endswith(".npy") and stream.read(len(magic)) != magic:
                continue
            stream.seek(0)
            if np.lib.format.read_magic(stream) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
        announced = math.prod(max(1, abs(side)) for side in shape) * max(1, dtype.itemsize)
        if announced > member.file_size and not dtype.hasobject:
            raise zipfile.BadZipFile("an array is smaller than its header says")
