"""Uploaded bytes as sources of audio, once their decoded length is known to be within limits."""

import io
import logging
from collections.abc import Iterator, Sequence
from logging.handlers import BufferingHandler
from typing import NamedTuple

import numpy as np

from brevox.audio import Source
from brevox.audio.blocks import BLOCK_SAMPLES, Block
from brevox.audio.decode import decode
from brevox.core.arrays import Array
from brevox.service.refusals import Refusal

# Work grows with rate and channels too, so denser audio than this must be shorter.
_SAMPLES_A_SECOND = 8 * 48_000
_KEPT_SAMPLES = 16 * BLOCK_SAMPLES
_MOST_WARNINGS = 100


class Upload(NamedTuple):
    label: str
    """The form field, never the client's file name, which is often a person's name."""
    content: bytes


class _File(io.BytesIO):
    name: str


class _Decoded(tuple[Array, int]):
    name: str


class Opened(NamedTuple):
    sources: list[Source]
    warnings: list[list[str]]
    """For each, what the library logged of its audio. A client cannot see the log."""


def open_uploads(uploads: Sequence[Upload], max_seconds: float) -> Opened:
    """Short audio is decoded once. Long audio is only measured here, so that memory is bounded."""
    opened = Opened([], [])
    seconds, samples = 0.0, 0
    for label, content in uploads:
        file = _File(content)
        file.name = label
        kept: list[Block] = []
        for block in _decode_noting(file, opened.warnings):
            seconds += block.samples.shape[1] / block.rate
            samples += block.samples.size
            if seconds > max_seconds or samples > max_seconds * _SAMPLES_A_SECOND:
                density = "" if seconds > max_seconds else " of 8 channels at 48 kHz"
                raise Refusal(
                    "audio_too_long",
                    f"{label}: the request holds more audio than {max_seconds:g} s{density}; "
                    "send an excerpt, or raise --max-seconds",
                )
            if samples <= _KEPT_SAMPLES:
                kept.append(block)
        opened.sources.append(_joined(kept, label) or file if samples <= _KEPT_SAMPLES else file)
    return opened


def _decode_noting(file: _File, warnings: list[list[str]]) -> Iterator[Block]:
    log, handler = logging.getLogger("brevox.audio"), BufferingHandler(_MOST_WARNINGS)
    log.addHandler(handler)
    try:
        yield from decode(file)
    finally:
        log.removeHandler(handler)
    warnings.append([record.getMessage() for record in handler.buffer])


def _joined(blocks: list[Block], label: str) -> _Decoded | None:
    if len({(len(block.samples), block.rate) for block in blocks}) != 1:
        return None
    samples = np.concatenate([block.samples for block in blocks], axis=1)
    # An array with more channels than samples would be read the other way round.
    if samples.shape[0] > samples.shape[1]:
        return None
    decoded = _Decoded((samples, blocks[0].rate))
    decoded.name = label
    return decoded
