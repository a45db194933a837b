"""Calibration by one scale and one offset."""

from brevox.calibration.base import Calibrator
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities


class Logistic(Calibrator, tag="logistic", kw_only=True):
    """llr = w₀ + w₁ s, whatever the qualities."""

    def _terms(self, scores: Array, enrol: Qualities | None, test: Qualities | None) -> Array:
        return scores[:, None]
