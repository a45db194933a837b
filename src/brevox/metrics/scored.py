"""The scores of labelled trials, sorted once for all metrics."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.parallel import blocks
from brevox.metrics.costs import OperatingPoint
from brevox.metrics.roc import Roc

_CACHE_BLOCK = 32_768
_FACTORS_PER_LOG = 512
"""Each factor is at most 2, so a product of this many cannot overflow."""


def as_labels(is_target: ArrayLike) -> Array:
    labels = np.asarray(is_target)
    if labels.dtype != bool and not np.isin(labels, (0, 1)).all():
        raise InputError("labels must be True or 1 for targets, and False or 0 for non-targets")
    return labels.astype(bool, copy=False)


def check_trials(scores: ArrayLike, is_target: ArrayLike) -> tuple[Array, Array]:
    """Finite float64 scores, and boolean labels with both classes among them."""
    values, labels = np.asarray(scores, dtype=np.float64), np.asarray(is_target)
    if values.ndim != 1 or values.shape != labels.shape:
        raise InputError(
            f"scores and labels must be vectors of one length: {values.shape} and {labels.shape}"
        )
    labels = as_labels(labels)
    if not np.isfinite(values).all():
        row = np.isfinite(values).argmin()
        raise InputError(f"score {row} is {values[row]}; scores must be finite")
    if labels.all() or not labels.any():
        absent = "non-target" if labels.any() else "target"
        raise InputError(f"there are no {absent} trials; metrics need both kinds")
    return values, labels


@dataclass(frozen=True, eq=False)
class SortedScores:
    """The ascending scores of each class."""

    targets: Array
    nontargets: Array

    @classmethod
    def from_trials(cls, scores: ArrayLike, is_target: ArrayLike) -> Self:
        values, labels = check_trials(scores, is_target)
        targets, nontargets = values[labels], values[~labels]
        targets.sort()
        nontargets.sort()
        return cls(targets, nontargets)

    @cached_property
    def roc(self) -> Roc:
        return Roc.from_sorted(self.targets, self.nontargets)

    def eer_kaldi(self) -> float:
        """As `compute-eer`: the first share of targets that clears as large a share of the rest."""
        targets, nontargets = len(self.targets), len(self.nontargets)

        def clears(k: int) -> bool:
            return bool(self.targets[k] > self.nontargets[-1 - nontargets * k // targets])

        return bisect_left(range(targets - 1), True, key=clears) / targets

    def error_rates(self, thresholds: ArrayLike) -> tuple[Array, Array]:
        """Pmiss and Pfa when scores above each threshold are accepted."""
        miss, rejected = (
            np.searchsorted(scores, np.asarray(thresholds), side="right") / len(scores)
            for scores in (self.targets, self.nontargets)
        )
        return miss, 1 - rejected

    def act_dcf(self, point: OperatingPoint, *, normalise: bool = True) -> float:
        return float(point.cost(*self.error_rates(point.threshold), normalise=normalise))

    def cross_entropy(self, prior: float = 0.5) -> float:
        """Bits of doubt left by reading the scores as LLRs. At 0.5 this is Cllr."""
        log_odds = math.log(prior / (1 - prior))
        on_targets = _mean_softplus(self.targets, log_odds, sign=-1)
        on_nontargets = _mean_softplus(self.nontargets, log_odds, sign=1)
        return (prior * on_targets + (1 - prior) * on_nontargets) / math.log(2)


def _mean_softplus(scores: Array, shift: float, *, sign: int) -> float:
    """The mean of log(1 + eˣ) = max(x, 0) + log(1 + e^−|x|), for x = sign·(score + shift).

    Summing logs as the log of a product saves nearly all the logarithms.
    """
    total = 0.0
    for block in blocks(len(scores), _CACHE_BLOCK):
        x = sign * (scores[block] + shift)
        factors = 1 + np.exp(-np.abs(x))
        products = np.multiply.reduceat(factors, np.arange(0, len(x), _FACTORS_PER_LOG))
        total += float(np.maximum(x, 0).sum() + np.log(products).sum())
    return total / len(scores)
