"""Sides made of other sides."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from brevox.backend.base import Side
from brevox.core.arrays import Array

AnySide = TypeVar("AnySide", bound=Side)


def on_device(side: AnySide) -> AnySide:
    """`side` with its vectors on the current device, so that many blocks share one transfer."""
    return side.on_device() if hasattr(side, "on_device") else side


@dataclass(frozen=True, eq=False)
class Summed:
    """The same segments as several extractors see them. Their scores add."""

    parts: list[Side]

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, parts=[part[rows] for part in self.parts])

    def on_device(self) -> Self:
        return replace(self, parts=list(map(on_device, self.parts)))

    def matrix(self, test: Self) -> Array:
        return np.asarray(sum(a.matrix(b) for a, b in zip(self.parts, test.parts, strict=True)))

    def pairs(self, test: Self) -> Array:
        return np.asarray(sum(a.pairs(b) for a, b in zip(self.parts, test.parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Standardised:
    """Scores as standard deviations above each side's impostor scores, averaged over the two."""

    side: Side
    means: Array
    deviations: Array

    def __len__(self) -> int:
        return len(self.side)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.side[rows], self.means[rows], self.deviations[rows])

    def on_device(self) -> Self:
        return replace(self, side=on_device(self.side))

    def matrix(self, test: Self) -> Array:
        scores = self.side.matrix(test.side)
        return np.asarray(self._half(scores.T).T + test._half(scores))

    def pairs(self, test: Self) -> Array:
        scores = self.side.pairs(test.side)
        return np.asarray(self._half(scores) + test._half(scores))

    def _half(self, scores: Array) -> Array:
        return np.asarray((scores - self.means) / (2 * self.deviations))
