"""Kaldi's archives of vectors and matrices, and the scp files that index them."""

import mmap
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike, together, write_atomically
from brevox.core.shell import output_of
from brevox.formats.bounds import check_growth
from brevox.formats.kaldi.objects import Reader, encode
from brevox.formats.kaldi.tables import Entry, read_table

_RANGE = r"(\d{1,18}:\d{1,18}|:)"
_LOCATION = re.compile(rf"(.*?)(?::(\d{{1,18}}))?(?:\[{_RANGE}?(?:,{_RANGE})?\])?")


class _Place(NamedTuple):
    entry: Entry
    source: str
    is_command: bool = False
    offset: int = 0
    ranges: tuple[str | None, ...] = ()


def read_ark(path: PathLike) -> Iterator[tuple[str, Array]]:
    with _mapped(Path(path)) as reader:
        while not reader.at_end():
            key = reader.token()
            reader.start_object()
            yield key, reader.array()


def read_scp(path: PathLike, *, allow_pipes: bool = False) -> Iterator[tuple[str, Array]]:
    """Entries are `file`, `file:offset`, either with `[first:last]` rows, or `command |`."""
    entries = read_table(Path(path), "`id archive:offset`")
    places = [_place(entry, allow_pipes) for entry in entries]
    sizes: dict[object, int] = {}
    stored = vector_bytes = 0
    for (source, is_command), group in groupby(places, lambda p: (p.source, p.is_command)):
        run = list(group)
        file = None if is_command else run[0].entry.file(source).resolve()
        with _mapped(file) if file else _piped(source) as reader:
            if (file or source) not in sizes:
                stored += sizes.setdefault(file or source, len(reader.content))
            for key, array in _fetch(reader, run):
                # Overlapping ranges of a matrix are usual, and are not kept all at once.
                vector_bytes += array.nbytes * (array.ndim == 1 or len(array) == 1)
                check_growth(vector_bytes, stored, f"the vectors of {path}", "list each once")
                yield key, array


def archives_of(path: PathLike) -> dict[str, Path]:
    """For each id of an scp, the file that it lies in. Commands are left out, and not run."""
    places = [_place(entry, True) for entry in read_table(Path(path), "`id archive:offset`")]
    stored = [place for place in places if not place.is_command]
    entries = {place.source: place.entry for place in stored}
    files = {source: entry.file(source) for source, entry in entries.items()}
    return {place.entry.key: files[place.source] for place in stored}


@together()
def write_ark(path: PathLike, entries: Iterable[tuple[str, Array]], *, text: bool = False) -> None:
    """Also writes the index beside it, as .scp, with an absolute path."""
    archive, offset = Path(path).absolute(), 0
    with write_atomically(archive.with_suffix(".scp")) as index, write_atomically(path) as stream:
        for key, array in entries:
            if key.split() != [key]:
                raise InputError(f"the id {key!r} is not one word, as Kaldi needs; rename it")
            offset += stream.write(f"{key} ".encode())
            index.write(f"{key} {archive}:{offset}\n".encode())
            offset += stream.write(encode(array, text=text))


def _place(entry: Entry, allow_pipes: bool) -> _Place:
    if (command := entry.command(allow_pipes)) is not None:
        return _Place(entry, command, is_command=True)
    parts = _LOCATION.fullmatch(entry.value)
    assert parts is not None
    return _Place(entry, parts[1], offset=int(parts[2] or 0), ranges=parts.groups()[2:])


def _fetch(reader: Reader, places: list[_Place]) -> Iterator[tuple[str, Array]]:
    for place in places:
        reader.position = place.offset
        try:
            reader.start_object()
            array = reader.array()
        except InputError as error:
            raise place.entry.error(f"{error}\nDoes the index belong to this file?") from None
        yield place.entry.key, _crop(array, place)


def _crop(array: Array, place: _Place) -> Array:
    for axis, span in enumerate(place.ranges):
        if span and span != ":":
            first, last = map(int, span.split(":"))
            if axis >= array.ndim or not first <= last < array.shape[axis]:
                raise place.entry.error(f"the range {span} is outside the shape {array.shape}")
            array = array[(slice(None),) * axis + (slice(first, last + 1),)].copy()
    return array


@contextmanager
def _piped(command: str) -> Iterator[Reader]:
    yield Reader(output_of(command), f"the output of `{command}`")


@contextmanager
def _mapped(path: Path) -> Iterator[Reader]:
    """An index may want a few entries of a huge archive."""
    with path.open("rb") as stream:
        if not path.stat().st_size:
            yield Reader(stream.read(), path)
            return
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            yield Reader(content, path)
