"""Statistics over a window that slides along the frames and is cut short at the edges."""

import numpy as np

from brevox.core.arrays import Array
from brevox.core.parallel import blocks

_BLOCK_FRAMES = 2048


def sliding_mean(values: Array, behind: int, ahead: int) -> Array:
    """In the precision of `values`, or in single precision if they are flags."""
    count, dtype = len(values), np.result_type(values, np.float32)
    if 0 < count <= min(behind, ahead) + 1:
        return np.full(values.shape, values.sum(axis=0, dtype=np.float64) / count, dtype)
    behind, ahead = min(behind, count), min(ahead, count)
    window = behind + ahead + 1
    padded = np.zeros((count + window - 1, *values.shape[1:]), dtype)
    padded[behind : behind + count] = values
    means = np.zeros(values.shape, dtype)
    for part in blocks(count, max(_BLOCK_FRAMES, window)):
        _add_windows(means[part], padded[part.start : part.stop + window - 1], window)
    frame = np.arange(count, dtype=np.int32)
    sizes = np.minimum(frame, behind) + np.minimum(frame[::-1], ahead) + 1
    np.divide(means.T, sizes.astype(dtype), out=means.T)
    return means


def _add_windows(totals: Array, sums: Array, window: int) -> None:
    """From sums of 1, 2, 4... frames. Running totals would be slower, and need double precision."""
    covered, span = 0, 1
    while True:
        if window & span:
            totals += sums[covered : covered + len(totals)]
            covered += span
        if covered == window:
            return
        sums = sums[:-span] + sums[span:]
        span *= 2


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
