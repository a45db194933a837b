"""Filterbank energies and cepstra. The defaults are Kaldi's, without dither."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from brevox.core.arrays import Array, row_by_row
from brevox.core.devices import (
    Device,
    DeviceArray,
    Size,
    current_device,
    frames_of,
    namespace,
    to_numpy,
)
from brevox.core.errors import InputError
from brevox.core.parallel import blocks
from brevox.core.stage import Count, Fraction, Positive, Settings
from brevox.features.filters import Filters

FRAME_SECONDS = 0.01
INT16_SCALE = 32768.0
LOG_FLOOR = float(np.finfo(np.float32).eps)
_BLOCK_FRAMES = Size(cpu=1700, gpu=1 << 13)
# NumPy takes as long to start on a frame as to multiply it.
_WINDOWS_AT_ONCE = 8


class Spectra(NamedTuple):
    power: DeviceArray
    """(frames, FFT bins) after pre-emphasis, on the scale of int16 samples."""
    log_energy: DeviceArray
    """(frames,) before pre-emphasis and windowing."""


class Framing(Settings, frozen=True, kw_only=True):
    """Windows every 10 ms that lie wholly inside the signal."""

    sample_rate: Annotated[int, msgspec.Meta(ge=4000, le=48000, multiple_of=100)] = 16000
    window_ms: Annotated[float, msgspec.Meta(ge=10, le=100)] = 25.0
    window: Literal["povey", "hamming"] = "povey"
    preemphasis: Fraction = 0.97

    @property
    def length(self) -> int:
        return int(self.sample_rate * self.window_ms / 1000)

    @property
    def shift(self) -> int:
        return round(self.sample_rate * FRAME_SECONDS)

    @property
    def fft_size(self) -> int:
        return 1 << (self.length - 1).bit_length()

    @property
    def frequencies(self) -> Array:
        return np.fft.rfftfreq(self.fft_size, 1 / self.sample_rate)

    def apply(self, samples: ArrayLike, describe: Callable[[Spectra], DeviceArray]) -> Array:
        """`describe` of every frame. It gets blocks that fit the cache, on the current device."""
        stretches = self._stretches(samples)
        return np.concatenate([to_numpy(describe(self._spectra(one))) for one in stretches])

    def _stretches(self, samples: ArrayLike) -> list[Array]:
        """The samples of each block of frames. A signal without a frame gives one empty block."""
        signal = np.asarray(samples, np.float32, order="C")
        if signal.ndim != 1:
            raise InputError(f"samples must be mono, shaped (n,), not {signal.shape}")
        length, shift = self.length, self.shift
        parts = blocks((len(signal) - length) // shift + 1, _BLOCK_FRAMES.now)
        stretches = [
            signal[part.start * shift : (part.stop - 1) * shift + length] for part in parts
        ]
        return stretches or [signal[:0]]

    @row_by_row()
    def _spectra(self, stretch: Array) -> Spectra:
        device = current_device()
        if not len(stretch):
            return Spectra(device.empty((0, self.fft_size // 2 + 1)), device.empty((0,)))
        xp, (ones, windows), signal = device.xp, _windows(self, device), device.put(stretch)
        frames = frames_of(signal, self.length, self.shift)
        count, means = len(frames), xp.vecdot(frames, ones) / self.length
        log_energy = _log_energy(frames, means)
        # Frames overlap, so the signal is emphasised once. That leaves this share of a constant.
        kept, emphasised = 1 - self.preemphasis, self._emphasised(signal)
        padded = device.empty((count + -count % _WINDOWS_AT_ONCE, self.fft_size))
        xp.subtract(emphasised, kept * means[:, None], out=padded[:count])
        padded[:count, 0], padded[count:] = kept * (frames[:, 0] - means), 0
        runs = padded.reshape(-1, len(windows))
        runs *= windows
        # Only a normalised transform keeps NumPy in float32; the window makes up for it.
        spectrum = xp.fft.rfft(padded[:count], norm="forward").view(xp.float32)
        xp.square(spectrum, out=spectrum)
        return Spectra(spectrum[:, ::2] + spectrum[:, 1::2], log_energy)

    def _emphasised(self, signal: DeviceArray) -> DeviceArray:
        """Frames as long as the transform. The window cuts off what lies beyond each."""
        device, end = current_device(), len(signal)
        whole = device.empty((end + self.fft_size - self.length,))
        whole[0] = whole[end:] = 0
        device.xp.multiply(signal[:-1], -self.preemphasis, out=whole[1:end])
        whole[:end] += signal
        return frames_of(whole, self.fft_size, self.shift)


class Fbank(Settings, frozen=True, kw_only=True, tag_field="kind", tag="fbank"):
    """Log energies in triangular filters."""

    bins: Count = 23
    low_hz: Annotated[float, msgspec.Meta(ge=0)] = 20.0
    high_hz: Positive | None = None
    """None is half the sample rate."""
    scale: Literal["mel", "linear"] = "mel"
    range_db: Positive | None = None
    """Floor each filter this far under its frame's mean, so that rounding noise in an empty
    band, which depends on gain and file format, does not count."""

    @property
    def width(self) -> int:
        return self.bins

    def describe(self, spectra: Spectra, framing: Framing) -> DeviceArray:
        energies = _filters(self, framing).apply(spectra.power)
        if self.range_db is not None:
            energies += energies.mean(axis=1, keepdims=True) * 10 ** (-self.range_db / 10)
        return _log(energies)


class Mfcc(Fbank, frozen=True, kw_only=True, tag="mfcc"):
    """The liftered cosine transform of the filterbank."""

    cepstra: Count = 13
    """Counting the first column."""
    first: Literal["energy", "c0", "drop"] = "energy"

    def __post_init__(self) -> None:
        if self.cepstra > self.bins:
            raise InputError(f"{self.cepstra} cepstra need as many bins, not {self.bins}")

    @property
    def width(self) -> int:
        return self.cepstra - (self.first == "drop")

    def describe(self, spectra: Spectra, framing: Framing) -> DeviceArray:
        logs = super().describe(spectra, framing)
        cepstra = logs @ _beside(logs, _cosines(self.bins, self.cepstra))
        if self.first == "energy":
            cepstra[:, 0] = spectra.log_energy
        return cepstra[:, int(self.first == "drop") :]


def fbank(samples: ArrayLike, rate: int, settings: Fbank | None = None) -> Array:
    """(frames, bins) log filterbank energies of mono samples within ±1."""
    chosen, framing = settings or Fbank(), Framing(sample_rate=rate)
    return framing.apply(samples, lambda spectra: chosen.describe(spectra, framing))


def mfcc(samples: ArrayLike, rate: int, settings: Mfcc | None = None) -> Array:
    """(frames, cepstra) of mono samples within ±1."""
    return fbank(samples, rate, settings or Mfcc())


def _log_energy(frames: DeviceArray, means: DeviceArray) -> DeviceArray:
    xp = namespace(frames)
    squares = xp.vecdot(frames, frames)
    energies = squares - frames.shape[1] * means**2
    # Where an offset outweighs the sound, that difference has lost too many digits.
    (offset,) = xp.nonzero(16 * energies < squares)
    centred = frames[offset] - means[offset, None]
    energies[offset] = xp.vecdot(centred, centred)
    return _log(energies * INT16_SCALE**2)


def _log(energies: DeviceArray) -> DeviceArray:
    """In place."""
    energies[energies < LOG_FLOOR] = LOG_FLOOR
    return namespace(energies).log(energies, out=energies)


def _beside(array: DeviceArray, constant: Array) -> DeviceArray:
    return namespace(array).asarray(constant, device=array.device)


@cache
def _windows(framing: Framing, device: Device) -> tuple[DeviceArray, DeviceArray]:
    """A row of ones, and several windows end to end, each with zeros up to the FFT's size."""
    length = framing.length
    shape = np.hanning(length) ** 0.85 if framing.window == "povey" else np.hamming(length)
    scaled = np.pad(shape, (0, framing.fft_size - length)) * INT16_SCALE * framing.fft_size
    windows = np.tile(scaled, _WINDOWS_AT_ONCE)
    return device.put(np.ones(length), "float32"), device.put(windows, "float32")


@cache
def _filters(settings: Fbank, framing: Framing) -> Filters:
    def warp(hertz: ArrayLike) -> Array:
        return np.log1p(np.divide(hertz, 700)) if settings.scale == "mel" else np.asarray(hertz)

    nyquist = framing.sample_rate / 2
    high_hz = settings.high_hz or nyquist
    if not settings.low_hz < high_hz <= nyquist:
        raise InputError(
            f"filters from {settings.low_hz:g} to {high_hz:g} Hz do not fit "
            f"a sample rate of {framing.sample_rate} Hz"
        )
    edges, step = np.linspace(warp(settings.low_hz), warp(high_hz), settings.bins + 2, retstep=True)
    filters: Array = np.maximum(0, 1 - abs(warp(framing.frequencies)[:, None] - edges[1:-1]) / step)
    if not filters.any(axis=0).all():
        raise InputError(f"{settings.bins} bins leave some filters empty; use fewer")
    return Filters(filters)


@cache
def _cosines(bins: int, cepstra: int) -> Array:
    order = np.arange(cepstra)
    basis = np.sqrt(2 / bins) * np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, order))
    basis[:, 0] /= np.sqrt(2)
    liftered: Array = basis * (1 + 11 * np.sin(np.pi * order / 22))
    return liftered.astype(np.float32)
