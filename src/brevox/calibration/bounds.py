"""The strongest evidence that the calibration trials can support."""

import numpy as np

from brevox.core.arrays import Array
from brevox.core.stage import Settings

_FAR = 100


class Bounds(Settings, frozen=True, kw_only=True):
    """n independent trials cannot show that errors are rarer than 1 in n + 1.

    Cuts and copies of the same recordings are not independent. So the upper bound counts
    distinct pairs of impostors, and the lower one distinct pairs of a speaker's sessions.
    """

    lowest: float
    highest: float

    @classmethod
    def of(cls, session_pairs: int, impostor_pairs: int) -> "Bounds":
        return cls(lowest=-float(np.log1p(session_pairs)), highest=float(np.log1p(impostor_pairs)))

    def apply(self, llrs: Array) -> Array:
        """Approaches the bounds smoothly, so that trials keep their order."""
        reach = np.where(llrs > 0, self.highest, -self.lowest)
        share = np.clip(llrs / reach, -_FAR, _FAR)
        fourth = np.square(np.square(share))
        return np.asarray(reach * share / (1 + fourth * fourth * fourth) ** (1 / 12))
