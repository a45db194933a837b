"""Mono samples for a listener, who cannot wait for the end of the audio."""

from collections.abc import Iterator
from typing import BinaryIO

from brevox.audio.blocks import Block, check_rate
from brevox.audio.channels import Talkers, mono
from brevox.audio.containers import NotAudio
from brevox.audio.decode import decode_stream, describe, opened
from brevox.audio.headers import Headerless
from brevox.audio.resample import Resampler
from brevox.audio.view import can_seek
from brevox.core.arrays import Array
from brevox.core.errors import UnreadableAudio
from brevox.core.files import PathLike

# How often, and how far back, arriving channels are checked for different talkers.
_CHECK_SECONDS, _CHECKED_SECONDS = 0.25, 60.0


def read_live(
    source: PathLike | BinaryIO,
    rate: int,
    *,
    channel: int | None = None,
    raw: Headerless | None = None,
    full_band: bool = False,
) -> Iterator[Array]:
    """Chunks at `rate` Hz. From a pipe, each packet is yielded as it arrives."""
    name, resampler = describe(source), Resampler(rate, full_band)
    with opened(source) as file:
        if channel is None and can_seek(file):
            _check_whole(_blocks(file, name, raw), name)
        blocks = _blocks(file, name, raw)
        if channel is None and not can_seek(file):
            blocks = _checked_so_far(blocks, name)
        for block in blocks:
            yield resampler.push(mono(block, channel, name), block.rate)
    yield resampler.drain()


def _check_whole(blocks: Iterator[Block], name: str) -> None:
    """A listener might decide on the first talker before the second is heard."""
    talkers = Talkers(name)
    for block in blocks:
        if len(block.samples) == 1:
            break
        talkers.hear(block)
    if refusal := talkers.refusal():
        raise refusal


def _checked_so_far(blocks: Iterator[Block], name: str) -> Iterator[Block]:
    talkers, seconds, due = Talkers(name), 0.0, 0.0
    for block in blocks:
        talkers.hear(block)
        if (seconds := seconds + block.samples.shape[1] / block.rate) >= due:
            due = seconds + _CHECK_SECONDS
            if refusal := talkers.refusal(seconds - _CHECKED_SECONDS):
                raise refusal
        yield block


def _blocks(file: BinaryIO, name: str, raw: Headerless | None) -> Iterator[Block]:
    try:
        for block in decode_stream(file, name, raw, promptly=not can_seek(file)):
            check_rate(block.rate, name)
            yield block
    except NotAudio as error:
        raise UnreadableAudio(f"{error}; for raw samples, state their rate") from error
