"""What every extractor that brevox trains has in common."""

from collections.abc import Iterable, Sequence
from typing import Self

import msgspec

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

    def fit(self, pieces: Iterable[tuple[Speech, str | None]]) -> Self:
        """Set the learned fields, from pieces of speech with their speakers, where known.

        Every pass over `pieces` reads them from disk again. I-vectors have steps of their own
        in `brevox.training`, which resume and run on clusters.
        """
        raise NotImplementedError

    def embed(self, segments: Sequence[Speech]) -> Array:
        """(n, dimensions)"""
        raise NotImplementedError
