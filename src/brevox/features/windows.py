"""Statistics over a window that slides along the frames and is cut short at the edges."""

import numpy as np

from brevox.core.arrays import Array


def sliding_mean(values: Array, behind: int, ahead: int) -> Array:
    count = len(values)
    totals = np.zeros((count + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, dtype=np.float64, out=totals[1:])
    first = np.maximum(np.arange(count) - behind, 0)
    stop = np.minimum(np.arange(count) + ahead + 1, count)
    means: Array = ((totals[stop] - totals[first]).T / (stop - first)).T
    return means


def sliding_max(values: Array, behind: int, ahead: int) -> Array:
    """Doubles the covered span on each pass, so the cost is logarithmic in the window."""
    peaks = np.concatenate([np.full(behind, -np.inf), values, np.full(ahead, -np.inf)])
    covered, window = 1, behind + ahead + 1
    while covered < window:
        step = min(covered, window - covered)
        peaks = np.maximum(peaks[:-step], peaks[step:])
        covered += step
    return peaks
