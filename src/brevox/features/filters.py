"""A bank of filters, each of which covers only a few neighbouring frequencies."""

import numpy as np

from brevox.core.arrays import Array
from brevox.core.devices import DeviceArray, namespace

# BLAS multiplies by eight columns faster than by seven, so the last group may overlap another.
_GROUP = 8


class Filters:
    """Each group of filters reads only its own frequencies, which halves the time."""

    def __init__(self, weights: Array) -> None:
        """`weights` is (frequencies, filters)."""
        self._count, self._groups = weights.shape[1], []
        for first in range(0, self._count, _GROUP):
            stop = min(first + _GROUP, self._count)
            columns = slice(max(stop - _GROUP, 0), stop)
            covered = np.flatnonzero(weights[:, columns].any(axis=1))
            rows = slice(covered[0], covered[-1] + 1)
            self._groups.append((rows, columns, weights[rows, columns].astype(np.float32)))

    def apply(self, power: DeviceArray) -> DeviceArray:
        """(frames, frequencies) to (frames, filters)."""
        xp, place = namespace(power), power.device
        energies = xp.empty((len(power), self._count), dtype=power.dtype, device=place)
        for rows, columns, weights in self._groups:
            xp.matmul(power[:, rows], xp.asarray(weights, device=place), out=energies[:, columns])
        return energies
