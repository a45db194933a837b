"""What every extractor that brevox trains has in common."""

from collections.abc import Iterable, Sequence
from typing import Self

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.stage import Stage
from brevox.features import FrontEnd, Speech


class Extractor(Stage, kw_only=True, tag_field="kind"):
    """A recipe can name any subclass that this package imports, by its tag."""

    front_end: FrontEnd = msgspec.field(default_factory=FrontEnd)

    @property
    def front_ends(self) -> list[FrontEnd]:
        """Those that it gives to `Speech.features`."""
        return [self.front_end]

    @property
    def dimensions(self) -> int:
        """Of its vectors, known from the settings alone."""
        raise NotImplementedError

    @property
    def residual_dimensions(self) -> int:
        """How many of them, at the end, are a residual that back ends do not model."""
        return 0

    def fit(self, pieces: Iterable[tuple[Speech, str | None]]) -> Self:
        """Set the learned fields, from pieces of speech with their speakers, where known.

        Every pass over `pieces` reads them from disk again. I-vectors have steps of their own
        in `brevox.training`, which resume and run on clusters.
        """
        raise NotImplementedError

    def embed(self, segments: Sequence[Speech]) -> Array:
        """(n, dimensions)"""
        raise NotImplementedError


def join_vectors(extractors: Sequence[object], vectors: Sequence[Array]) -> Array:
    """The extractors' vectors end to end, with all their residuals last."""
    modelled, residuals = [], []
    for extractor, rows in zip(extractors, vectors, strict=True):
        spare = extractor.residual_dimensions if isinstance(extractor, Extractor) else 0
        modelled.append(rows[:, : rows.shape[1] - spare])
        residuals.append(rows[:, rows.shape[1] - spare :])
    return np.hstack(modelled + residuals)
