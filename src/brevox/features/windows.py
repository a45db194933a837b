"""Statistics over a window that slides along the frames and is cut short at the edges."""

import numpy as np

from brevox.core.arrays import Array


def sliding_mean(values: Array, behind: int, ahead: int) -> Array:
    count = len(values)
    if 0 < count <= min(behind, ahead) + 1:
        return np.full(values.shape, values.sum(axis=0, dtype=np.float64) / count)
    totals = np.zeros((count + 1, *values.shape[1:]))
    totals[1:] = values
    # Each sum waits for the last, so two columns at once, as complex numbers, take no longer.
    lanes = totals.view(complex) if totals.ndim == 2 and totals.shape[1] % 2 == 0 else totals
    np.add.accumulate(lanes, out=lanes)
    frame = np.arange(count)
    first, stop = np.maximum(frame - behind, 0), np.minimum(frame + (ahead + 1), count)
    means: Array = totals.take(stop, axis=0)
    means -= totals.take(first, axis=0)
    np.divide(means.T, stop - first, out=means.T)
    return means


def sliding_max(values: Array, behind: int, ahead: int) -> Array:
    """Doubles the covered span on each pass, so the cost is logarithmic in the window."""
    if 0 < len(values) <= min(behind, ahead) + 1:
        return np.full(len(values), values.max(), np.float64)
    peaks = np.full(behind + len(values) + ahead, -np.inf)
    peaks[behind : behind + len(values)] = values
    covered, window = 1, behind + ahead + 1
    while covered < window:
        step = min(covered, window - covered)
        peaks = np.maximum(peaks[:-step], peaks[step:])
        covered += step
    return peaks
