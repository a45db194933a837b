"""Simulated rooms, microphones, noise and telephone lines, for training."""

from collections.abc import Sequence
from dataclasses import dataclass

import av
import numpy as np
import scipy  # It loads its slow `signal` package on first use.
import soxr

from brevox.core.arrays import Array

TELEPHONE_RATE = 8000
_CODECS = {"pcm_mulaw": 0.4, "pcm_alaw": 0.2, "g726": 0.15, None: 0.25}


def change_speed(samples: Array, speed: float) -> Array:
    """Playing faster raises pitch and formants together, which makes a new voice."""
    return samples if speed == 1 else np.asarray(soxr.resample(samples, speed, 1))


@dataclass(frozen=True)
class Channel:
    """A room, its noise, a microphone and a line, in that order. None leaves one out."""

    rate: int
    room: Array | None
    snr_db: float | None
    noise_colour: Array | None
    """A filter for white noise; None stands for babble."""
    microphone: Array | None
    line: Array | None
    codec: str | None

    @classmethod
    def draw(cls, rate: int, rng: np.random.Generator) -> "Channel":
        """A random channel with at least one of the four effects."""
        chosen = np.zeros(4, bool)
        while not chosen.any():
            chosen = rng.random(4) < [0.3, 0.3, 0.4, 0.3]
        has_room, has_noise, has_microphone, has_line = chosen
        return cls(
            rate,
            room=_room(rate, rng) if has_room else None,
            snr_db=rng.uniform(3, 25) if has_noise else None,
            noise_colour=_noise_colour(rate, rng) if rng.random() < 0.75 else None,
            microphone=_microphone(rate, rng) if has_microphone else None,
            line=_line(rate, rng) if has_line else None,
            codec=list(_CODECS)[rng.choice(len(_CODECS), p=list(_CODECS.values()))],
        )

    def apply(self, samples: Array, rng: np.random.Generator, voices: Sequence[Array]) -> Array:
        """`samples` through the channel, at their old level. `voices` make the babble."""
        if len(samples) == 0:
            return samples.astype(np.float32)
        level = _rms(samples)
        if self.room is not None:
            samples = scipy.signal.oaconvolve(samples, self.room)[: len(samples)]
        if self.snr_db is not None:
            noise = self._noise(len(samples), rng, voices)
            samples = samples + noise * (_rms(samples) / _rms(noise) * 10 ** (-self.snr_db / 20))
        if self.microphone is not None:
            samples = scipy.signal.oaconvolve(samples, self.microphone, "same")
        if self.line is not None:
            narrow = soxr.resample(
                scipy.signal.oaconvolve(samples, self.line, "same"), self.rate, TELEPHONE_RATE
            )
            if self.codec is not None:
                narrow = _through_codec(
                    narrow * (rng.uniform(0.005, 0.1) / _rms(narrow)), self.codec
                )
            samples = soxr.resample(narrow, TELEPHONE_RATE, self.rate)
        return (samples * (level / _rms(samples))).astype(np.float32)

    def _noise(self, length: int, rng: np.random.Generator, voices: Sequence[Array]) -> Array:
        if self.noise_colour is not None or not voices:
            white = rng.standard_normal(length, np.float32)
            colour = self.noise_colour
            return white if colour is None else scipy.signal.oaconvolve(white, colour, "same")
        babble = np.zeros(length, np.float32)
        for index in rng.integers(len(voices), size=rng.integers(4, 10)):
            voice = voices[index]
            babble += np.resize(np.roll(voice, rng.integers(len(voice))), length) / _rms(voice)
        return babble


def _rms(samples: Array) -> float:
    return float(np.sqrt(samples @ samples / len(samples))) + 1e-12


def _filter(rate: int, gain_db: Array) -> Array:
    """A linear-phase filter with the given gains at `_grid(rate)`."""
    taps: Array = scipy.signal.firwin2(
        len(gain_db), _grid(rate), 10 ** (gain_db / 20), window="blackman", fs=rate
    )
    return taps.astype(np.float32)


def _grid(rate: int) -> Array:
    return np.linspace(0, rate / 2, 513)


def _band_db(rate: int, low_hz: float, high_hz: float, order: int) -> Array:
    """The response of Butterworth high-pass and low-pass filters in series."""
    hertz = _grid(rate).clip(1)
    loss = (1 + (low_hz / hertz) ** (2 * order)) * (1 + (hertz / high_hz) ** (2 * order))
    gain_db: Array = -10 * np.log10(loss)
    return gain_db


def _bumps_db(rate: int, rng: np.random.Generator, spread_db: float) -> Array:
    octaves = np.log2(_grid(rate) + 100)
    knots = np.linspace(octaves[0], octaves[-1], rng.integers(3, 12))
    return np.asarray(np.interp(octaves, knots, rng.normal(0, spread_db, len(knots))))


def _microphone(rate: int, rng: np.random.Generator) -> Array:
    # Besides gentle slopes, some have the steep edges of a codec or a low sample rate.
    order = int(rng.choice([1, 2, 3, 4, 30]))
    band = _band_db(rate, rng.uniform(20, 250), rng.uniform(3500, 12000), order)
    return _filter(rate, band + _bumps_db(rate, rng, 4))


def _line(rate: int, rng: np.random.Generator) -> Array:
    # Some lines only resample, and so keep the bass.
    low_hz = rng.uniform(200, 380) if rng.random() < 0.8 else 20
    order = int(rng.choice([2, 4, 8, 30]))
    return _filter(rate, _band_db(rate, low_hz, rng.uniform(3200, 3900), order))


def _noise_colour(rate: int, rng: np.random.Generator) -> Array:
    slope_db_per_octave = np.clip(rng.uniform(-7, 2), -6, 0)
    tilt = slope_db_per_octave * np.log2(_grid(rate) / 100 + 1)
    return _filter(rate, tilt + _bumps_db(rate, rng, max(0, rng.uniform(-2, 4))))


def _room(rate: int, rng: np.random.Generator) -> Array:
    """The direct sound, a few early echoes, and a tail whose treble dies first."""
    reverberation_seconds = rng.uniform(0.15, 1.0)
    time = np.arange(int(reverberation_seconds * rate)) / rate
    decay = 10 ** (-3 * time / reverberation_seconds) * (time > rng.uniform(0.002, 0.02))
    white = rng.standard_normal(len(time))
    dull = scipy.signal.oaconvolve(white, _filter(rate, _band_db(rate, 1, 1500, 1)), "same")
    tail = (dull + (white - dull) * decay ** rng.uniform(0, 1)) * decay
    echoes = rng.integers(rate // 500, rate // 12, size=rng.integers(0, 7))
    tail[echoes] += rng.normal(0, 0.5, len(echoes)) * np.linalg.norm(tail)
    direct_to_reverberant_db = rng.uniform(-6, 12)
    response: Array = tail * 10 ** (-direct_to_reverberant_db / 20) / np.linalg.norm(tail)
    response[0] = 1
    return response.astype(np.float32)


def _through_codec(samples: Array, codec: str) -> Array:
    encoder, decoder = av.CodecContext.create(codec, "w"), av.CodecContext.create(codec, "r")
    assert isinstance(encoder, av.AudioCodecContext)
    assert isinstance(decoder, av.AudioCodecContext)
    for context in (encoder, decoder):
        context.sample_rate, context.layout, context.format = TELEPHONE_RATE, "mono", "s16"
    decoder.options = {"bits_per_coded_sample": "4"} if codec == "g726" else {}
    pcm = (samples.clip(-1, 1) * 32767).astype(np.int16)
    frame = av.AudioFrame.from_ndarray(pcm[None], "s16", "mono")
    frame.sample_rate = TELEPHONE_RATE
    packets = [*encoder.encode(frame), *encoder.encode(None)]
    decoded = [frame.to_ndarray()[0] for packet in packets for frame in decoder.decode(packet)]
    return np.asarray(np.concatenate(decoded)[: len(samples)] / 32768, np.float32)
