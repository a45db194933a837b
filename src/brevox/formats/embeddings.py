"""Embeddings with their ids and qualities, as an .npz of plain arrays or a Kaldi archive."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from brevox.core.arrays import Array, as_rows
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats import npz
from brevox.formats.bounds import as_column
from brevox.formats.kaldi import vectors as kaldi
from brevox.formats.kaldi.directory import RECORDINGS
from brevox.formats.kaldi.tables import read_utt2dur, read_utt2spk
from brevox.formats.text import some


class Format(Protocol):
    """What the module of a file format provides. The checks on its columns are made here."""

    NO_DURATIONS: str
    """Why a file has none, for a message."""

    def read_columns(
        self, path: Path, names: Collection[str], *, allow_pipes: bool
    ) -> dict[str, Array]:
        """Those of `names` that the file has. They are named as the arrays of an .npz."""

    def extractor_of(self, path: Path) -> str | None: ...

    def files_of(self, path: Path, *, text: bool) -> list[Path]:
        """All that `write` may replace. Refuses what cannot be written."""

    def write(
        self, path: Path, embeddings: Embeddings, extractor: str | None, *, text: bool
    ) -> None: ...


FORMATS: dict[str, Format] = {".npz": npz, ".ark": kaldi, ".scp": kaldi}

_REQUIRED = ("embeddings", "id")
_TEXTS = ("id", "speaker", "session")
_QUALITIES = ("seconds", "bandwidth_hz", "snr_db", "speechlikeness")
_STAND_IN_SECONDS = 1.0


def holds_embeddings(path: PathLike) -> bool:
    return Path(path).suffix.lower() in FORMATS and Path(path).name != RECORDINGS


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
    given = {"seconds": utt2dur, "speaker": utt2spk}
    names = [name for name in ("embeddings", *_TEXTS, *_QUALITIES) if not given.get(name)]
    arrays = _format(path).read_columns(Path(path), names, allow_pipes=allow_pipes)
    if missing := [name for name in _REQUIRED if name not in arrays]:
        raise InputError(
            f"{path}: the array {missing[0]!r} is missing; {some(_REQUIRED)} are needed"
        )
    arrays |= {name: _as_text(arrays[name], name, path) for name in _TEXTS if name in arrays}
    if utt2dur:
        arrays["seconds"] = _join(read_utt2dur(utt2dur), arrays["id"], utt2dur)
    if utt2spk:
        arrays["speaker"] = _join(read_utt2spk(utt2spk), arrays["id"], utt2spk)
    if "seconds" not in arrays and needs_durations:
        lack = _format(path).NO_DURATIONS
        raise InputError(
            f"{path}: {lack}, and durations are needed; give lines of `id seconds` with --utt2dur"
        )
    arrays.setdefault("seconds", np.full(arrays["id"].shape, _STAND_IN_SECONDS))
    try:
        return _embeddings(arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def has_durations(path: PathLike) -> bool:
    return "seconds" in _format(path).read_columns(Path(path), ["seconds"], allow_pipes=False)


def embeddings_extractor(path: PathLike) -> str | None:
    """The fingerprint of the extractor that made the embeddings, if the file records it."""
    return _format(path).extractor_of(Path(path))


def output_files(path: Path, *, text: bool = False) -> list[Path]:
    """What writing embeddings to `path` replaces. Refuses a name that would not be read back."""
    if path.suffix.lower() not in FORMATS:
        choices = f"{path.stem}.ark" if text else f"{path.stem}.npz or {path.stem}.ark"
        raise InputError(f"embeddings cannot be written as {path.name}; name the output {choices}")
    return _format(path).files_of(path, text=text)


def write_embeddings(
    path: PathLike, embeddings: Embeddings, extractor: str | None = None, *, text: bool = False
) -> None:
    """A Kaldi archive, binary or `text`, if the name ends in .ark, and otherwise an .npz.

    A model accepts the file as its own only if `extractor` is its `extractor_fingerprint`.
    """
    _format(path).write(Path(path), embeddings, extractor, text=text)


def _format(path: PathLike) -> Format:
    return FORMATS.get(Path(path).suffix.lower(), FORMATS[".npz"])


def _join(table: Mapping[str, object], ids: Array, source: Path) -> Array:
    names = ids.ravel().tolist()
    if lacking := [name for name in names if name not in table]:
        raise InputError(f"{source} lacks {len(lacking)} of the ids: {some(lacking)}; add them")
    return as_column([table[name] for name in names], source)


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
    qualities = {name: arrays[name].astype(np.float64) for name in _QUALITIES if name in arrays}
    ids, seconds = arrays["id"], qualities["seconds"]
    distinct, counts = np.unique(ids, return_counts=True)
    if (counts > 1).any():
        raise InputError(f"ids must be unique, but these repeat: {some(distinct[counts > 1])}")
    usable = np.isfinite(seconds) & (seconds > 0)
    if not usable.all():
        raise InputError(
            f"seconds of speech must be positive, but are not for {some(ids[~usable])}"
        )
    if (sessions := arrays.get("session")) is not None:
        sessions = np.where(sessions == "", ids, sessions)
    return Embeddings(vectors, _measured(qualities, ids), ids, arrays.get("speaker"), sessions)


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


def _as_text(array: Array, name: str, path: PathLike) -> Array:
    what = f"{path}: the array {name!r}"
    if array.dtype.kind not in "SUiuf":
        raise InputError(f"{what} must hold text, not {array.dtype}")
    if array.dtype.kind == "U":
        text = array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
        points = text.reshape(-1).view(np.uint32)
        if ((points > 0x10FFFF) | (points >> 11 == 0xD800 >> 11)).any():
            raise InputError(f"{what} is not valid Unicode; write the file again")
        return text
    if array.dtype.kind != "S":
        return array.astype(str)
    try:
        return np.strings.decode(array, "utf-8")
    except UnicodeDecodeError:
        raise InputError(f"{what} is not UTF-8; store text with dtype=str") from None
