"""The features that one extractor sees."""

import msgspec

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.stage import Count, Settings
from brevox.features.deltas import add_deltas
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

    def finish(self, static: Array, is_speech: Array) -> Array:
        """The normalised speech frames, with deltas taken before the pauses are dropped."""
        speech = add_deltas(static, self.deltas)[is_speech]
        return self.normalisation.transform(speech, static.shape[1])
