"""Time derivatives of features, as Kaldi's add-deltas computes them."""

from collections.abc import Sequence

import numpy as np

from brevox.core.arrays import Array

HALF_WINDOW = 2


def add_deltas(features: Array, widths: Sequence[int] | None = None) -> Array:
    """Append deltas of the first `widths[0]` columns, double deltas of `widths[1]`, and so on.

    By default every column gets both. The first and last frames repeat beyond the edges.
    """
    if widths is None:
        widths = [features.shape[1]] * 2
    count, margin = len(features), HALF_WINDOW * len(widths)
    if count == 0:
        return np.empty((0, features.shape[1] + sum(widths)), features.dtype)
    derivative = features[np.arange(-margin, count + margin).clip(0, count - 1)]
    columns = [features]
    for width in widths:
        near, far = derivative[3:-1] - derivative[1:-3], derivative[4:] - derivative[:-4]
        derivative = 0.1 * near + 0.2 * far
        margin -= HALF_WINDOW
        columns.append(derivative[margin : margin + count, :width])
    return np.concatenate(columns, axis=1)
