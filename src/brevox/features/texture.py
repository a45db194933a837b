"""How fast and how far the spectrum moves, which tells speech from tones, noise and music."""

import numpy as np

from brevox.core.arrays import Array
from brevox.features.levels import TELEPHONE_BANDS

_LAGS = (1, 3, 8)
# The level, the tilt, and ever finer detail of the spectrum.
_DETAIL_STARTS = [0, 1, 2, 4, 8]
_RANGE_DB = 50


def texture(levels: Array, is_speech: Array) -> Array:
    """Log energies of the telephone band's changes, by lag and by spectral detail."""
    bands = levels[:, 1:][:, TELEPHONE_BANDS]
    order = np.arange(bands.shape[1])
    cosines = np.sqrt(2 / len(order)) * np.cos(np.pi / len(order) * np.outer(order + 0.5, order))
    shape = np.maximum(bands, bands.max(axis=1, keepdims=True) - _RANGE_DB) @ cosines
    energies = [shape[is_speech].var(axis=0)]
    for lag in _LAGS:
        moved = np.roll(shape, lag, axis=0) - shape
        counted = (is_speech | np.roll(is_speech, lag))[lag:]
        energies.append(np.square(moved[lag:][counted]).sum(axis=0) / max(1, counted.sum()))
    energies.append(np.square(shape[is_speech]).mean(axis=0) * (order >= _DETAIL_STARTS[3]))
    return np.log(np.add.reduceat(energies, _DETAIL_STARTS, axis=1) + 0.01).ravel()
