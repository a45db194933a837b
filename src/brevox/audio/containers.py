"""Files decoded by FFmpeg, through PyAV."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import PurePath
from typing import Any, TypeAlias, cast

import av
import numpy as np

from brevox.audio.blocks import BLOCK_SAMPLES, Block, check_channels, check_rate, to_unit_scale
from brevox.audio.headers import UNSTATED, Headerless
from brevox.audio.mending import samples_extent
from brevox.audio.view import View
from brevox.core.arrays import Array
from brevox.core.errors import UnreadableAudio

log = logging.getLogger(__name__)

# The options are chosen before the format is known, so most demuxers have no use for some.
warnings.filterwarnings("ignore", "The demuxer did not use", module=re.escape(__name__))

MAX_DAMAGED_SHARE = 0.05
# Containers that hold their own audio. Playlists, which open other files and URLs, are left out.
CONTAINERS = (
    "wav,w64,flac,mp3,ogg,mov,matroska,nistsphere,aiff,au,caf,amr,aac,ac3,asf,avi,flv,wv,tta,voc,"
    "mpeg,mpegts"
)

_PLAIN_WAV = re.compile(rb"RIFF....WAVEfmt ....\x01\0", re.DOTALL)
_SMALL_PACKET, _LARGE_PACKET, _LARGE_FILE_BYTES = "4096", "65536", 1 << 20
_PLAIN_PACKET, _SEARCHED_BYTES = "131072", 1024
_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
# A track that falls further behind the others than this is taken to have ended.
_MAX_LAG_SAMPLES = 4 * BLOCK_SAMPLES
# PyAV 18, the last for Python 3.11, must be told to accept tags that are not UTF-8.
# Later ones always do, and refuse the option.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if hasattr(av.container.Container, "metadata_errors") else {}
)

_Frames: TypeAlias = Iterator[tuple[int, av.AudioFrame]]
"""Each with the number of its track."""


def decode_container(file: View, raw: Headerless | None, *, promptly: bool) -> Iterator[Block]:
    """The channels of all audio tracks. `promptly` yields each packet without waiting for more."""
    name, big_endian = file.name, not raw and file.peek(0, 4) == b"RIFX"
    with _open(file, raw, promptly) as container:
        tracks = _tracks(container, name)
        frames = _frames(container, tracks, name, big_endian)
        try:
            if len(tracks) > 1:
                yield from _side_by_side(frames, tracks, name)
            elif promptly:
                yield from (Block(_samples(frame), frame.sample_rate) for _, frame in frames)
            else:
                yield from _gather(frames)
        except av.FFmpegError as error:
            remedy = "" if file.seekable() else "; m4a and some others must be given as a file"
            raise UnreadableAudio(
                f"{name}: cannot decode the audio ({error.strerror}){remedy}"
            ) from error


class NotAudio(UnreadableAudio):
    """No format was recognised."""


def _not_audio(name: str) -> NotAudio:
    usual = "empty, damaged or not audio; use wav, flac, mp3, ogg, opus, m4a, webm or SPHERE"
    return NotAudio(f"{name}: {UNSTATED.get(PurePath(name).suffix.lower(), usual)}")


def _open(file: View, raw: Headerless | None, promptly: bool) -> av.container.InputContainer:
    # FFmpeg searches the first packet of 16-bit WAV for DTS, at 2 ms for a large one, and trips
    # on odd chunks after the samples. So a plain file is opened as if it ended early, and a small
    # file of another kind gets small packets.
    size = file.size
    is_plain = size and not raw and _PLAIN_WAV.match(file.peek(0, 22))
    extent = samples_extent(file) if is_plain else None
    header = None if extent is None else extent.start
    if size and header:
        file.size = min(size, header + _SEARCHED_BYTES)
    settings = {"max_probe_packets": "1", "format_whitelist": CONTAINERS}
    if promptly:
        # By default FFmpeg studies up to 5 s of a stream before it hands over any.
        settings["analyzeduration"] = "1"
    else:
        other = _SMALL_PACKET if size and size < _LARGE_FILE_BYTES else _LARGE_PACKET
        settings["max_size"] = _PLAIN_PACKET if header else other
    demuxer = "wav" if header else None
    if raw:
        settings["format_whitelist"] = demuxer = raw.demuxer
        settings |= {"sample_rate": str(raw.rate), "ch_layout": f"{raw.channels}C"}
    try:
        # It gets a stream, never a name that it could take for a URL.
        container: av.container.InputContainer = av.open(
            file, "r", format=demuxer, container_options=settings, **_ANY_TAGS
        )
        if header:
            file.size = size
            container.seek(0)
    # PyAV passes on the file's own error when a damaged header makes it seek out of range.
    except (av.FFmpegError, OSError, ValueError, OverflowError) as error:
        raise _not_audio(file.name) from error
    return container


def _tracks(container: av.container.InputContainer, name: str) -> list[av.AudioStream]:
    if not container.streams.audio:
        raise UnreadableAudio(f"{name}: the file has no audio track")
    # Phones add a spatial track, in a codec of their own, beside the ordinary one.
    tracks = [track for track in container.streams.audio if track.codec_context is not None]
    if not tracks:
        raise UnreadableAudio(
            f"{name}: there is no decoder for the codec in this {container.format.long_name} "
            "file; convert it to PCM wav"
        )
    # Junk opens under some names, such as *.flac, as a track without a rate.
    tracks = [track for track in tracks if _rate(track) and _width(track)] or tracks[:1]
    check_channels(sum(map(_width, tracks)), name)
    return tracks


def _rate(track: av.AudioStream) -> int:
    return track.codec_context.sample_rate


def _width(track: av.AudioStream) -> int:
    return track.codec_context.layout.nb_channels


def _decoder(track: av.AudioStream, big_endian: bool) -> av.AudioCodecContext:
    """FFmpeg reads the header of a RIFX file as big-endian, but not its samples."""
    decoder = track.codec_context
    if big_endian and decoder.name.endswith("le"):
        swapped = av.CodecContext.create(decoder.name.removesuffix("le") + "be", "r")
        assert isinstance(swapped, av.AudioCodecContext)
        swapped.sample_rate, swapped.layout = decoder.sample_rate, decoder.layout
        return swapped
    return decoder


def _frames(
    container: av.container.InputContainer,
    tracks: Sequence[av.AudioStream],
    name: str,
    big_endian: bool,
) -> _Frames:
    """Real files often hold a stray tag or a cut-off last packet, so a little damage passes."""
    decoders = {track.index: _decoder(track, big_endian) for track in tracks}
    packets = damaged = decoded = 0
    for packet in container.demux(*tracks):
        packets += 1
        track = packet.stream.index
        try:
            frames = decoders[track].decode(packet)
        # Decoders report damage under many codes, such as "not implemented" and EPERM.
        except av.FFmpegError:
            # SoX counts the byte that pads a WAV of GSM to an even length as audio.
            damaged += packet.size > 1
        else:
            decoded += len(frames)
            for frame in frames:
                if frame.samples:
                    yield track, frame
    if not decoded and (damaged or not _rate(tracks[0])):
        raise _not_audio(name)
    if damaged > max(1, MAX_DAMAGED_SHARE * packets):
        raise UnreadableAudio(f"{name}: {damaged} of its {packets} packets are damaged")
    if damaged:
        log.warning("%s: left out %d damaged of %d packets", name, damaged, packets)


def _form(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def _enqueue(queue: av.AudioFifo, frame: av.AudioFrame) -> None:
    # The queue would refuse the gaps in time that real files have.
    frame.pts = None
    queue.write(frame)


def _gather(frames: _Frames) -> Iterator[Block]:
    """Join codecs' small frames, so that later steps pay Python's overhead rarely."""
    for (_, _, rate), run in groupby((frame for _, frame in frames), _form):
        queue = av.AudioFifo()
        for frame in run:
            _enqueue(queue, frame)
            while full := queue.read(BLOCK_SAMPLES):
                yield Block(_samples(full), rate)
        if rest := queue.read():
            yield Block(_samples(rest), rate)


def _side_by_side(frames: _Frames, tracks: Sequence[av.AudioStream], name: str) -> Iterator[Block]:
    """At the highest of the tracks' rates, with silence where one starts late or ends early."""
    for track in tracks:
        check_rate(_rate(track), name)
    rate = max(map(_rate, tracks))
    widths = {track.index: _width(track) for track in tracks}
    queues = {track: av.AudioFifo() for track in widths}
    resamplers = {track: av.AudioResampler("flt", rate=rate) for track in widths}
    forms: dict[int, tuple[str, str, int]] = {}
    # The samples of silence that each track has still to wait, since it starts after the first.
    delays: dict[int, int] = {}
    origin: float | None = None

    def pending(track: int) -> int:
        return delays.get(track, 0) + queues[track].samples

    def blocks_beyond(lag: int) -> Iterator[Block]:
        while (longest := max(map(pending, queues))) > lag:
            size = min(longest, BLOCK_SAMPLES)
            parts = {track: np.zeros((width, size), np.float32) for track, width in widths.items()}
            for track, queue in queues.items():
                if track in delays:
                    wait = min(delays[track], size)
                    delays[track] -= wait
                    if wait < size and (frame := queue.read(size - wait, partial=True)):
                        parts[track][:, wait : wait + frame.samples] = _samples(frame)
            yield Block(np.vstack(list(parts.values())), rate)

    for number, frame in frames:
        is_steady = forms.setdefault(number, _form(frame)) == _form(frame)
        if not is_steady or frame.layout.nb_channels != widths[number]:
            raise UnreadableAudio(f"{name}: one of its tracks changes format; extract one track")
        if number not in delays:
            origin = (frame.time or 0) if origin is None else origin
            late = round(((frame.time or 0) - origin) * rate)
            delays[number] = late if 0 < late < _MAX_LAG_SAMPLES else 0
        for resampled in resamplers[number].resample(frame):
            _enqueue(queues[number], resampled)
        yield from blocks_beyond(_MAX_LAG_SAMPLES)
    for number, resampler in resamplers.items():
        for resampled in filter(None, resampler.resample(None)):
            _enqueue(queues[number], resampled)
    yield from blocks_beyond(0)


def _samples(frame: av.AudioFrame) -> Array:
    """`to_ndarray` lacks 64-bit integers, and a resampler takes longer to set up than this."""
    dtype, channels = _DTYPES[frame.format.packed.name], frame.layout.nb_channels
    count = frame.samples * (1 if frame.format.is_planar else channels)
    planes = [np.frombuffer(cast(bytes, plane), dtype, count) for plane in frame.planes]
    if frame.format.is_planar:
        return to_unit_scale(np.stack(planes))
    return to_unit_scale(planes[0].reshape(-1, channels).T)
