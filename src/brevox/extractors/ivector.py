"""A front end with the models that turn its features into i-vectors."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.devices import current_device
from brevox.extractors.base import Extractor
from brevox.extractors.observation import Observation
from brevox.extractors.residual import Residual
from brevox.extractors.total_variability import TotalVariability
from brevox.extractors.ubm import BaumWelch, Ubm
from brevox.features import FrontEnd, Speech

Result = TypeVar("Result")


class IvectorExtractor(Extractor, kw_only=True, tag="ivector"):
    ubm: Ubm = msgspec.field(default_factory=Ubm)
    total_variability: TotalVariability = msgspec.field(default_factory=TotalVariability)
    observation: Observation | None = None
    """If given, `front_end` only aligns the frames, and i-vectors describe these features."""
    clean_only: bool = False
    """Train without the degraded copies, which leaves the whole rank to the voices."""
    residual: Residual | msgspec.UnsetType = msgspec.UNSET
    """If given, its vector follows the i-vector."""

    @property
    def front_ends(self) -> list[FrontEnd]:
        return [self.front_end, *([self.observation.front_end] if self.observation else [])]

    @property
    def dimensions(self) -> int:
        return self.total_variability.rank + self.residual_dimensions

    @property
    def residual_dimensions(self) -> int:
        return self.ubm.components * self.residual.directions if self.residual else 0

    def statistics(self, segments: Sequence[Speech]) -> BaumWelch:
        return self._on_device(segments, BaumWelch.in_numpy)

    def embed(self, segments: Sequence[Speech]) -> Array:
        return self._on_device(segments, self.transform)

    def transform(self, statistics: BaumWelch) -> Array:
        ivectors = self.total_variability.transform(statistics)
        if not self.residual:
            return ivectors
        residuals = self.residual.transform(self.total_variability, statistics, ivectors)
        return np.hstack([ivectors, residuals])

    def align(self, features: Sequence[Sequence[Array]]) -> BaumWelch:
        """Statistics on the current device, from each front end's features of each segment."""
        if self.observation:
            return self.observation.statistics(self.ubm, *features)
        return self.ubm.statistics(*features)

    def _on_device(self, segments: Sequence[Speech], use: Callable[[BaumWelch], Result]) -> Result:
        """What `use` makes of the statistics, while they are still on the device."""
        features = [[one.features(front_end) for one in segments] for front_end in self.front_ends]
        with current_device().turn():
            return use(self.align(features))
