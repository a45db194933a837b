"""The duration and speaker of each id, for scores that came without them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.formats.bounds import as_column
from brevox.formats.embeddings import has_durations, holds_embeddings, read_embeddings
from brevox.formats.kaldi.directory import read_cuts
from brevox.formats.kaldi.tables import read_utt2dur, speakers_in
from brevox.formats.manifest import has_header, parse_segments, read_rows, read_segments
from brevox.formats.text import line_error, parse_seconds, some


@dataclass(frozen=True, eq=False)
class Durations:
    """A column is None unless the source gives it for every id."""

    ids: Array
    seconds: Array | None
    speakers: Array | None


def read_durations(path: PathLike) -> Durations:
    """From embeddings, a manifest, speaker folders, or Kaldi's `utt2dur` or its folder."""
    source = Path(path)
    if holds_embeddings(source):
        embeddings = read_embeddings(source, needs_durations=False)
        seconds = embeddings.qualities.seconds if has_durations(source) else None
        known = embeddings.speakers is not None and (embeddings.speakers != "").all()
        return Durations(embeddings.ids, seconds, embeddings.speakers if known else None)
    if source.is_dir():
        return _from_folder(source)
    suffix = source.suffix.lower()
    if suffix in (".csv", ".tsv") or (suffix == ".txt" and has_header(source)):
        return _from_manifest(source)
    return _from_kaldi(source)


def _from_folder(folder: Path) -> Durations:
    if any((folder / name).is_file() for name in ("utt2dur", "segments")):
        return _from_kaldi(folder / "utt2dur")
    speakers = speakers_in(folder) or {one.id: one.speaker or "" for one in read_segments(folder)}
    labels = list(speakers.values())
    return Durations(
        as_column(list(speakers), folder), None, as_column(labels, folder) if all(labels) else None
    )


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
        as_column([segment.id for segment in segments], path),
        None if np.isnan(seconds).any() else np.array(seconds),
        as_column(speakers, path) if all(speakers) else None,
    )


def _from_kaldi(path: Path) -> Durations:
    cuts = path.with_name("segments")
    if path.exists() or not cuts.is_file():
        durations = read_utt2dur(path)
    else:
        durations = {c.entry.key: (c.end or np.nan) - c.start for c in read_cuts(cuts)}
    seconds, speakers = np.array(list(durations.values())), speakers_in(path.parent)
    if speakers and (missing := [name for name in durations if name not in speakers]):
        raise InputError(f"{path.with_name('utt2spk')} lacks ids with a duration: {some(missing)}")
    return Durations(
        as_column(list(durations), path),
        None if np.isnan(seconds).any() else seconds,
        as_column([speakers[name] for name in durations], path) if speakers else None,
    )
