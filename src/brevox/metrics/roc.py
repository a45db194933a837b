"""The ROC, and every metric that depends only on the order of the scores."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from brevox.core.arrays import Array
from brevox.metrics.costs import OperatingPoint


@dataclass(frozen=True, eq=False)
class Roc:
    """The corners of the ROC, from accepting every trial to rejecting every trial.

    Each holds the number (or total weight) of the trials rejected so far. Tied scores are
    rejected together, so a tie between the classes is one sloping edge.
    """

    targets: Array
    nontargets: Array

    @classmethod
    def from_sorted(cls, targets: Array, nontargets: Array) -> Self:
        """From each class's ascending scores. The curve only bends at a target's score."""
        starts = np.flatnonzero(np.r_[True, targets[1:] != targets[:-1]])
        levels = targets[starts]
        below = np.searchsorted(nontargets, levels)
        through = below.copy()
        tied = nontargets.take(below, mode="clip") == levels
        through[tied] = np.searchsorted(nontargets, levels[tied], side="right")
        # Targets with no non-target among them make one straight edge.
        bends = np.flatnonzero(np.r_[True, through[1:] != below[:-1]])
        starts = starts[bends]
        ends = np.r_[starts[1:], len(targets)]
        return cls(
            np.r_[0, np.column_stack([starts, ends]).ravel(), len(targets)],
            np.r_[0, np.column_stack([below[bends], through[bends]]).ravel(), len(nontargets)],
        )

    @cached_property
    def miss(self) -> Array:
        return np.asarray(self.targets / self.targets[-1])

    @cached_property
    def false_alarm(self) -> Array:
        return np.asarray(1 - self.nontargets / self.nontargets[-1])

    @cached_property
    def hull(self) -> "Roc":
        """The convex hull. Its edges are the blocks of the isotonic regression of the labels."""
        from scipy.optimize import isotonic_regression

        # Only a corner that non-targets lead into and targets lead out of can be on the hull.
        rejected = self.targets + self.nontargets
        moved = np.flatnonzero(np.r_[True, rejected[1:] != rejected[:-1]])
        targets, nontargets = self.targets[moved], self.nontargets[moved]
        convex = (nontargets[1:-1] > nontargets[:-2]) & (targets[2:] > targets[1:-1])
        corners = moved[np.r_[True, convex, True]]
        sizes = np.diff(rejected[corners])
        fit = isotonic_regression(np.diff(self.targets[corners]) / sizes, weights=sizes)
        return Roc(self.targets[corners[fit.blocks]], self.nontargets[corners[fit.blocks]])

    def eer(self) -> float:
        """Where the straight lines between corners meet Pmiss = Pfa."""

        def rates(corner: int) -> tuple[float, float]:
            miss = self.targets[corner] / self.targets[-1]
            return miss, miss - 1 + self.nontargets[corner] / self.nontargets[-1]

        after = bisect_left(range(len(self.targets)), 0.0, key=lambda corner: rates(corner)[1])
        misses, gaps = zip(rates(after - 1), rates(after), strict=True)
        return float(np.interp(0, gaps, misses))

    def min_dcf(self, point: OperatingPoint, *, normalise: bool = True) -> float:
        return float(point.cost(self.hull.miss, self.hull.false_alarm, normalise=normalise).min())

    def min_cross_entropy(self, prior: float = 0.5) -> float:
        """Bits left after the best monotonic recalibration. At 0.5 this is minCllr."""
        mass = np.stack(
            [prior * np.diff(self.hull.miss), (prior - 1) * np.diff(self.hull.false_alarm)]
        )
        # A block of one class is decided without error.
        mass = mass[:, (mass > 0).all(axis=0)]
        return float((mass * np.log2(mass.sum(axis=0) / mass)).sum())
