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
# Stereo is mixed block by block, so its blocks are those of any other format.
_BLOCK_BYTES = 4 * BLOCK_SAMPLES


def decode_plain_wav(view: View) -> Iterator[Block] | None:
    """None unless the file is mono or stereo, and ends where its header says the samples do."""
    if not (view.size and (header := _HEADER.match(view.peek(0, _HEADER_BYTES)))):
        return None
    extent, (channels, rate) = samples_extent(view), struct.unpack("<HI", header[1])
    if not extent or extent.stop != view.size or len(extent) % (2 * channels):
        return None
    return _blocks(view, extent.start, channels, rate)


def _blocks(view: View, start: int, channels: int, rate: int) -> Iterator[Block]:
    view.seek(start)
    while content := view.read(_BLOCK_BYTES):
        # An unbuffered file may hand over less than it has.
        while more := view.read(_BLOCK_BYTES - len(content)):
            content += more
        if count := len(content) // (2 * channels):
            samples = np.frombuffer(content, "<i2", count * channels)
            yield Block(to_unit_scale(samples.reshape(count, channels).T), rate, is_in_range=True)
