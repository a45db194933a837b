"""Embeddings with their ids and qualities, as an .npz of plain arrays or a Kaldi archive."""

import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from brevox.core.arrays import Array, as_rows
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.core.files import PathLike, write_atomically
from brevox.formats.kaldi import vectors as kaldi
from brevox.formats.kaldi.directory import RECORDINGS
from brevox.formats.kaldi.tables import read_utt2dur, read_utt2spk
from brevox.formats.text import some

FORMAT_VERSION = 1

_REQUIRED = ("embeddings", "id")
_TEXTS = ("id", "speaker", "session")
_QUALITIES = ("seconds", "bandwidth_hz", "snr_db", "speechlikeness")
_STAND_IN_SECONDS = 1.0


def holds_embeddings(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".npz" or _is_kaldi(Path(path))


def read_embeddings(
    path: PathLike,
    *,
    allow_pipes: bool = False,
    utt2dur: Path | None = None,
    utt2spk: Path | None = None,
    needs_durations: bool = True,
) -> Embeddings:
    """An .npz, .ark or .scp. The tables `utt2dur` and `utt2spk` replace what came with it.

    Without `needs_durations`, embeddings that have none all get the same one.
    """
    source = Path(path)
    if _is_kaldi(source):
        arrays = kaldi.read_vectors(source, allow_pipes=allow_pipes)
        beside = {
            "seconds": None if utt2dur else kaldi.durations_beside(source, arrays["id"]),
            "speaker": None if utt2spk else kaldi.speakers_beside(source, arrays["id"]),
        }
        arrays |= {name: column for name, column in beside.items() if column is not None}
    else:
        arrays = _load(path, {"embeddings", *_TEXTS, *_QUALITIES})
    if missing := [name for name in _REQUIRED if name not in arrays]:
        raise InputError(
            f"{path}: the array {missing[0]!r} is missing; {some(_REQUIRED)} are needed"
        )
    if utt2dur:
        arrays["seconds"] = _join(read_utt2dur(utt2dur), arrays["id"], utt2dur)
    if utt2spk:
        arrays["speaker"] = _join(read_utt2spk(utt2spk), arrays["id"], utt2spk)
    if "seconds" not in arrays and needs_durations:
        lack = (
            "no utt2dur beside it fits" if _is_kaldi(source) else "the array 'seconds' is missing"
        )
        raise InputError(
            f"{path}: {lack}, and durations are needed; give lines of `id seconds` with --utt2dur"
        )
    arrays.setdefault("seconds", np.full(arrays["id"].shape, _STAND_IN_SECONDS))
    try:
        return _embeddings(arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def embeddings_extractor(path: PathLike) -> str | None:
    """The fingerprint of the extractor that made the embeddings, if the file records it."""
    if _is_kaldi(Path(path)):
        return kaldi.extractor_of(Path(path))
    arrays = _load(path, {"extractor"})
    return str(arrays["extractor"]) if "extractor" in arrays else None


def output_files(path: Path, *, text: bool = False) -> list[Path]:
    """What writing embeddings to `path` replaces. Refuses a name that would not be read back."""
    if path.suffix.lower() == ".ark":
        return kaldi.files_of(path)
    if path.suffix.lower() != ".npz" or text:
        choices = f"{path.stem}.ark" if text else f"{path.stem}.npz or {path.stem}.ark"
        raise InputError(f"embeddings cannot be written as {path.name}; name the output {choices}")
    return [path]


def write_embeddings(
    path: PathLike, embeddings: Embeddings, extractor: str | None = None, *, text: bool = False
) -> None:
    """A Kaldi archive, binary or `text`, if the name ends in .ark, and otherwise an .npz."""
    if Path(path).suffix.lower() == ".ark":
        kaldi.write_vectors(Path(path), embeddings, extractor, text=text)
        return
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


def _is_kaldi(path: Path) -> bool:
    return path.suffix.lower() in kaldi.SUFFIXES and path.name != RECORDINGS


def _join(table: Mapping[str, object], ids: Array, source: Path) -> Array:
    names = _as_text(ids).ravel().tolist()
    if lacking := [name for name in names if name not in table]:
        raise InputError(f"{source} lacks {len(lacking)} of the ids: {some(lacking)}; add them")
    return np.array([table[name] for name in names])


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
        vectors, _measured(qualities, ids), ids, texts.get("speaker"), texts.get("session")
    )


def _measured(columns: dict[str, Array], ids: Array) -> Qualities:
    """A column of nothing but NaN counts as absent."""
    kept = {name: v for name, v in columns.items() if name == "seconds" or not np.isnan(v).all()}
    for name, column in kept.items():
        if (is_lacking := ~np.isfinite(column)).any():
            raise InputError(
                f"the array {name!r} is not finite for {some(ids[is_lacking])}; "
                "fill it in, or leave the array out"
            )
    return Qualities(**kept)


def _as_text(array: Array) -> Array:
    return np.strings.decode(array, "utf-8") if array.dtype.kind == "S" else array.astype(str)
