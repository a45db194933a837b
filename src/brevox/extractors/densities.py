"""From log densities to posteriors. Both are (components, frames), as NumPy likes long rows.

Of a large mixture, some twenty Gaussians hold all but 0.003 % of a frame. Without the rest
there is next to no `exp`, and the weighted sums are sparse products. Small mixtures and GPUs
gain nothing by that.
"""

import math
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from itertools import accumulate, pairwise

import numpy as np

from brevox.core.arrays import Array
from brevox.core.devices import DeviceArray, namespace

_LEAST_SPARSE_COMPONENTS = 192
NEGLIGIBLE = 1e-5
# Smaller shares become denormal numbers, on which matrix products crawl.
_LOG_SMALLEST = -40.0


def posteriors_of(logs: DeviceArray, negligible: float) -> tuple[DeviceArray, DeviceArray]:
    """An array or a SciPy sparse array, and each frame's log-likelihood. `logs` is overwritten.

    Densities under a `negligible` share of their frame's largest may be left out.
    """
    xp = namespace(logs)
    peaks = xp.max(logs, axis=0)
    if xp is np and len(logs) >= _LEAST_SPARSE_COMPONENTS and _has_scipy():
        posteriors, totals = _sparse(logs, peaks, negligible)
    else:
        logs -= peaks
        posteriors = xp.exp(xp.clip(logs, _LOG_SMALLEST, 0.0, out=logs), out=logs)
        totals = xp.sum(posteriors, axis=0)
        posteriors /= totals
    return posteriors, peaks + xp.log(totals)


def weighted_sums(
    posteriors: DeviceArray, values: DeviceArray, lengths: Sequence[int]
) -> DeviceArray:
    """`posteriors @ values` of each run of so many frames: (runs, components, width)."""
    edges = [0, *accumulate(lengths)]
    if not hasattr(posteriors, "indptr"):
        parts = [posteriors[:, a:b] @ values[a:b] for a, b in pairwise(edges)]
        return namespace(values).stack(parts)
    from scipy.sparse import csr_array

    # Each component's row is split at the edges, so that one product serves every run.
    components, frames = posteriors.shape
    if len(lengths) > 1:
        firsts = np.arange(components) * frames
        cells = posteriors.indices + firsts.repeat(np.diff(posteriors.indptr))
        starts = np.append(cells.searchsorted(firsts[:, None] + edges[:-1]), len(cells))
        shape = components * len(lengths), frames
        posteriors = csr_array((posteriors.data, posteriors.indices, starts), shape=shape)
    return (posteriors @ values).reshape(components, len(lengths), -1).swapaxes(0, 1)


def _sparse(logs: Array, peaks: Array, negligible: float) -> tuple[DeviceArray, Array]:
    from scipy.sparse import csr_array

    components, frames = logs.shape
    cells = _few_true(logs >= peaks + math.log(negligible))
    columns = cells - cells // frames * frames
    shares = np.exp(logs.take(cells) - peaks.take(columns))
    totals = np.bincount(columns, shares, frames).astype(np.float32)
    shares /= totals.take(columns)
    starts = cells.searchsorted(np.arange(components + 1) * frames)
    return csr_array((shares, columns, starts), shape=logs.shape), totals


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
