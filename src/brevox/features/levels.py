"""Levels in coarse bands, and the bandwidth and signal-to-noise ratio that they reveal."""

from functools import cache

import numpy as np

from brevox.core.arrays import Array
from brevox.features.spectral import Framing, Spectra
from brevox.features.windows import sliding_max

BAND_HZ = 250
SILENCE_DB = -40.0
"""Far below one step of 16-bit audio, which is near 20 dB here."""
MAX_SNR_DB = 50.0

TELEPHONE_BANDS = slice(1, 14)
_FIRST_WIDE_BAND = 17
_AUDIBLE_RANGE_DB = 45.0
_NEARBY_FRAMES = 400, 150


def band_count(framing: Framing) -> int:
    return framing.sample_rate // 2 // BAND_HZ


def band_levels(spectra: Spectra, framing: Framing) -> Array:
    """(frames, 1 + bands) in dB: first the telephone band's level, then each band's."""
    levels: Array = 10 * np.log10(spectra.power @ _bands(framing) + 10 ** (SILENCE_DB / 10 - 1))
    return levels


def bandwidth_and_snr(levels: Array, is_speech: Array) -> tuple[float, float]:
    """The highest frequency that carries speech, in Hz, and the speech-to-noise ratio in dB.

    Each band's noise is its quietest tenth of frames, which works even without a pause,
    because no sound of speech fills every band.
    """
    power = np.exp(levels[:, 1:] * np.float32(np.log(10) / 10))
    sounding = power[(levels[:, 0] > SILENCE_DB) | is_speech]
    tenth = len(sounding) // 10
    noise = np.partition(sounding, tenth, axis=0)[tenth]
    speech = power[is_speech].mean(axis=0, dtype=np.float64)
    snr_db = 10 * np.log10(speech[TELEPHONE_BANDS].sum() / noise[TELEPHONE_BANDS].sum())
    # A soft count of the bands up to the last audible one keeps the measure continuous.
    best_above = np.maximum.accumulate(speech[::-1])[::-1]
    audible = best_above / (best_above + best_above[0] * 10 ** (-_AUDIBLE_RANGE_DB / 10))
    return float(BAND_HZ * audible.sum()), float(np.clip(snr_db, 0, MAX_SNR_DB))


def voice_band_level(levels: Array) -> Array:
    """Each frame's level from 250 to 1000 Hz, in dB."""
    return np.asarray(10 * np.log10((10 ** (levels[:, 2:5] / 10)).sum(axis=1)))


def narrowness(levels: Array) -> Array:
    """For each frame, 1 if nothing nearby reaches beyond a telephone line's band, else 0,
    with a ramp between. Looks a bounded time ahead, and ignores gain."""
    bands = levels[:, 1:]
    if bands.shape[1] <= _FIRST_WIDE_BAND:
        return np.ones(len(bands))
    inside, beyond = (
        sliding_max(part.max(axis=1), *_NEARBY_FRAMES)
        for part in (bands[:, TELEPHONE_BANDS], bands[:, _FIRST_WIDE_BAND:])
    )
    return np.asarray(np.clip(0.5 + (inside - beyond - _AUDIBLE_RANGE_DB) / 6, 0, 1))


@cache
def telephone_mask(framing: Framing) -> Array:
    return np.interp(framing.frequencies, [280, 360, 3250, 3400], [0, 1, 1, 0]).astype(np.float32)


@cache
def _bands(framing: Framing) -> Array:
    member = (framing.frequencies // BAND_HZ)[:, None] == np.arange(band_count(framing))
    # Undo most pre-emphasis in the telephone band, where it would favour hiss over voice.
    emphasis = abs(
        1 - framing.preemphasis * np.exp(-2j * np.pi * framing.frequencies / framing.sample_rate)
    )
    telephone = member[:, TELEPHONE_BANDS].any(axis=1) * 0.25 / np.maximum(emphasis, 0.25)
    return np.column_stack([telephone, member]).astype(np.float32)
