"""16-bit WAV, the usual form of a corpus, which FFmpeg would copy five times over."""

import re
import struct
from collections.abc import Iterator

import numpy as np

from brevox.audio.blocks import BLOCK_SAMPLES, Block, to_unit_scale
from brevox.audio.mending import samples_extent
from brevox.audio.view import View

_HEADER = re.compile(rb"RIFF....WAVEfmt ....\x01\0([\1\2]\0....)....[\2\4]\0\x10\0", re.DOTALL)
_HEADER_BYTES = 36


def decode_plain_wav(view: View) -> Iterator[Block] | None:
    """None unless the file is mono or stereo, and ends where its header says the samples do."""
    if not (view.size and (header := _HEADER.match(view.peek(0, _HEADER_BYTES)))):
        return None
    extent, (channels, rate) = samples_extent(view), struct.unpack("<HI", header[1])
    if not extent or extent.stop != view.size:
        return None
    return _blocks(view, extent, channels, rate)


def _blocks(view: View, extent: range, channels: int, rate: int) -> Iterator[Block]:
    view.seek(extent.start)
    width = 2 * channels
    for start in extent[:: width * BLOCK_SAMPLES]:
        content = view.read(min(width * BLOCK_SAMPLES, extent.stop - start))
        if count := len(content) // width:
            samples = np.frombuffer(content, "<i2", count * channels)
            yield Block(to_unit_scale(samples.reshape(count, channels).T), rate, is_in_range=True)
