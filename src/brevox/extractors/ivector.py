"""A front end with the models that turn its features into i-vectors."""

from collections.abc import Sequence

import msgspec

from brevox.core.arrays import Array
from brevox.core.stage import Stage
from brevox.extractors.total_variability import TotalVariability
from brevox.extractors.ubm import BaumWelch, Ubm
from brevox.features import FrontEnd, Speech


class IvectorExtractor(Stage, kw_only=True, tag_field="kind", tag="ivector"):
    front_end: FrontEnd = msgspec.field(default_factory=FrontEnd)
    ubm: Ubm = msgspec.field(default_factory=Ubm)
    total_variability: TotalVariability = msgspec.field(default_factory=TotalVariability)

    def statistics(self, segments: Sequence[Speech]) -> BaumWelch:
        return self.ubm.transform(segment.features(self.front_end) for segment in segments)

    def embed(self, segments: Sequence[Speech]) -> Array:
        return self.total_variability.transform(self.statistics(segments))
