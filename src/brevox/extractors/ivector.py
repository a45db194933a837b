"""A front end with the models that turn its features into i-vectors."""

from collections.abc import Sequence

import msgspec

from brevox.core.arrays import Array
from brevox.core.stage import Stage
from brevox.extractors.observation import Observation
from brevox.extractors.total_variability import TotalVariability
from brevox.extractors.ubm import BaumWelch, Ubm
from brevox.features import FrontEnd, Speech


class IvectorExtractor(Stage, kw_only=True, tag_field="kind", tag="ivector"):
    front_end: FrontEnd = msgspec.field(default_factory=FrontEnd)
    ubm: Ubm = msgspec.field(default_factory=Ubm)
    total_variability: TotalVariability = msgspec.field(default_factory=TotalVariability)
    observation: Observation | None = None
    """If given, `front_end` only aligns the frames, and i-vectors describe these features."""
    clean_only: bool = False
    """Train without the degraded copies, which leaves the whole rank to the voices."""

    @property
    def front_ends(self) -> list[FrontEnd]:
        return [self.front_end, *([self.observation.front_end] if self.observation else [])]

    def statistics(self, segments: Sequence[Speech]) -> BaumWelch:
        features = ([one.features(front_end) for one in segments] for front_end in self.front_ends)
        return (
            self.observation.transform(self.ubm, *features)
            if self.observation
            else self.ubm.transform(*features)
        )

    def embed(self, segments: Sequence[Speech]) -> Array:
        return self.total_variability.transform(self.statistics(segments))
