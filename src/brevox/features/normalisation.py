"""Mean and variance normalisation over the speech frames."""

from typing import Literal

import numpy as np

from brevox.core.arrays import Array
from brevox.core.stage import Positive, Settings
from brevox.features.spectral import FRAME_SECONDS
from brevox.features.windows import sliding_mean

_VARIANCE_FLOOR = 1e-6


class Normalisation(Settings, frozen=True, kw_only=True):
    """`gain` centres only the first column, the one that a change of gain moves in cepstra."""

    kind: Literal["none", "gain", "mean", "mean_variance"] = "mean"
    window_seconds: tuple[Positive, Positive] | None = None
    """The speech behind and ahead that each frame is compared with; None takes all of it."""
    statics_only: bool = False
    """Leave the deltas alone; their mean is close to zero already."""

    def transform(self, speech_frames: Array, statics: int | None = None) -> Array:
        """`statics` says how many leading columns are not deltas."""
        if self.kind == "none" or len(speech_frames) == 0:
            return speech_frames
        result = speech_frames.astype(np.float32)
        columns = result[:, : 1 if self.kind == "gain" else statics if self.statics_only else None]
        mean = self._mean(columns)
        if self.kind == "mean_variance":
            variance = self._mean(np.square(columns, dtype=np.float64)) - mean**2
            columns[:] = (columns - mean) / np.sqrt(np.maximum(variance, _VARIANCE_FLOOR))
        else:
            columns -= mean
        return result

    def _mean(self, values: Array) -> Array:
        if self.window_seconds is None:
            return np.asarray(values.mean(axis=0, dtype=np.float64))
        behind, ahead = (round(seconds / FRAME_SECONDS) for seconds in self.window_seconds)
        return sliding_mean(values, behind, ahead)
