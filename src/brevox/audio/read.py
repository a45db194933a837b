"""Mono samples at a chosen rate, for a whole source or for many spans of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from brevox.audio.channels import Talkers, mono
from brevox.audio.decode import Source, decode, describe
from brevox.audio.resample import Resampler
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
    """All of `source` at `rate` Hz: one channel, counted from 0, or else their mix.

    Channels that hold different talkers are not mixed, but refused.
    """
    # It grows in place. Keeping the pieces to join them would touch twice the memory.
    whole = bytearray()
    for piece in read_spans(source, rate, [Span(channel=channel)]):
        whole += piece.samples.data
    return np.frombuffer(whole, np.float32)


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
    name, position = describe(source), 0
    talkers = Talkers(name)
    # They wait for the end, so that the file's other spans are not lost with them.
    refusals: list[InputError] = []

    def may_finish(span: Span) -> bool:
        if refusal := span.channel is None and talkers.refusal(span.start, span.end):
            refusals.append(refusal)
        return not refusal

    for tracks in _tracks(source, rate, {span.channel for span in spans}, full_band, talkers):
        stop = position + len(next(iter(tracks.values())))
        for span in np.flatnonzero(unfinished & (starts < stop)).tolist():
            first, last = max(starts[span], position), min(ends[span], stop)
            unfinished[span] = ends[span] > stop
            samples = tracks[spans[span].channel][int(first - position) : int(last - position)]
            if unfinished[span] or may_finish(spans[span]):
                yield Piece(span, samples, not unfinished[span])
        position = stop
        if not unfinished.any():
            break
    for span in np.flatnonzero(unfinished).tolist():
        wanted = spans[span].end or spans[span].start
        if wanted > position / rate + MAX_OVERSHOOT_SECONDS:
            refusals.append(
                InputError(
                    f"{name} lasts {position / rate:.2f} s, "
                    f"but a segment reaches {wanted:g} s; check its start and end"
                )
            )
        elif may_finish(spans[span]):
            yield Piece(span, _NOTHING, True)
    if refusals:
        raise refusals[0]


def _tracks(
    source: Source, rate: int, channels: set[int | None], full_band: bool, talkers: Talkers
) -> Iterator[dict[int | None, Array]]:
    name = describe(source)
    resamplers = {channel: Resampler(rate, full_band) for channel in channels}
    for block in decode(source):
        if None in channels:
            talkers.hear(block)
        yield {
            channel: resampler.push(mono(block, channel, name), block.rate)
            for channel, resampler in resamplers.items()
        }
    yield {channel: resampler.drain() for channel, resampler in resamplers.items()}
