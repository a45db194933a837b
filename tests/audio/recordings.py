"""Test signals, and writers of every container that need no program but PyAV."""

import io
import struct

import av
import numpy as np

RATE = 16000


def chord(seconds=1.0, rate=RATE, pitch=220.0):
    """Three partials that fade in and out, so that any rate or codec can carry them."""
    time = np.arange(round(seconds * rate)) / rate
    partials = sum(np.sin(2 * np.pi * pitch * ratio * time) for ratio in (1, 2.37, 5.11))
    return (0.2 * partials * np.sin(np.pi * time / seconds) ** 2).astype(np.float32)


def pcm16(samples):
    return np.round(np.asarray(samples) * 32768).astype("<i2")


def likeness(found, wanted):
    """The peak of the normalised cross-correlation, which forgives a codec's delay."""
    size = len(found) + len(wanted)
    product = np.fft.rfft(found, size) * np.fft.rfft(wanted, size).conj()
    return np.fft.irfft(product, size).max() / np.linalg.norm(found) / np.linalg.norm(wanted)


def wav(data, *, rate=RATE, channels=1, bits=16, tag=1, size=None):
    """A WAV file without a channel mask. `size` overrides the lengths that it declares."""
    step = channels * bits // 8
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, tag, channels, rate, rate * step, step, bits)
    riff, length = (36 + len(data), len(data)) if size is None else (size, size)
    head = struct.pack("<4sI4s", b"RIFF", riff, b"WAVE")
    return head + form + struct.pack("<4sI", b"data", length) + data


def wav_of(samples, rate=RATE):
    """16-bit WAV of (samples,) or (channels, samples)."""
    rows = np.atleast_2d(samples)
    return wav(pcm16(rows).T.tobytes(), rate=rate, channels=len(rows))


def encoded(samples, container, codec, *, rate=RATE, layout="mono", picture=None, piped=False):
    """`picture` adds a "cover" or a "video" track. Without `samples` there is no audio track."""
    file = Pipe() if piped else io.BytesIO()
    with av.open(file, "w", container) as output:
        tracks = []
        if picture:
            track = output.add_stream("mjpeg" if picture == "cover" else "mpeg4", rate=1)
            track.width = track.height = 16
            track.pix_fmt = "yuvj420p" if picture == "cover" else "yuv420p"
            if picture == "cover":
                track.disposition = av.stream.Disposition.attached_pic
            tracks.append((track, av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        if samples is not None:
            track = output.add_stream(codec, rate, {"strict": "experimental"}, layout=layout)
            interleaved = np.atleast_2d(samples).T.reshape(1, -1).astype(np.float32, order="C")
            frame = av.AudioFrame.from_ndarray(interleaved, "flt", layout)
            frame.sample_rate, frame.pts = rate, 0
            tracks.append((track, frame))
        for track, frame in tracks:
            output.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()


def sphere(data, count, *, coding="pcm", width=2, order="01", channels=1):
    lines = [
        "NIST_1A",
        "   1024",
        f"sample_count -i {count}",
        f"sample_rate -i {RATE}",
        f"channel_count -i {channels}",
        f"sample_n_bytes -i {width}",
        f"sample_byte_format -s{len(order)} {order}",
        f"sample_coding -s{len(coding)} {coding}",
        "end_head\n",
    ]
    return "\n".join(lines).encode().ljust(1024) + data


def mu_law(samples):
    """G.711 codes, as bytes."""
    biased = np.minimum(abs(pcm16(samples).astype(int)), 32635) + 132
    exponent = np.log2(biased).astype(int) - 7
    code = (samples < 0) << 7 | exponent << 4 | (biased >> (exponent + 3)) & 15
    return (255 - code).astype(np.uint8).tobytes()


def shorten(pcm, block=256):
    """Shorten 2 of whole blocks of mono 16-bit samples, as first differences."""
    steps = np.diff(pcm.astype(int), prepend=0).reshape(-1, block)
    return shorten_blocks([(1, errors) for errors in steps], energy=10)


def shorten_blocks(blocks, *, kind=5, channels=1, energy=3):
    """Shorten 2 of (command, errors) for each channel in turn, or of ("shift", bits)."""

    def rice(value, low_bits):
        return "0" * (value >> low_bits) + f"{1 << low_bits | value % (1 << low_bits):b}"

    def signed(value, low_bits):
        return rice(2 * value if value >= 0 else -2 * value - 1, low_bits + 1)

    def setting(value):
        return rice(value.bit_length(), 2) + rice(value, value.bit_length())

    stop, resize, shift, lpc, zeros, weights = 4, 5, 6, 7, 8, [14, -5]
    size = next(len(errors) for command, errors in blocks if command != "shift")
    codes = [setting(value) for value in (kind, channels, size, len(weights), 4, 0)]
    for command, errors in blocks:
        if command == "shift":
            codes += [rice(shift, 2), rice(errors, 2)]
            continue
        if len(errors) != size:
            codes += [rice(resize, 2), setting(size := len(errors))]
        codes.append(rice(command, 2))
        if command != zeros:
            codes.append(rice(energy, 3))
            if command == lpc:
                codes += [rice(len(weights), 2), *(signed(weight, 5) for weight in weights)]
            codes += [signed(error, energy) for error in errors.tolist()]
    bits = "".join(codes) + rice(stop, 2)
    bits += "0" * (-len(bits) % 32)
    return b"ajkg\x02" + int(bits, 2).to_bytes(len(bits) // 8)


def tracks(*recordings, second_late_by=0):
    """A Matroska file with a lossless track for each (samples, rate)."""
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as output:
        added = [output.add_stream("flac", rate, layout="mono") for _, rate in recordings]
        for track, (samples, rate) in zip(added, recordings, strict=True):
            frame = av.AudioFrame.from_ndarray(pcm16(samples)[None], "s16", "mono")
            frame.sample_rate, frame.pts = rate, second_late_by * (track.index == 1)
            output.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()


class Pipe(io.BytesIO):
    def seekable(self):
        return False
