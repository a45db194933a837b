"""How like the training speech a segment is. Calibration says nothing about the unlike."""

from dataclasses import replace
from typing import Self

import numpy as np

from brevox.backend.conditions import Conditions
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.stage import UNFITTED, Stage

_USUAL_SHARE = 0.999
_LEAST_LIMIT = 4.0
_FADE = 1.0


class Familiarity(Stage, kw_only=True):
    """Judges an embedding by its distance from the mean, given its qualities."""

    conditions_: Conditions | None = None
    mean_: Array = UNFITTED
    variances_: Array = UNFITTED
    expected_: Array = UNFITTED
    log_spread_: Array = UNFITTED
    """Coefficients of the usual log distance, and of the log of its spread."""
    limit_: float = 0.0

    def fit(self, embeddings: Embeddings) -> Self:
        self.conditions_ = Conditions.of(embeddings.qualities)
        self.mean_ = embeddings.vectors.mean(axis=0, dtype=np.float64)
        variances = embeddings.vectors.var(axis=0, dtype=np.float64)
        self.variances_ = variances + 0.01 * variances.mean()
        design, distances = self.design(embeddings), self.log_distances(embeddings)
        self.expected_ = np.linalg.lstsq(design, distances)[0]
        deviations = np.abs(distances - design @ self.expected_)
        self.log_spread_ = np.linalg.lstsq(design, np.log(deviations + deviations.mean()))[0]
        self.limit_ = max(_LEAST_LIMIT, float(np.quantile(self.oddness(embeddings), _USUAL_SHARE)))
        return self

    def transform(self, embeddings: Embeddings) -> Array:
        """(n,) weights for LLRs: 1 for nearly all training segments, falling to 0 beyond them."""
        self.check_fitted()
        excess = np.maximum(self.oddness(embeddings) - self.limit_, 0)
        return np.asarray(np.exp(-np.square(excess / _FADE)))

    def oddness(self, embeddings: Embeddings) -> Array:
        spreads = np.exp(self.design(embeddings) @ self.log_spread_)
        return np.asarray(np.abs(self.remoteness(embeddings)) / spreads)

    def remoteness(self, embeddings: Embeddings) -> Array:
        return np.asarray(self.log_distances(embeddings) - self.design(embeddings) @ self.expected_)

    def measure(self, embeddings: Embeddings) -> Embeddings:
        """`embeddings` with the quality `remoteness`."""
        qualities = replace(embeddings.qualities, remoteness=self.remoteness(embeddings))
        return replace(embeddings, qualities=qualities)

    def log_distances(self, embeddings: Embeddings) -> Array:
        return np.asarray(
            np.log(np.square(embeddings.vectors - self.mean_) @ (1 / self.variances_) + 1e-12)
        )

    def design(self, embeddings: Embeddings) -> Array:
        conditions, qualities = self.conditions_, embeddings.qualities
        assert conditions is not None
        seconds = conditions.log_seconds(qualities)
        return np.column_stack([seconds**0, seconds, seconds**2, *conditions.channel(qualities)])
