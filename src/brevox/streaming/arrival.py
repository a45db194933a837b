"""Chunks from a file, or from a pipe packet by packet as they arrive."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import av

from brevox.audio import Span, describe
from brevox.audio.decode import CONTAINERS, MAX_CHANNELS, _blocks, _frames, _not_audio
from brevox.audio.read import _mono, _Resampler
from brevox.core.arrays import Array
from brevox.core.errors import InputError, UnreadableAudio
from brevox.core.files import PathLike
from brevox.features import Analyser
from brevox.model import Model
from brevox.streaming.looks import check_rate

ENCODINGS = ("s16le", "s16be", "s24le", "s32le", "f32le", "u8", "mulaw", "alaw")
# By default FFmpeg studies up to 5 s of a stream before it hands over any.
_PROMPT = {"analyzeduration": "1", "max_probe_packets": "1"}


@dataclass(frozen=True)
class RawPcm:
    """The format of samples that have no header."""

    rate: int
    encoding: str = "s16le"
    channels: int = 1

    def __post_init__(self) -> None:
        check_rate(self.rate)
        if self.encoding not in ENCODINGS:
            raise InputError(f"no encoding {self.encoding!r}; choose from {', '.join(ENCODINGS)}")
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise InputError(f"raw audio has 1 to {MAX_CHANNELS} channels, not {self.channels}")


def read_chunks(
    model: Model,
    source: PathLike | BinaryIO,
    *,
    channel: int | None = None,
    raw: RawPcm | None = None,
) -> Iterator[Array]:
    """Mono chunks at the model's rate, `model.recipe.framing.sample_rate`."""
    analyser = model.recipe.analyser
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            try:
                source = stack.enter_context(Path(source).open("rb"))
            except OSError as error:
                raise UnreadableAudio(f"{error.filename}: {error.strerror}") from error
        if raw or not source.seekable():
            yield from _as_it_arrives(source, analyser, channel, raw)
        else:
            yield from (piece.samples for piece in analyser.read(source, [Span(channel=channel)]))


def _as_it_arrives(
    file: BinaryIO, analyser: Analyser, channel: int | None, raw: RawPcm | None
) -> Iterator[Array]:
    """`Analyser.read` would wait for blocks of several seconds."""
    resampler = _Resampler(analyser.framing.sample_rate, analyser.full_band)
    for frame in _decoded(file, raw):
        for block in _blocks(av.AudioResampler("flt").resample(frame)):
            check_rate(block.rate)
            yield resampler.push(_mono(block, channel, file), block.rate)
    yield resampler.drain()


def _decoded(file: BinaryIO, raw: RawPcm | None) -> Iterator[av.AudioFrame]:
    name = describe(file)
    options = _PROMPT | (
        {"sample_rate": str(raw.rate), "ch_layout": f"{raw.channels}C"}
        if raw
        else {"format_whitelist": CONTAINERS}
    )
    try:
        container = av.open(
            _Arrived(file),
            "r",
            format=raw.encoding if raw else None,
            container_options=options,
            metadata_errors="replace",
        )
    except av.FFmpegError as error:
        raise UnreadableAudio(f"{_not_audio(name)}; for raw samples, state their rate") from error
    with container:
        if not container.streams.audio:
            raise UnreadableAudio(f"{name}: the file has no audio track")
        try:
            yield from _frames(container, name)
        except av.FFmpegError as error:
            raise UnreadableAudio(
                f"{name}: cannot decode the audio as it arrives ({error.strerror}); "
                "m4a and some other formats must be given as a file"
            ) from error


class _Arrived:
    """A buffered file's `read` would wait until it had all the bytes that were asked for."""

    def __init__(self, file: BinaryIO) -> None:
        self.read = getattr(file, "read1", file.read)
