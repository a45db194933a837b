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

    @property
    def reach(self) -> tuple[int, int] | None:
        """The speech frames behind and ahead that a frame depends on; None for all of them."""
        if self.kind == "none":
            return 0, 0
        if self.window_seconds is None:
            return None
        behind, ahead = self.window_seconds
        return round(behind / FRAME_SECONDS), round(ahead / FRAME_SECONDS)

    def transform(self, speech_frames: Array, order: int = 0) -> Array:
        """`order` is 0 for static features, 1 for their deltas, and so on."""
        spares_deltas = self.statics_only or self.kind == "gain"
        if self.kind == "none" or len(speech_frames) == 0 or (order and spares_deltas):
            return speech_frames
        result = speech_frames.astype(np.float32)
        columns = result[:, 0] if self.kind == "gain" else result
        if self.kind == "mean_variance":
            mean = self._mean(columns.astype(np.float64))
            variance = self._mean(np.square(columns, dtype=np.float64)) - mean**2
            columns[:] = (columns - mean) / np.sqrt(np.maximum(variance, _VARIANCE_FLOOR))
        else:
            columns -= self._mean(columns).astype(np.float32, copy=False)
        return result

    def _mean(self, values: Array) -> Array:
        if reach := self.reach:
            return sliding_mean(values, *reach)
        return np.asarray(values.mean(axis=0, dtype=np.float64))
