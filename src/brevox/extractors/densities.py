"""From log densities, (frames, components), to each one's share of its frame's largest.

Of a large mixture, some twenty Gaussians hold all but 0.003 % of a frame. Without the rest
there is next to no `exp`, and the weighted sums are sparse products. Small mixtures and GPUs
gain nothing by that.
"""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from itertools import accumulate, pairwise

import numpy as np

from brevox.core.arrays import Array
from brevox.core.devices import DeviceArray, namespace

_LEAST_SPARSE_COMPONENTS = 192
_LOG_NEGLIGIBLE = np.float32(np.log(1e-5))
# Smaller shares become denormal numbers, on which matrix products crawl.
_LOG_SMALLEST = -40.0


def relative_densities(logs: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
    """The shares, as an array or a SciPy sparse array, and the log of each row's largest, (n, 1).

    `logs` is overwritten.
    """
    xp = namespace(logs)
    peaks = xp.take_along_axis(logs, xp.argmax(logs, axis=1, keepdims=True), axis=1)
    if xp is np and logs.shape[1] >= _LEAST_SPARSE_COMPONENTS and _has_scipy():
        return _sparse(logs, peaks), peaks
    logs -= peaks
    return xp.exp(xp.clip(logs, _LOG_SMALLEST, 0.0, out=logs), out=logs), peaks


def weighted_sums(shares: DeviceArray, values: DeviceArray, lengths: Sequence[int]) -> DeviceArray:
    """`shares.T @ values` of each run of so many frames: (runs, components, width)."""
    edges = [0, *accumulate(lengths)]
    if not hasattr(shares, "indptr"):
        return namespace(values).stack([shares[a:b].T @ values[a:b] for a, b in pairwise(edges)])
    from scipy.sparse import csc_array

    # Each run gets components of its own, so that one product serves them all.
    frames, components = shares.shape
    offsets = np.repeat(np.arange(len(lengths)) * components, np.diff(shares.indptr[edges]))
    parts = shares.data, shares.indices + offsets, shares.indptr
    sums = csc_array(parts, shape=(len(lengths) * components, frames)) @ values
    return sums.reshape(len(lengths), components, -1)


def _sparse(logs: Array, peaks: Array) -> DeviceArray:
    from scipy.sparse import csr_array

    frames, components = logs.shape
    cells = _few_true(logs >= peaks + _LOG_NEGLIGIBLE)
    rows = cells // components
    shares = np.exp(logs.take(cells) - peaks.take(rows))
    starts = cells.searchsorted(np.arange(frames + 1) * components)
    return csr_array((shares, cells - rows * components, starts), shape=logs.shape)


def _few_true(flags: Array) -> Array:
    """`np.flatnonzero`, which is twice as fast once the empty runs of eight are gone."""
    packed = np.packbits(flags)
    runs = np.flatnonzero(packed != 0)
    places = np.flatnonzero(np.unpackbits(packed.take(runs)).view(bool))
    return runs.take(places >> 3) * 8 + (places & 7)


@cache
def _has_scipy() -> bool:
    """The base install lacks it."""
    return find_spec("scipy") is not None
