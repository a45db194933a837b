"""Mono samples at a chosen rate, for a whole source or for many spans of it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import soxr

from brevox.audio.decode import Block, Source, decode, describe
from brevox.audio.full_band import FullBandStream
from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.segment import Segment

# Times are often rounded up, so a span may pass the end of its file by this much, as in Kaldi.
MAX_OVERSHOOT_SECONDS = 0.5

_NOTHING = np.empty(0, np.float32)


class Span(NamedTuple):
    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    @classmethod
    def of(cls, segment: Segment) -> "Span":
        return cls(segment.start, segment.end, segment.channel)


class Piece(NamedTuple):
    span: int
    samples: Array
    is_last: bool


def read(source: Source, rate: int, *, channel: int | None = None) -> Array:
    """All of `source` at `rate` Hz: one channel, counted from 0, or else their mix."""
    pieces = read_spans(source, rate, [Span(channel=channel)])
    return np.concatenate([piece.samples for piece in pieces])


def read_spans(
    source: Source, rate: int, spans: Sequence[Span], *, full_band: bool = False
) -> Iterator[Piece]:
    """The samples of each span, in pieces, from one pass that stops after the last span.

    `full_band` keeps all frequencies up to half of `rate`, at the price of a little aliasing.
    """
    for start, end, _ in spans:
        if not 0 <= start <= (np.inf if end is None else end):
            raise InputError(
                f"{describe(source)}: no segment runs from {start} to {end} s; "
                "give a start of 0 or more, and a later end"
            )
    if not spans:
        return
    starts = np.round([span.start * rate for span in spans])
    ends = np.round([np.inf if span.end is None else span.end * rate for span in spans])
    unfinished = np.ones(len(spans), bool)
    position = 0
    for tracks in _tracks(source, rate, {span.channel for span in spans}, full_band):
        stop = position + len(next(iter(tracks.values())))
        for span in np.flatnonzero(unfinished & (starts < stop)).tolist():
            first, last = max(starts[span], position), min(ends[span], stop)
            unfinished[span] = ends[span] > stop
            samples = tracks[spans[span].channel][int(first - position) : int(last - position)]
            yield Piece(span, samples, not unfinished[span])
        position = stop
        if not unfinished.any():
            return
    for span in np.flatnonzero(unfinished).tolist():
        wanted = spans[span].end or spans[span].start
        if wanted > position / rate + MAX_OVERSHOOT_SECONDS:
            raise InputError(
                f"{describe(source)} lasts {position / rate:.2f} s, "
                f"but a segment reaches {wanted:g} s; check its start and end"
            )
        yield Piece(span, _NOTHING, True)


def _tracks(
    source: Source, rate: int, channels: Iterable[int | None], full_band: bool
) -> Iterator[dict[int | None, Array]]:
    resamplers = {channel: _Resampler(rate, full_band) for channel in channels}
    for block in decode(source):
        yield {
            channel: resampler.push(_mono(block, channel, source), block.rate)
            for channel, resampler in resamplers.items()
        }
    yield {channel: resampler.drain() for channel, resampler in resamplers.items()}


def _mono(block: Block, channel: int | None, source: Source) -> Array:
    samples = block.samples
    if channel is not None and not 0 <= channel < len(samples):
        raise InputError(
            f"{describe(source)} has {len(samples)} channel(s), counted from 0, "
            f"so no channel {channel}"
        )
    if channel is not None or len(samples) == 1:
        return np.ascontiguousarray(samples[channel or 0])
    # A channel wired in opposite phase would cancel the speech, so turn it over.
    energy = np.linalg.vector_norm(samples, axis=1)
    loudest = energy.argmax()
    inverted = samples @ samples[loudest] < -0.5 * energy * energy[loudest]
    # The first channel keeps its sign, so that the mix does not flip from block to block.
    signs = np.where(inverted == inverted[0], 1, -1)
    mix: Array = (signs / len(samples)).astype(np.float32) @ samples
    return mix


class _Resampler:
    """Resamples a stream whose rate may change, as it does in joined files."""

    def __init__(self, rate: int, full_band: bool) -> None:
        self._rate = self._input_rate = rate
        self._full_band = full_band
        self._stream: soxr.ResampleStream | FullBandStream | None = None

    def push(self, samples: Array, input_rate: int) -> Array:
        earlier = _NOTHING
        if input_rate != self._input_rate:
            earlier, self._input_rate = self.drain(), input_rate
            if self._full_band and input_rate > self._rate:
                self._stream = FullBandStream(input_rate, self._rate)
            elif input_rate != self._rate:
                self._stream = soxr.ResampleStream(input_rate, self._rate, 1)
        if self._stream is not None:
            samples = self._stream.resample_chunk(samples)
        return np.concatenate([earlier, samples])

    def drain(self) -> Array:
        stream, self._stream = self._stream, None
        return _NOTHING if stream is None else stream.resample_chunk(_NOTHING, last=True)
