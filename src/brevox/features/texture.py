"""How fast and how far the spectrum moves, which tells speech from tones, noise and music."""

import numpy as np

from brevox.core.arrays import Array
from brevox.features.levels import SILENCE_DB, TELEPHONE_BANDS

LAGS = (1, 3, 8)
# The level, the tilt, and ever finer detail of the spectrum.
_DETAIL_STARTS = [0, 1, 2, 4, 8]
_RANGE_DB = 50
_ORDER = np.arange(TELEPHONE_BANDS.stop - TELEPHONE_BANDS.start)
_COSINES = np.sqrt(2 / len(_ORDER)) * np.cos(np.pi / len(_ORDER) * np.outer(_ORDER, _ORDER + 0.5))


def texture_sums(levels: Array, is_speech: Array, first: int = 0) -> Array:
    """Sums over the frames from `first` on, which add across stretches of one segment.

    The rows hold the spectrum's shape, its square, and its squared change at each lag.
    The last column counts the frames.
    """
    bands = np.ascontiguousarray(levels[:, 1:][:, TELEPHONE_BANDS].T)
    shape = np.maximum(bands, bands.max(axis=0) - _RANGE_DB).T @ _COSINES.T
    spoken = is_speech[first:]
    terms = [(spoken, shape[first:]), (spoken, np.square(shape[first:]))]
    # The step to digital silence would outweigh all that the speech does.
    sounds = levels[:, 0] > SILENCE_DB
    for lag in LAGS:
        now, before = slice(max(first, lag), None), slice(max(first - lag, 0), -lag)
        counted = (is_speech[now] | is_speech[before]) & sounds[now] & sounds[before]
        terms.append((counted, np.square(shape[now] - shape[before])))
    sums = np.empty((len(terms), len(_ORDER) + 1))
    for row, (counted, values) in zip(sums, terms, strict=True):
        row[:-1], row[-1] = counted.astype(np.float64) @ values, np.count_nonzero(counted)
    return sums


def texture(sums: Array) -> Array:
    """Log energies of the telephone band's changes, by lag and by spectral detail."""
    means = sums[:, :-1] / np.maximum(sums[:, -1:], 1)
    shape, square, *changes = means
    energies = [square - shape**2, *changes, square * (_DETAIL_STARTS[3] <= _ORDER)]
    return np.log(np.add.reduceat(energies, _DETAIL_STARTS, axis=1) + 0.01).ravel()
