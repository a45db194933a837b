"""Correcting the headers that FFmpeg would refuse or misread."""

import re
from functools import reduce
from typing import Literal, NamedTuple

from brevox.audio.view import View


class _Layout(NamedTuple):
    """Of a format made of chunks, each a name, a length and a body."""

    first_chunk: int
    samples_name: bytes
    name_bytes: int
    length_bytes: int
    order: Literal["little", "big"]
    alignment: int
    counts_header: bool = False
    """Whether a length includes the name and itself."""
    has_total: bool = True
    """Whether the whole file is a chunk too."""


_LAYOUTS = {
    b"RIFF": _Layout(12, b"data", 4, 4, "little", 2),
    b"RIFX": _Layout(12, b"data", 4, 4, "big", 2),
    b"FORM": _Layout(12, b"SSND", 4, 4, "big", 2),
    b"riff": _Layout(40, b"data", 16, 8, "little", 8, counts_header=True),
    b"caff": _Layout(8, b"data", 4, 8, "big", 1, has_total=False),
}
_RF64_LENGTH_AT = 28
_ENDLESS = 1 << 50
# AIFF and CAF put this much, or less, between the length and the first sample.
_PREAMBLE_BYTES = 8
_MOST_CHUNKS, _MOST_TAGS, _MOST_HEADER_BYTES = 64, 8, 1 << 24
_SCRAP_BYTES, _MOST_PADDING_BYTES = 1024, 1 << 16

_ID3 = re.compile(rb"ID3[\2-\4].(.)([\0-\x7f]{4})", re.DOTALL)
_ID3_BYTES, _ID3_HAS_FOOTER = 10, 0x10
_CHUNK_NAME = re.compile(rb"\0?[\w -]{4}")
# W64 names its chunks by GUIDs, and those of its specification end in one of these ways.
_W64_CHUNK_NAME = re.compile(rb".{12,19}(\x4f\x8e\xdb\x8a|\x04\xc1\0\0)", re.DOTALL)
_TAG = re.compile(rb"\0?(ID3|TAG|APET)")


def mend(view: View) -> None:
    """Drop the tags before a file's header, and put right the length that the header declares.

    A recorder that is killed, or writes to a pipe, leaves a stale length or a placeholder.
    """
    for _ in range(_MOST_TAGS):
        if not (tag := _ID3.match(view.peek(0, _ID3_BYTES))):
            break
        length = reduce(lambda high, low: high << 7 | low, tag[2])
        view.drop(length + _ID3_BYTES * (2 if tag[1][0] & _ID3_HAS_FOOTER else 1))
    signature = view.peek(0, 4)
    if signature == b"RF64" and not any(view.peek(_RF64_LENGTH_AT, 8)):
        view.overwrite(_RF64_LENGTH_AT, _ENDLESS.to_bytes(8, "little"))
    elif layout := _LAYOUTS.get(signature):
        _mend_lengths(view, layout)


def samples_extent(wav: View) -> range | None:
    """The bytes that hold the samples, by the header's word."""
    layout = _LAYOUTS[b"RIFF"]
    chunk = _find_samples(wav, layout)
    return range(_origin(layout, chunk), _end(wav, layout, chunk)) if chunk else None


def _mend_lengths(view: View, layout: _Layout) -> None:
    if layout.has_total and _end(view, layout, 0) == view.size:
        return
    if (chunk := _find_samples(view, layout)) is None:
        return
    body = chunk + layout.name_bytes + layout.length_bytes
    _drop_repeated_headers(view, body)
    end = _end(view, layout, chunk)
    if view.size is None:
        is_right = body + _PREAMBLE_BYTES < end < _ENDLESS
    else:
        is_right = body <= end <= view.size and _is_trailer(view, layout, end, view.size - end)
    if not is_right:
        for start in (0, chunk) if layout.has_total else (chunk,):
            _extend(view, layout, start)


def _origin(layout: _Layout, chunk: int) -> int:
    """Where the length of the chunk that starts at `chunk` counts from."""
    return chunk if layout.counts_header else chunk + layout.name_bytes + layout.length_bytes


def _end(view: View, layout: _Layout, chunk: int) -> int:
    length = view.peek(chunk + layout.name_bytes, layout.length_bytes)
    return _origin(layout, chunk) + int.from_bytes(length, layout.order)


def _extend(view: View, layout: _Layout, chunk: int) -> None:
    """To the end of the file, which in WAV is also what the greatest length means."""
    rest = max((view.size or _ENDLESS) - _origin(layout, chunk), 0)
    length = min(rest, 256**layout.length_bytes - 1)
    view.overwrite(chunk + layout.name_bytes, length.to_bytes(layout.length_bytes, layout.order))


def _find_samples(view: View, layout: _Layout) -> int | None:
    chunk = layout.first_chunk
    for _ in range(_MOST_CHUNKS):
        if view.peek(chunk, 4) == layout.samples_name:
            return chunk
        end = _end(view, layout, chunk)
        if (chunk := end + -end % layout.alignment) > _MOST_HEADER_BYTES:
            break
    return None


def _drop_repeated_headers(view: View, body: int) -> None:
    """libsndfile updates its header in a pipe too: before the first sample, and after the last."""
    opening = view.peek(0, 12)
    if (gap := view.peek(body, _PREAMBLE_BYTES + len(opening)).find(opening)) < 0:
        return
    view.drop(header := body + gap)
    if view.size and view.size >= 2 * header and _at(view, view.size - header).startswith(opening):
        view.size -= header


def _is_trailer(view: View, layout: _Layout, start: int, size: int) -> bool:
    """Whether the last `size` bytes are a scrap, a tag, a chunk or padding."""
    opening = _at(view, start)
    if size <= _SCRAP_BYTES or _TAG.match(opening) or _W64_CHUNK_NAME.match(opening):
        return True
    if chunk := _CHUNK_NAME.match(opening):
        length = opening[chunk.end() :][: layout.length_bytes]
        return int.from_bytes(length, layout.order) <= size
    closing = _at(view, start + size - _SCRAP_BYTES)
    return size < _MOST_PADDING_BYTES and not any(opening + closing)


def _at(view: View, start: int) -> bytes:
    view.seek(start)
    content = view.read(_SCRAP_BYTES)
    view.seek(0)
    return content
