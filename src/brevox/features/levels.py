"""Levels in coarse bands, and the bandwidth and signal-to-noise ratio that they reveal."""

from functools import cache

import numpy as np

from brevox.core.arrays import Array
from brevox.features.filters import Filters
from brevox.features.spectral import Framing, Spectra
from brevox.features.windows import sliding_max

BAND_HZ = 250
SILENCE_DB = -40.0
"""Far below one step of 16-bit audio, which is near 20 dB here."""
MAX_SNR_DB = 50.0

TELEPHONE_BANDS = slice(1, 14)
_FIRST_WIDE_BAND = 17
_AUDIBLE_RANGE_DB = 45.0
_LOG_PER_DB = np.float32(np.log(10) / 10)
NARROWNESS_REACH = 400, 150
"""In frames behind and ahead."""


def band_count(framing: Framing) -> int:
    return framing.sample_rate // 2 // BAND_HZ


def band_levels(spectra: Spectra, framing: Framing) -> Array:
    """(frames, 1 + bands) in dB: first the telephone band's level, then each band's."""
    return _decibels(_bands(framing).apply(spectra.power) + 10 ** (SILENCE_DB / 10 - 1))


def speech_power(levels: Array, is_speech: Array) -> Array:
    """Each band's power, summed over the speech."""
    return np.asarray(_power(levels[is_speech, 1:]).sum(axis=0, dtype=np.float64))


def sounding_levels(levels: Array, is_speech: Array) -> Array:
    """The telephone bands of the frames that are not digital silence."""
    return np.asarray(levels[:, 1:][(levels[:, 0] > SILENCE_DB) | is_speech, TELEPHONE_BANDS])


def noise_rank(frames: int) -> int:
    """Each band's noise is its quietest tenth of frames, which works even without a pause,
    because no sound of speech fills every band."""
    return frames // 10


def bandwidth_and_snr(speech: Array, noise_db: Array) -> tuple[float, float]:
    """The highest frequency that carries speech, in Hz, and the speech-to-noise ratio in dB,
    from the speech's mean power in every band and the noise's level in the telephone bands."""
    snr_db = 10 * np.log10(speech[TELEPHONE_BANDS].sum() / _power(noise_db).sum())
    # A soft count of the bands up to the last audible one keeps the measure continuous.
    best_above = np.maximum.accumulate(speech[::-1])[::-1]
    audible = best_above / (best_above + best_above[0] * 10 ** (-_AUDIBLE_RANGE_DB / 10))
    return float(BAND_HZ * audible.sum()), min(max(float(snr_db), 0.0), MAX_SNR_DB)


def voice_band_level(levels: Array) -> Array:
    """Each frame's level from 250 to 1000 Hz, in dB."""
    return _decibels(_power(_by_band(levels[:, 2:5])).sum(axis=0))


def narrowness(levels: Array) -> Array:
    """For each frame, 1 if nothing nearby reaches beyond a telephone line's band, else 0,
    with a ramp between. Looks a bounded time ahead, and ignores gain."""
    bands = levels[:, 1:]
    if bands.shape[1] <= _FIRST_WIDE_BAND:
        return np.ones(len(bands))
    inside, beyond = (
        sliding_max(_by_band(part).max(axis=0), *NARROWNESS_REACH)
        for part in (bands[:, TELEPHONE_BANDS], bands[:, _FIRST_WIDE_BAND:])
    )
    return np.asarray((0.5 + (inside - beyond - _AUDIBLE_RANGE_DB) / 6).clip(0, 1))


def _power(levels_db: Array) -> Array:
    return np.asarray(np.exp(levels_db * _LOG_PER_DB))


def _decibels(power: Array) -> Array:
    """NumPy's natural logarithm is four times as fast as its decimal one."""
    return np.asarray(np.log(power) / _LOG_PER_DB)


def _by_band(levels: Array) -> Array:
    """NumPy reduces a few long rows many times faster than many short ones."""
    return np.ascontiguousarray(levels.T)


@cache
def telephone_mask(framing: Framing) -> Array:
    return np.interp(framing.frequencies, [280, 360, 3250, 3400], [0, 1, 1, 0]).astype(np.float32)


@cache
def _bands(framing: Framing) -> Filters:
    member = (framing.frequencies // BAND_HZ)[:, None] == np.arange(band_count(framing))
    # Undo most pre-emphasis in the telephone band, where it would favour hiss over voice.
    emphasis = abs(
        1 - framing.preemphasis * np.exp(-2j * np.pi * framing.frequencies / framing.sample_rate)
    )
    telephone = member[:, TELEPHONE_BANDS].any(axis=1) * 0.25 / np.maximum(emphasis, 0.25)
    return Filters(np.column_stack([telephone, member]))
