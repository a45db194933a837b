"""The segments that a manifest, speaker folders, a Kaldi directory or one audio file names."""

import csv
import errno
import io
import logging
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TypeAlias

from brevox.audio.headers import AUDIO_SUFFIXES
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.segment import Segment
from brevox.formats.kaldi.directory import RECORDINGS, read_directory
from brevox.formats.text import (
    SEPARATORS,
    as_seen,
    line_error,
    one_word,
    parse_seconds,
    read_text,
    some,
)

log = logging.getLogger(__name__)

MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})

_HEADER = re.compile(rf'(?im)^(.*[{SEPARATORS}])?[ "\xa0]*(path|id)[ "\xa0]*([{SEPARATORS}].*)?$')
_LOOKALIKES = {
    "start": re.compile(r"(start|begin|offset|onset).*"),
    "end": re.compile(r"(end|stop)([\W_].*|time)?"),
    "speaker": re.compile(r"(speaker|spk).*"),
    "session": re.compile(r"session.*"),
    "channel": re.compile(r"side|channel[\W_].*"),
}
"""Names that would be carried along in silence, though meant as the column they resemble."""

Row: TypeAlias = dict[str, str]
Rows: TypeAlias = dict[int, Row]
"""By line number."""


def read_segments(
    path: PathLike, where: Mapping[str, str] | None = None, *, allow_pipes: bool = False
) -> list[Segment]:
    """The segments of `path` whose columns have all the values in `where`.

    `allow_pipes` lets a Kaldi directory name shell commands, which run when their audio is read.
    """
    source = Path(path)
    kaldi_folder = source.parent if source.name == RECORDINGS else source
    if (kaldi_folder / RECORDINGS).is_file():
        listed = read_directory(kaldi_folder, allow_pipes=allow_pipes)
        columns = {row: dict(segment.columns) for row, segment in enumerate(listed)}
        return [listed[row] for row in _select(columns, where or {}, source)]
    if source.is_dir():
        folder, rows = source, _rows_of_folder(source)
    elif not source.exists():
        raise InputError(f"{source}: {os.strerror(errno.ENOENT)}")
    elif source.suffix.lower() in MANIFEST_SUFFIXES:
        folder, rows = source.parent, read_rows(source)
    else:
        folder, rows = source.parent, {1: {"path": source.name}}
    rows = _select(rows, where or {}, source)
    segments = parse_segments(rows, folder, source)
    is_file = cache(Path.is_file)
    for line, segment in zip(rows, segments, strict=True):
        if not is_file(segment.path):
            problem = f"there is no file {segment.path}; paths are relative to the manifest"
            raise line_error(source, line, problem)
    return segments


def has_header(path: PathLike) -> bool:
    return _HEADER.search(read_text(path)) is not None


def read_rows(path: PathLike) -> Rows:
    """The rows of a CSV or TSV table with a header, as text."""
    text = read_text(path)
    header = _HEADER.search(text)
    if header is None:
        raise InputError(
            f"{path} has no header with a column 'path'; start it with one, such as path,speaker"
        )
    title_lines = text.count("\n", 0, header.start())
    reader = csv.reader(
        io.StringIO("\n" * title_lines + text[header.start() :]),
        delimiter=max(SEPARATORS, key=header[0].count),
        skipinitialspace=True,
    )
    names: list[str] = []
    rows: Rows = {}
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if not any(cells):
                continue
            if not names:
                names = [_column_name(cell) for cell in cells]
                if doubled := [name for name in names if name and names.count(name) > 1]:
                    raise csv.Error(f"the column {doubled[0]!r} appears twice; rename one")
                continue
            if any(cells[len(names) :]):
                raise csv.Error(
                    f"{len(cells)} cells under {len(names)} headings; "
                    "quote cells that hold the separator"
                )
            if any("\n" in c and c.count(reader.dialect.delimiter) >= len(names) - 1 for c in raw):
                raise csv.Error("a quote that opens before this line swallows rows; close it")
            cells += [""] * (len(names) - len(cells))
            rows[reader.line_num] = {n: c for n, c in zip(names, cells, strict=False) if n}
    except csv.Error as error:
        raise line_error(path, reader.line_num, str(error)) from error
    if not rows:
        raise InputError(f"{path} has no rows; it needs a header and a row for each segment")
    return rows


def parse_segments(rows: Rows, folder: Path, source: PathLike) -> list[Segment]:
    """One segment per row of the manifest `source`. Does not look at the audio files."""
    columns = next(iter(rows.values()))
    if "path" not in columns:
        raise InputError(f"{source} needs a header with a column 'path'; it has {some(columns, 8)}")
    for known, lookalike in _LOOKALIKES.items():
        if known not in columns and (name := next(filter(lookalike.fullmatch, columns), None)):
            raise InputError(
                f"{source} has a column {name!r} but none called {known!r}; rename it {known!r} "
                f"if that is what it holds, or else {'_' + name!r}"
            )
    segments = []
    first_line: dict[str, int] = {}
    for line, row in rows.items():
        try:
            segment = _segment(row, folder)
        except InputError as error:
            raise line_error(source, line, str(error)) from None
        if first_line.setdefault(segment.id, line) != line:
            problem = f"the id {segment.id} is already on line {first_line[segment.id]}"
            raise line_error(source, line, f"{problem}; give each segment its own")
        segments.append(segment)
    return segments


def _column_name(heading: str) -> str:
    return " ".join(heading.lower().split())


def _segment(row: Row, folder: Path) -> Segment:
    if not row["path"]:
        empty = "the path is" if row.get("id") != "" else "the id and the path are"
        raise InputError(f"{empty} empty; fill in the row or remove it")
    start = parse_seconds(row["start"], "start") if row.get("start") else 0.0
    end = parse_seconds(row["end"], "end") if row.get("end") else None
    if end is not None and end <= start:
        raise InputError(
            f"the segment ends at {end:g} s, which is not after its start, {start:g} s"
        )
    channel = _channel(row["channel"]) if row.get("channel") else None
    file = Path(row["path"].replace("\\", "/")).as_posix()
    name = row.get("id") or _default_id(file, start, end, channel)
    if len(name.split()) > 1:
        raise InputError(f"the id {name!r} holds whitespace, which trial lists cannot; remove it")
    return Segment(
        id=name,
        path=folder / file,
        session=as_seen(row.get("session", "")) or file,
        speaker=as_seen(row.get("speaker", "")) or None,
        start=start,
        end=end,
        channel=channel,
        columns=row,
    )


def _channel(text: str) -> int:
    if text.lower() in ("a", "b"):
        return "ab".index(text.lower())
    # A column of integers with gaps comes out of pandas as 0.0 and 1.0.
    if whole := re.fullmatch(r"(\d{1,9})(\.0+)?", text):
        return int(whole[1])
    raise InputError(f"channel is {text!r}; count from 0, write A or B, or leave it empty to mix")


def _default_id(file: str, start: float, end: float | None, channel: int | None) -> str:
    name = one_word(file)
    if start or end is not None:
        name += f"@{start:.10g}-{'' if end is None else f'{end:.10g}'}"
    return name if channel is None else f"{name}:{channel}"


def _select(rows: Rows, where: Mapping[str, str], source: Path) -> Rows:
    for heading, value in where.items():
        name, columns = _column_name(heading), next(iter(rows.values()))
        if name not in columns:
            raise InputError(f"{source} has no column {heading!r}; it has {some(columns, 20)}")
        kept = {line: row for line, row in rows.items() if row[name] == value}
        if not kept:
            values = some((row[name] for row in rows.values()), 8)
            raise InputError(f"no row of {source} is left with {name}={value}; there are {values}")
        rows = kept
    return rows


def _rows_of_folder(folder: Path) -> Rows:
    files = list(_visible_files(folder, frozenset()))
    audio = [file.relative_to(folder) for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
    if not audio:
        raise InputError(
            f"{folder} holds no audio files; give speaker folders, a manifest, "
            f"a Kaldi directory with {RECORDINGS}, or a file of embeddings"
        )
    if len(audio) < len(files):
        kinds = {file.suffix.lower() or file.name for file in files} - AUDIO_SUFFIXES
        log.info("Skipping what is not audio in %s: %s", folder, some(sorted(kinds), 8))
    return {
        number: {"path": file.as_posix(), "speaker": file.parts[0] if file.parent.name else ""}
        for number, file in enumerate(audio, 1)
    }


def _visible_files(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Follows links, since corpora are often assembled from them, but not in circles."""
    real = folder.resolve()
    if real in ancestors:
        return
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _visible_files(entry, ancestors | {real})
        else:
            yield entry
