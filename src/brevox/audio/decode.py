"""Any source as a run of (channels, samples) blocks at its own rate."""

import io
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

import av
import numpy as np
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.core.errors import InputError, UnreadableAudio
from brevox.core.files import PathLike

log = logging.getLogger(__name__)

Source: TypeAlias = PathLike | BinaryIO | tuple[ArrayLike, int]
"""A path, an open binary file (read from its start, if it can seek), or (samples, sample rate)."""

BLOCK_SAMPLES = 1 << 17
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 4_000, 768_000
MAX_DAMAGED_SHARE = 0.05
# Floats may overshoot ±1 a little. Far beyond it they were meant as integers, or are not sound.
SUSPECT_PEAK, MAX_PEAK = 16.0, 2.0**31

# Containers that hold their own audio. Playlists, which open other files and URLs, are left out.
CONTAINERS = "wav,w64,flac,mp3,ogg,mov,matroska,nistsphere,aiff,au,caf,amr,aac,asf,avi,wv,mpegts"
# Large packets make WAV five times as fast, once FFmpeg stops searching 32 of them for DTS.
_OPTIONS = {"format_whitelist": CONTAINERS, "max_size": "65536", "max_probe_packets": "1"}


class Block(NamedTuple):
    samples: Array
    rate: int


def describe(source: Source) -> str:
    """What to call the source in a message."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return str(getattr(source, "name", "the audio"))


def decode(source: Source) -> Iterator[Block]:
    name, loudest = describe(source), 0.0
    for block in _open(source):
        if not MIN_RATE <= block.rate <= MAX_RATE:
            raise UnreadableAudio(
                f"{name}: a sample rate of {block.rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz"
            )
        peak = float(abs(block.samples).max())
        if not np.isfinite(peak):
            raise UnreadableAudio(f"{name}: some samples are NaN or infinite")
        if peak > MAX_PEAK:
            raise UnreadableAudio(f"{name}: samples reach {peak:.3g}; scale them to within ±1")
        if loudest <= SUSPECT_PEAK < peak:
            log.warning("%s: samples reach %.0f, but floats should lie within ±1", name, peak)
        loudest = max(loudest, peak)
        yield block


def _open(source: Source) -> Iterator[Block]:
    if isinstance(source, np.ndarray | list):
        raise InputError("an array needs its sample rate: pass (samples, rate)")
    if isinstance(source, tuple):
        if len(source) == 2 and isinstance(source[1], int | float | np.number):
            return _split_array(*source)
    elif isinstance(source, str | os.PathLike) or (
        hasattr(source, "read") and not isinstance(source, io.TextIOBase)
    ):
        return _decode_file(source)
    raise InputError(
        f"cannot read audio from this {type(source).__name__}; "
        "pass a path, an open binary file or (samples, rate)"
    )


def _split_array(samples: ArrayLike, rate: int) -> Iterator[Block]:
    array = np.atleast_2d(samples)
    if array.dtype.kind not in "iuf" or array.ndim != 2 or min(array.shape) > MAX_CHANNELS:
        raise InputError(
            f"audio must be numbers shaped (samples,) or with up to {MAX_CHANNELS} channels, "
            f"not {array.dtype} {array.shape}"
        )
    if array.dtype.kind != "f" and array.itemsize == 8:
        # Python's integers arrive as these, and would all be scaled to silence.
        raise InputError("64-bit integers have no known full scale; pass int16, int32 or floats")
    if array.shape[0] > array.shape[1]:
        array = array.T
    for start in range(0, array.shape[1] if array.size else 0, BLOCK_SAMPLES):
        yield Block(_to_unit_scale(array[:, start : start + BLOCK_SAMPLES]), rate)


def _to_unit_scale(samples: Array) -> Array:
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    full_scale = 2.0 ** (8 * samples.itemsize - 1)
    return (samples / full_scale - (samples.dtype.kind == "u")).astype(np.float32)


def _decode_file(source: PathLike | BinaryIO) -> Iterator[Block]:
    name = describe(source)
    with ExitStack() as stack:
        try:
            # FFmpeg gets a stream, never a name that it could take for a URL.
            if isinstance(source, str | os.PathLike):
                stream: BinaryIO = stack.enter_context(Path(source).open("rb"))
            else:
                stream = source
                if stream.seekable():
                    stream.seek(0)
            container = stack.enter_context(
                av.open(stream, "r", container_options=_OPTIONS, metadata_errors="replace")
            )
        except av.FFmpegError as error:
            raise _not_audio(name) from error
        except OSError as error:
            raise UnreadableAudio(f"{name}: {error.strerror or error}") from error
        if not container.streams.audio:
            raise UnreadableAudio(f"{name}: the file has no audio track")
        try:
            yield from _gather(_frames(container, name))
        except av.FFmpegError as error:
            raise UnreadableAudio(f"{name}: cannot decode the audio ({error.strerror})") from error


def _not_audio(name: str) -> UnreadableAudio:
    return UnreadableAudio(
        f"{name}: empty, damaged or not audio; use wav, flac, mp3, ogg, opus, m4a, webm or SPHERE"
    )


def _frames(container: av.container.InputContainer, name: str) -> Iterator[av.AudioFrame]:
    """Real files often hold a stray tag or a cut-off last packet, so a little damage passes."""
    track = container.streams.audio[0]
    if track.codec_context is None:
        raise UnreadableAudio(f"{name}: there is no decoder for its codec; convert it to PCM wav")
    if track.channels > MAX_CHANNELS:
        raise UnreadableAudio(
            f"{name}: {track.channels} channels are too many; keep at most {MAX_CHANNELS}"
        )
    packets = damaged = decoded = 0
    for packet in container.demux(track):
        packets += 1
        try:
            frames = track.decode(packet)
        except av.InvalidDataError:
            damaged += 1
        else:
            decoded += len(frames)
            yield from frames
    # Junk opens under some names, such as *.flac, as a track without a rate.
    if not decoded and (damaged or not track.sample_rate):
        raise _not_audio(name)
    if damaged > max(1, MAX_DAMAGED_SHARE * packets):
        raise UnreadableAudio(f"{name}: {damaged} of its {packets} packets are damaged")
    if damaged:
        log.warning("%s: left out %d damaged of %d packets", name, damaged, packets)


def _gather(frames: Iterator[av.AudioFrame]) -> Iterator[Block]:
    """Join codecs' small frames, so that later steps pay Python's overhead rarely."""
    for _, run in groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        queue, converter = av.AudioFifo(), av.AudioResampler("flt")
        for frame in run:
            # The queue would refuse the gaps in time that real files have.
            frame.pts = None
            queue.write(frame)
            while queue.samples >= BLOCK_SAMPLES:
                yield from _blocks(converter.resample(queue.read(BLOCK_SAMPLES)))
        if queue.samples:
            yield from _blocks(converter.resample(queue.read()))


def _blocks(frames: list[av.AudioFrame]) -> Iterator[Block]:
    for frame in frames:
        yield Block(frame.to_ndarray().reshape(frame.samples, -1).T, frame.sample_rate)
