"""The features that one extractor sees."""

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.stage import Count, Settings
from brevox.features.normalisation import Normalisation
from brevox.features.spectral import Fbank, Mfcc


class FrontEnd(Settings, frozen=True, kw_only=True):
    static: Mfcc | Fbank = msgspec.field(default_factory=Mfcc)
    deltas: tuple[Count, ...] = ()
    """How many leading columns get deltas, double deltas and so on."""
    normalisation: Normalisation = msgspec.field(default_factory=Normalisation)

    def __post_init__(self) -> None:
        if max(self.deltas, default=0) > self.static.width:
            raise InputError(f"deltas {list(self.deltas)} exceed the {self.static.width} columns")


class SharedColumns:
    """The speech frames of one kind of static feature, and of its derivatives.

    Front ends that take the first so many of these columns share the work on them.
    """

    def __init__(self, orders: list[Array]) -> None:
        self.orders = orders
        self._normalised: dict[tuple[Normalisation, int], Array] = {}

    def features(self, front_end: FrontEnd) -> Array:
        normalisation, parts = front_end.normalisation, []
        for order, width in enumerate((front_end.static.width, *front_end.deltas)):
            key = normalisation, order
            if key not in self._normalised:
                self._normalised[key] = normalisation.transform(self.orders[order], order)
            parts.append(self._normalised[key][:, :width])
        return np.concatenate(parts, axis=1)
