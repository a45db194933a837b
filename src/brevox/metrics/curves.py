"""The points of the standard plots."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.metrics.roc import Roc
from brevox.metrics.scored import SortedScores


@dataclass(frozen=True, eq=False)
class EceCurves:
    """Empirical cross-entropy in bits, at each prior."""

    log10_prior_odds: Array
    actual: Array
    recalibrated: Array
    """After the best monotonic recalibration."""
    neutral: Array
    """Of a system that always answers LR = 1."""


def roc_curve(scores: ArrayLike, is_target: ArrayLike) -> Roc:
    """Its `miss` and `false_alarm` are the points of a ROC or DET plot."""
    return SortedScores.from_trials(scores, is_target).roc


def ece_curves(
    llrs: ArrayLike, is_target: ArrayLike, log10_prior_odds: ArrayLike | None = None
) -> EceCurves:
    scored = SortedScores.from_trials(llrs, is_target)
    odds = np.linspace(-3, 3, 61) if log10_prior_odds is None else np.atleast_1d(log10_prior_odds)
    priors = 1 / (1 + 10.0**-odds)
    return EceCurves(
        log10_prior_odds=odds,
        actual=np.array([scored.cross_entropy(prior) for prior in priors]),
        recalibrated=np.array([scored.roc.min_cross_entropy(prior) for prior in priors]),
        neutral=-priors * np.log2(priors) - (1 - priors) * np.log2(1 - priors),
    )
