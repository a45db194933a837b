"""The duration and speaker of each id, for scores that came without them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.embeddings import read_embeddings
from brevox.formats.lists import TextList, first, read_list
from brevox.formats.manifest import parse_seconds, parse_segments, read_rows
from brevox.formats.text import line_error, some


@dataclass(frozen=True, eq=False)
class Durations:
    """A column is None unless the source gives it for every id."""

    ids: Array
    seconds: Array | None
    speakers: Array | None


def read_durations(path: PathLike) -> Durations:
    """From an .npz of embeddings, a CSV or TSV manifest, or Kaldi's `utt2dur` or its folder."""
    source = Path(path)
    if source.suffix.lower() == ".npz":
        embeddings = read_embeddings(source)
        return Durations(embeddings.ids, embeddings.qualities.seconds, embeddings.speakers)
    if source.suffix.lower() in (".csv", ".tsv"):
        return _from_manifest(source)
    return _from_kaldi(source / "utt2dur" if source.is_dir() else source)


def _from_manifest(path: Path) -> Durations:
    # The audio is never opened, so a table of ids needs no paths.
    rows = {line: {"path": row.get("id", "")} | row for line, row in read_rows(path).items()}
    segments = parse_segments(rows, path.parent, path)
    seconds = []
    for line, segment in zip(rows, segments, strict=True):
        stated = segment.columns.get("seconds") or segment.columns.get("duration")
        span = np.nan if segment.end is None else segment.end - segment.start
        try:
            seconds.append(parse_seconds(stated, "the duration") if stated else span)
        except InputError as error:
            raise line_error(path, line, str(error)) from None
        if seconds[-1] == 0:
            raise line_error(path, line, "the duration must be positive")
    speakers = [segment.speaker for segment in segments]
    return Durations(
        np.array([segment.id for segment in segments]),
        None if np.isnan(seconds).any() else np.array(seconds),
        np.array(speakers) if all(speakers) else None,
    )


def _from_kaldi(path: Path) -> Durations:
    table = _read_map(path, "`id seconds`")
    ids, seconds = table.columns[0], table.numbers(1, "duration")
    if (row := first(seconds <= 0)) is not None:
        raise table.error(row, "the duration must be positive")
    speakers = None
    if (utt2spk := path.with_name("utt2spk")).is_file():
        utterances, names = _read_map(utt2spk, "`id speaker`").columns
        found = ids.replace_strict(utterances, names, default=None)
        if found.has_nulls():
            missing = some(ids.filter(found.is_null()))
            raise InputError(f"{utt2spk} lacks ids that {path.name} has: {missing}")
        speakers = found.to_numpy().astype(str)
    return Durations(ids.to_numpy().astype(str), seconds.to_numpy(), speakers)


def _read_map(path: Path, form: str) -> TextList:
    table = read_list(path, (2,), form)
    if (row := first(~table.columns[0].is_first_distinct())) is not None:
        raise table.error(row, f"the id {table.columns[0][row]} is repeated; list each id once")
    return table
