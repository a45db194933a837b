"""Embeddings as a Kaldi archive, with what is known of them in files beside it.

Columns are named as the arrays of an .npz are, so that one check serves both formats.
"""

import logging
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.files import remove_output, together, write_atomically
from brevox.extractors.probe import same_extractor
from brevox.formats.bounds import as_column
from brevox.formats.kaldi.archive import archives_of, read_ark, read_scp, write_ark
from brevox.formats.kaldi.directory import originals_in, read_cuts
from brevox.formats.kaldi.tables import read_utt2dur, read_utt2spk, speakers_in
from brevox.formats.text import one_word, some

log = logging.getLogger(__name__)

NO_DURATIONS = "no utt2dur beside it fits"
_NOTES = ".brevox.json"
_NOTES_VERSION = 1


class _Note(msgspec.Struct, omit_defaults=True):
    checksum: int
    session: str | None = None
    bandwidth_hz: float | None = None
    snr_db: float | None = None
    speechlikeness: float | None = None


_NOTED = _Note.__struct_fields__[1:]


class _Notes(msgspec.Struct):
    """What Kaldi has no file for."""

    version: int
    extractor: str | None
    items: dict[str, _Note]


def files_of(path: Path, *, text: bool) -> list[Path]:
    if path.suffix.lower() != ".ark":
        raise InputError(
            f"embeddings cannot be written as {path.name}; "
            f"name the output {path.stem}.ark, which gets an index too"
        )
    return [path, *map(path.with_suffix, (".scp", ".utt2dur", ".utt2spk", _NOTES))]


@together()
def write(path: Path, embeddings: Embeddings, extractor: str | None, *, text: bool) -> None:
    archive = files_of(path, text=text)[0]
    ids, vectors = list(map(str, embeddings.ids)), embeddings.vectors.astype(np.float32)
    qualities = embeddings.qualities.columns()
    columns = {name: qualities[name].tolist() for name in _NOTED if name in qualities}
    speakers = [] if embeddings.speakers is None else map(str, embeddings.speakers)
    known = {name: one_word(who) for name, who in zip(ids, speakers, strict=False) if who}
    if embeddings.sessions is not None:
        columns["session"] = list(map(str, embeddings.sessions))
    items = {
        name: _Note(_checksum(vectors[row]), **{k: column[row] for k, column in columns.items()})
        for row, name in enumerate(ids)
    }
    # The notes are renamed first and the vectors last, so a crash in between is noticed.
    with write_atomically(archive.with_suffix(_NOTES)) as stream:
        stream.write(msgspec.json.encode(_Notes(_NOTES_VERSION, extractor, items)))
    _write_map(archive.with_suffix(".utt2dur"), dict(zip(ids, qualities["seconds"], strict=True)))
    _write_map(archive.with_suffix(".utt2spk"), known)
    write_ark(archive, zip(ids, vectors, strict=True), text=text)


def read_columns(path: Path, names: Collection[str], *, allow_pipes: bool) -> dict[str, Array]:
    notes, owners = _find_notes(path)
    columns = _read_vectors(path, notes, allow_pipes)
    for name, find in {"seconds": _durations_beside, "speaker": _speakers_beside}.items():
        if name in names and (column := find(path, owners, columns["id"])) is not None:
            columns[name] = column
    return columns


def _read_vectors(path: Path, notes: _Notes | None, allow_pipes: bool) -> dict[str, Array]:
    """The columns `embeddings` and `id`, and those that `write` noted."""
    is_index = path.suffix.lower() == ".scp"
    ids: list[str] = []
    rows: list[Array] = []
    for key, array in read_scp(path, allow_pipes=allow_pipes) if is_index else read_ark(path):
        if array.ndim == 2 and len(array) != 1:
            raise InputError(
                f"{path}: {key} is a {array.shape} matrix, such as features; "
                "embeddings are one vector for each id"
            )
        if rows and array.size != rows[0].size:
            raise InputError(
                f"{path}: {key} has {array.size} dimensions and {ids[0]} has {rows[0].size}; "
                "use the vectors of one extractor"
            )
        ids.append(key)
        rows.append(array.ravel())
    if not rows:
        raise InputError(f"{path} is empty; it needs a vector for each id")
    columns = {"embeddings": np.stack(rows), "id": as_column(ids, path)}
    return columns | (_noted(notes, ids, rows, path) if notes else _sessions(path.parent, ids))


def extractor_of(path: Path) -> str | None:
    return notes.extractor if (notes := _find_notes(path)[0]) else None


def _find_notes(path: Path) -> tuple[_Notes | None, list[Path]]:
    """The notes, and the files X whose X.utt2dur and X.utt2spk may describe these vectors.

    An scp that was filtered or joined from others has none of its own, but its archives do.
    """
    notes = _read_notes(path)
    if notes or path.suffix.lower() != ".scp":
        return notes, [path]
    homes = archives_of(path)
    found = {ark: one for ark in dict.fromkeys(homes.values()) if (one := _read_notes(ark))}
    items = {
        name: found[ark].items[name]
        for name, ark in homes.items()
        if ark in found and name in found[ark].items
    }
    if not items or len(items) < len(homes):
        return None, [path]
    (first, notes), *others = found.items()
    for ark, other in others:
        if not same_extractor(notes.extractor, other.extractor):
            raise InputError(f"{path} mixes {first} and {ark}, which come from two extractors")
    return _Notes(_NOTES_VERSION, notes.extractor, items), [*found, path]


def _tables(owners: list[Path], suffix: str) -> list[Path]:
    return [table for owner in owners if (table := owner.with_suffix(suffix)).is_file()]


def _durations_beside(path: Path, owners: list[Path], ids: Array) -> Array | None:
    """From X.utt2dur, or else the folder's `utt2dur`, which may be about other ids."""
    tables = _tables(owners, ".utt2dur") or _tables([path.parent / "utt2dur"], "")
    if not tables:
        return None
    durations = {name: value for table in tables for name, value in read_utt2dur(table).items()}
    if lacking := [name for name in ids if name not in durations]:
        log.warning("Not using %s, which lacks %s", tables[-1], some(lacking))
        return None
    return np.array([durations[name] for name in ids])


def _speakers_beside(path: Path, owners: list[Path], ids: Array) -> Array | None:
    """From X.utt2spk, or else the folder's `utt2spk` or `spk2utt`; empty where unknown."""
    tables = _tables(owners, ".utt2spk")
    own = {name: who for table in tables for name, who in read_utt2spk(table).items()}
    speakers = own or speakers_in(path.parent)
    found = [speakers.get(name, "") for name in ids]
    return as_column(found, path.parent) if any(found) else None


def _sessions(folder: Path, ids: list[str]) -> dict[str, Array]:
    cuts = read_cuts(folder / "segments") if (folder / "segments").is_file() else ()
    recordings, originals = {cut.entry.key: cut.recording for cut in cuts}, originals_in(folder)
    if not (recordings or originals):
        return {}
    names = (originals.get(name, name) for name in ids)
    return {"session": as_column([recordings.get(name, name) for name in names], folder)}


def _noted(notes: _Notes, ids: list[str], rows: list[Array], path: Path) -> dict[str, Array]:
    for name, row in zip(ids, rows, strict=True):
        # Kaldi's programs know nothing of the notes, and may have rewritten the archive.
        if name not in notes.items or notes.items[name].checksum != _checksum(row):
            raise InputError(
                f"{name} in {path} is not the vector that the {_NOTES} beside its archive "
                "describes; embed the audio again, or remove that file"
            )
    columns = {field: [getattr(notes.items[name], field) for name in ids] for field in _NOTED}
    return {field: as_column(v, path) for field, v in columns.items() if None not in v}


def _read_notes(path: Path) -> _Notes | None:
    file = path.with_suffix(_NOTES)
    if not file.is_file():
        return None
    try:
        notes = msgspec.json.decode(file.read_bytes(), type=_Notes)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{file} is damaged ({error}); embed the audio again") from error
    if notes.version > _NOTES_VERSION:
        raise InputError(f"{file} has format version {notes.version}; upgrade brevox to read it")
    return notes


def _checksum(vector: Array) -> int:
    return zlib.crc32(vector.astype("<f4").tobytes())


def _write_map(path: Path, values: Mapping[str, object]) -> None:
    if not values:
        remove_output(path)
        return
    with write_atomically(path) as stream:
        stream.write("".join(f"{key} {value}\n" for key, value in values.items()).encode())
