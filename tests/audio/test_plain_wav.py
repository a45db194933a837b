"""The short way through 16-bit WAV, against FFmpeg's."""

import io
import wave
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from brevox.audio.blocks import BLOCK_SAMPLES
from brevox.audio.containers import decode_container
from brevox.audio.decode import decode
from brevox.audio.plain_wav import decode_plain_wav
from brevox.audio.view import View
from brevox.core.errors import UnreadableAudio


def wav(length, channels, rate=16000):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, 2, rate, 0, "NONE", ""))
        writer.writeframes(np.random.default_rng(length).bytes(2 * channels * length))
    return file.getvalue()


def view(content):
    return View(io.BytesIO(content), "a.wav")


def joined(blocks):
    samples, rates, _ = zip(*blocks, strict=True)
    return np.hstack(samples).tolist(), set(rates)


@given(st.integers(1, 3000), st.integers(1, 2), st.integers(4000, 96000))
@example(2 * BLOCK_SAMPLES + 1, 2, 44100)
@example(2 * BLOCK_SAMPLES, 1, 8000)
def test_the_samples_are_ffmpegs(length, channels, rate):
    content = wav(length, channels, rate)
    wanted = joined(decode_container(view(content), None, promptly=False))
    assert joined(decode_plain_wav(view(content))) == wanted


def test_a_file_that_hands_over_odd_scraps_loses_nothing():
    class Grudging(io.BytesIO):
        def read(self, size):
            return super().read(min(size, 333))

    content = wav(5000, 2)
    assert joined(decode(Grudging(content))) == joined(decode(io.BytesIO(content)))


@pytest.mark.parametrize(
    ("trailer", "more"),
    [(b"LIST\0\0\0\0", 0), (b"bext\2\0\0\0ab", 0), (b"data\0\0\0\0", 0), (b"data\4\0\0\0abcd", 2)],
)
def test_an_odd_chunk_after_the_samples_loses_none(trailer, more):
    body = wav(5000, 1)[8:] + trailer
    (samples,), _ = joined(decode(io.BytesIO(b"RIFF" + len(body).to_bytes(4, "little") + body)))
    assert [samples[:5000]] == joined(decode(io.BytesIO(wav(5000, 1))))[0]
    assert len(samples) == 5000 + more


def test_other_files_are_left_to_ffmpeg():
    plain = wav(100, 1)
    for content in (wav(0, 1), wav(100, 3), plain[:-2], plain + b"LIST\0\0\0\0", plain[:30]):
        assert decode_plain_wav(view(content)) is None


@given(st.integers(0, 43), st.integers(0, 255))
def test_a_damaged_header_gives_samples_in_range_or_a_refusal(place, byte):
    content = bytearray(wav(101, 2))
    content[place] = byte
    with suppress(UnreadableAudio):
        assert all(abs(block.samples).max() <= 1 for block in decode(io.BytesIO(content)))
