"""Sides made of other sides."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Self

from brevox.backend.base import Side
from brevox.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Summed:
    """The same segments as several extractors see them. Their scores add."""

    parts: list[Side]

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)([part[rows] for part in self.parts])

    def in_bulk(self) -> Self:
        return replace(self, parts=[part.in_bulk() for part in self.parts])

    def matrix(self, test: Self) -> Array:
        return reduce(iadd, (a.matrix(b) for a, b in zip(self.parts, test.parts, strict=True)))

    def pairs(self, test: Self) -> Array:
        return reduce(iadd, (a.pairs(b) for a, b in zip(self.parts, test.parts, strict=True)))


class WithResidual(Summed):
    """The modelled side, and then the residual's."""


def split_residual(side: Side) -> tuple[Side, Side | None]:
    return (side.parts[0], side.parts[1]) if isinstance(side, WithResidual) else (side, None)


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

    def in_bulk(self) -> Self:
        return replace(self, side=self.side.in_bulk())

    def matrix(self, test: Self) -> Array:
        scores = self.side.matrix(test.side)
        return _standard(scores, self.means[:, None], self.deviations[:, None], test)

    def pairs(self, test: Self) -> Array:
        return _standard(self.side.pairs(test.side), self.means, self.deviations, test)


def _standard(scores: Array, means: Array, deviations: Array, test: Standardised) -> Array:
    """Overwrites `scores`: fresh memory for a large block costs more than the arithmetic."""
    by_enrol = scores - means
    by_enrol *= 0.5 / deviations
    scores -= test.means
    scores *= 0.5 / test.deviations
    scores += by_enrol
    return scores
