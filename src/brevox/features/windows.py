"""Statistics over a window that slides along the frames and is cut short at the edges."""

import numpy as np

from brevox.core.arrays import Array


def sliding_mean(values: Array, behind: int, ahead: int) -> Array:
    count, window = len(values), behind + ahead + 1
    if 0 < count <= min(behind, ahead) + 1:
        return np.broadcast_to(values.mean(axis=0, dtype=np.float64), values.shape)
    totals = np.zeros((count + window, *values.shape[1:]))
    np.cumsum(values, axis=0, dtype=np.float64, out=totals[behind + 1 : behind + 1 + count])
    totals[behind + 1 + count :] = totals[behind + count]
    means: Array = totals[window:] - totals[:count]
    frame = np.arange(count)
    np.divide(means.T, np.minimum(frame, behind) + np.minimum(frame[::-1], ahead) + 1, out=means.T)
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
