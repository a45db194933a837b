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
    orders = zip(derivatives(features, len(widths)), [None, *widths], strict=True)
    return np.concatenate([order[:, :width] for order, width in orders], axis=1)


def derivatives(features: Array, count: int) -> list[Array]:
    """The features, then their first `count` derivatives."""
    length, margin = len(features), HALF_WINDOW * count
    if length == 0:
        return [features] * (count + 1)
    derivative = np.concatenate([features[:1]] * margin + [features] + [features[-1:]] * margin)
    orders = [derivative[margin : margin + length]]
    for _ in range(count):
        near, far = derivative[3:-1] - derivative[1:-3], derivative[4:] - derivative[:-4]
        derivative = 0.1 * near + 0.2 * far
        margin -= HALF_WINDOW
        orders.append(derivative[margin : margin + length])
    return orders
