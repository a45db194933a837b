"""The noise in each band of a stream, from a summary of fixed size."""

import numpy as np

from brevox.core.arrays import Array
from brevox.features.levels import TELEPHONE_BANDS, noise_rank

STEP_DB = 0.01
# From under digital silence to 60 dB over full scale.
_LOWEST_DB = -51.0
_GROUPS, _GROUP_BINS = 200, 128
_BANDS = np.arange(TELEPHONE_BANDS.stop - TELEPHONE_BANDS.start)


class LevelHistogram:
    """Counts of `sounding_levels`. Bins are grouped, so that a search reads few of them."""

    def __init__(self) -> None:
        self._bins = np.zeros((len(_BANDS), _GROUPS, _GROUP_BINS), np.int32)
        self._groups = np.zeros((len(_BANDS), _GROUPS), np.int32)

    def add(self, levels: Array, count: int = 1) -> None:
        steps = ((levels - _LOWEST_DB) / STEP_DB).clip(0, _GROUPS * _GROUP_BINS - 1).astype(int)
        bins = (steps + _BANDS * _GROUPS * _GROUP_BINS).ravel()
        np.add.at(self._bins.reshape(-1), bins, np.int32(count))
        np.add.at(self._groups.reshape(-1), bins // _GROUP_BINS, np.int32(count))

    def noise_db(self, recent: Array) -> Array:
        """Each band's level at `noise_rank`, within half a step, counting `recent` too."""
        self.add(recent)
        totals = self._groups.cumsum(axis=1)
        rank = noise_rank(int(totals[0, -1]))
        group = (totals > rank).argmax(axis=1)
        lower = (totals - self._groups)[_BANDS, group, None]
        step = (lower + self._bins[_BANDS, group].cumsum(axis=1) > rank).argmax(axis=1)
        self.add(recent, -1)
        return np.asarray(_LOWEST_DB + STEP_DB * (group * _GROUP_BINS + step + 0.5))
