"""Uploaded bytes as sources of audio, once their decoded length is known to be within limits."""

import io
from collections.abc import Sequence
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


class Upload(NamedTuple):
    label: str
    """The form field, never the client's file name, which is often a person's name."""
    content: bytes


class _File(io.BytesIO):
    name: str


class _Decoded(tuple[Array, int]):
    name: str


def open_uploads(uploads: Sequence[Upload], max_seconds: float) -> list[Source]:
    """Short audio is decoded once. Long audio is only measured here, so that memory is bounded."""
    sources: list[Source] = []
    seconds, samples = 0.0, 0
    for label, content in uploads:
        file = _File(content)
        file.name = label
        kept: list[Block] = []
        for block in decode(file):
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
        sources.append(_joined(kept, label) or file if samples <= _KEPT_SAMPLES else file)
    return sources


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
