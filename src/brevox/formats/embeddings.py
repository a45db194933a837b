"""Embeddings with their ids and qualities, as an .npz of plain arrays."""

import zipfile
import zlib
from collections.abc import Collection

import numpy as np

from brevox.core.arrays import Array, as_rows
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.core.files import PathLike, write_atomically
from brevox.formats.text import some

FORMAT_VERSION = 1

_REQUIRED = ("embeddings", "id", "seconds")
_TEXTS = ("id", "speaker", "session")
_QUALITIES = ("seconds", "bandwidth_hz", "snr_db")


def read_embeddings(path: PathLike) -> Embeddings:
    arrays = _load(path, {"embeddings", *_TEXTS, *_QUALITIES})
    try:
        return _embeddings(arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def embeddings_extractor(path: PathLike) -> str | None:
    """The fingerprint of the extractor that made the embeddings, if the file records it."""
    arrays = _load(path, {"extractor"})
    return str(arrays["extractor"]) if "extractor" in arrays else None


def write_embeddings(path: PathLike, embeddings: Embeddings, extractor: str | None = None) -> None:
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


def _load(path: PathLike, names: Collection[str]) -> dict[str, Array]:
    try:
        with np.lib.npyio.NpzFile(path, allow_pickle=False) as archive:  # type: ignore[arg-type]
            version = int(archive.get("format_version", FORMAT_VERSION))
            arrays = {name: archive[name] for name in names if name in archive}
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not an .npz of plain arrays; write it with numpy.savez, "
            "and text as numpy.array(ids, dtype=str), since pickled objects are never read"
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; upgrade brevox to read it")
    return arrays


def _embeddings(arrays: dict[str, Array]) -> Embeddings:
    if missing := [name for name in _REQUIRED if name not in arrays]:
        raise InputError(f"the array {missing[0]!r} is missing; {some(_REQUIRED)} are needed")
    for name, array in arrays.items():
        if name not in _TEXTS and array.dtype.kind not in "fiu":
            raise InputError(f"the array {name!r} must hold numbers, not {array.dtype}")
    stored = arrays.pop("embeddings")
    vectors = as_rows(stored, "embeddings", dtype=np.promote_types(stored.dtype, np.float32))
    for name, array in arrays.items():
        if array.shape != (len(vectors),):
            raise InputError(
                f"the array {name!r} has shape {array.shape}, "
                f"but needs one value for each of {len(vectors)} embeddings"
            )
    texts = {name: _as_text(arrays[name]) for name in _TEXTS if name in arrays}
    qualities = {name: arrays[name].astype(np.float64) for name in _QUALITIES if name in arrays}
    ids, seconds = texts["id"], qualities["seconds"]
    distinct, counts = np.unique(ids, return_counts=True)
    if (counts > 1).any():
        raise InputError(f"ids must be unique, but these repeat: {some(distinct[counts > 1])}")
    usable = np.isfinite(seconds) & (seconds > 0)
    if not usable.all():
        raise InputError(
            f"seconds of speech must be positive, but are not for {some(ids[~usable])}"
        )
    return Embeddings(
        vectors, Qualities(**qualities), ids, texts.get("speaker"), texts.get("session")
    )


def _as_text(array: Array) -> Array:
    return np.strings.decode(array, "utf-8") if array.dtype.kind == "S" else array.astype(str)
