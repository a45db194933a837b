"""What every calibrator has in common: the LLR is linear in a few terms of the trial."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.inputs import check_settings
from brevox.calibration.regression import logistic_regression, trial_shares
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.core.stage import UNFITTED, Stage

log = logging.getLogger(__name__)

TrialCalibration: TypeAlias = Callable[[Array, Array, Array], Array]
"""From (n,) scores, their enrolment rows and their test rows to (n,) LLRs."""


@dataclass(frozen=True)
class Trials:
    """What `fit` was given, with one row for each trial."""

    scores: Array
    is_target: Array
    enrol: Qualities | None
    test: Qualities | None
    weights: Array | None

    def shares(self, prior: float) -> Array:
        return trial_shares(self.is_target.astype(bool), self.weights, prior)


class Calibrator(Stage, tag_field="kind", kw_only=True):
    """Turns scores into natural-log likelihood ratios. Subclasses implement `_terms`.

    `enrol` and `test` hold the qualities of each trial's two sides, one row per score.
    """

    prior: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.5
    """The target prior at which the fit is best; 0.5 minimises Cllr."""
    ridge: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    coefficients_: Array = UNFITTED
    """The offset, then one coefficient per term."""

    def fit(
        self,
        scores: ArrayLike,
        is_target: ArrayLike,
        enrol: Qualities | None = None,
        test: Qualities | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> Self:
        """Learn from trials whose speakers the back end has not seen."""
        check_settings(self)
        flat = as_scores(scores).ravel()
        if not flat.size:
            raise InputError("calibration was given no trials; it needs targets and non-targets")
        labels = np.ravel(is_target)
        self.forget_derived()
        self._learn(
            Trials(flat, labels, enrol, test, None if weights is None else np.ravel(weights))
        )
        self.forget_derived()
        if flat[labels == 1].mean() < flat[labels == 0].mean():
            log.warning("targets score below non-targets; check that the labels are not inverted")
        return self

    def transform(
        self, scores: ArrayLike, enrol: Qualities | None = None, test: Qualities | None = None
    ) -> Array:
        """LLRs, in the shape of `scores`."""
        self.check_fitted()
        given = as_scores(scores)
        return self._llrs(given.ravel(), enrol, test).reshape(given.shape)

    def among(self, enrol: Qualities, test: Qualities) -> TrialCalibration:
        """`transform` for the trials of a list, whose sides are rows of `enrol` and `test`."""
        return lambda scores, i, j: self.transform(scores, enrol[i], test[j])

    def _learn(self, trials: Trials) -> None:
        self.coefficients_ = logistic_regression(
            self._training_terms(trials.scores, trials.enrol, trials.test),
            trials.is_target,
            prior=self.prior,
            weights=trials.weights,
            ridge=self.ridge,
        )

    def _llrs(self, scores: Array, enrol: Qualities | None, test: Qualities | None) -> Array:
        terms = self._terms(scores, enrol, test)
        return np.asarray(self.coefficients_[0] + terms @ self.coefficients_[1:])

    def _terms(self, scores: Array, enrol: Qualities | None, test: Qualities | None) -> Array:
        """The (n_trials, k) design matrix, without a column for the offset."""
        raise NotImplementedError

    def _training_terms(
        self, scores: Array, enrol: Qualities | None, test: Qualities | None
    ) -> Array:
        """`_terms` during `fit`, where a subclass can first learn what they depend on."""
        return self._terms(scores, enrol, test)


def as_scores(scores: ArrayLike) -> Array:
    values = np.asarray(scores, dtype=np.float64)
    if (unusable := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(f"score {unusable[0]} is NaN or infinite; calibration needs finite scores")
    return values
