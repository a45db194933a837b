"""Calibration with the quality measure function of Hong et al., Interspeech 2015."""

import logging

import numpy as np

from brevox.backend.inputs import speech_seconds
from brevox.calibration.base import Calibrator
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.stage import Positive

log = logging.getLogger(__name__)

_LEAST_LOG_SPREAD = 0.05
"""Durations within about 5 % of each other are one duration, give or take a few frames."""


class Qmf(Calibrator, tag="qmf", kw_only=True):
    """Eq. 10, fitted by eq. 11. With e = log(d_enrol / d_c) and t = log(d_test / d_c),

        llr = w₀ + w₁ s + w₂ (e + t)² − w₃ (e − t)².

    The paper prints t without its logarithm. `coefficients_` are w₀ to w₃.

    If e + t or e − t hardly varies in training, its weight stays 0: fitted to jitter, it would
    go wild on other durations. With constant durations this is logistic calibration.
    """

    reference_seconds: Positive | None = None
    """d_c; by default the mean duration over both sides of the training trials."""
    reference_seconds_: float = 1.0

    def _terms(self, scores: Array, enrol: Qualities | None, test: Qualities | None) -> Array:
        total, mismatch = self._log_durations(_durations(enrol, test, len(scores)))
        return np.column_stack([scores, total**2, -(mismatch**2)])

    def _training_terms(
        self, scores: Array, enrol: Qualities | None, test: Qualities | None
    ) -> Array:
        seconds = _durations(enrol, test, len(scores))
        self.reference_seconds_ = float(self.reference_seconds or seconds.mean())
        # Only magnitudes reach the squares, so swapping a trial's sides is no variation.
        steady = np.abs(self._log_durations(seconds)).std(axis=1) < _LEAST_LOG_SPREAD
        if steady.any():
            log.info("the durations vary too little for %d of QMF's two terms", steady.sum())
        return np.asarray(self._terms(scores, enrol, test) * np.r_[True, ~steady])

    def _log_durations(self, seconds: Array) -> Array:
        """The rows e + t and e − t."""
        e, t = np.log(seconds / self.reference_seconds_)
        return np.stack([e + t, e - t])


def _durations(enrol: Qualities | None, test: Qualities | None, trials: int) -> Array:
    return np.stack([speech_seconds(side, trials, "QMF calibration") for side in (enrol, test)])
