"""Linear transforms and length normalisation.

`shrinkage` draws a stage's covariance towards a multiple of I. `rank_` is the rank that the
covariance had before shrinking and flooring.
"""

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.base import TrainingSet, Transform
from brevox.backend.covariance import SpeakerStatistics, Spectrum, check_variation, discriminants
from brevox.core.arrays import Array, as_rows
from brevox.core.embeddings import Qualities
from brevox.core.stage import UNFITTED, Count, Fraction


def unit_length(rows: Array) -> Array:
    """Rows scaled to norm 1. A zero row has no direction and stays zero."""
    norms = np.sqrt(np.vecdot(rows, rows))[:, None]
    return np.asarray(rows / np.where(norms > 0, norms, 1))


class Centre(Transform, tag="centre", kw_only=True):
    """Subtracts the training mean."""

    mean_: Array = UNFITTED

    def _learn(self, data: TrainingSet) -> None:
        self.mean_ = data.vectors.mean(axis=0)

    def transform(self, vectors: ArrayLike, qualities: Qualities | None = None) -> Array:
        self.check_fitted()
        return np.asarray(as_rows(vectors, "vectors", width=len(self.mean_)) - self.mean_)


class LengthNorm(Transform, tag="length_norm", kw_only=True):
    """Scales each vector to norm 1. It needs no training."""

    def _learn(self, data: TrainingSet) -> None:
        pass

    def transform(self, vectors: ArrayLike, qualities: Qualities | None = None) -> Array:
        return unit_length(as_rows(vectors, "vectors"))


class Affine(Transform, kw_only=True):
    """y = (x − mean) projection. Subclasses differ in how they learn the two."""

    shrinkage: Fraction = 0.0
    mean_: Array = UNFITTED
    projection_: Array = UNFITTED
    rank_: int = 0

    def transform(self, vectors: ArrayLike, qualities: Qualities | None = None) -> Array:
        self.check_fitted()
        centred = as_rows(vectors, "vectors", width=len(self.mean_)) - self.mean_
        return np.asarray(centred @ self.projection_)


class Whiten(Affine, tag="whiten", kw_only=True):
    """Centres, and makes the total covariance I."""

    def _learn(self, data: TrainingSet) -> None:
        check_variation(data.vectors)
        mean = data.vectors.mean(axis=0)
        centred = data.vectors - mean
        scatter = centred.T @ centred
        total = Spectrum.of(scatter / len(data), "total covariance", self.shrinkage)
        self.mean_, self.projection_, self.rank_ = mean, total.power(-0.5), total.rank


class Wccn(Affine, tag="wccn", kw_only=True):
    """Within-class covariance normalisation: makes the within-speaker covariance I.

    It leaves the origin where it is.
    """

    def _learn(self, data: TrainingSet) -> None:
        statistics = SpeakerStatistics.of(data.vectors, data.speaker_codes("WCCN"))
        within = statistics.within(self.shrinkage)
        self.mean_ = np.zeros(data.vectors.shape[1])
        self.projection_, self.rank_ = within.power(-0.5), within.rank


class Lda(Affine, tag="lda", kw_only=True):
    """Centres, and keeps the directions that best separate the speakers.

    In them the within-speaker covariance is I and the between-speaker one is diagonal.
    """

    dimensions: Count | None = None
    """At most speakers − 1 are kept, which is also the default."""

    def _learn(self, data: TrainingSet) -> None:
        mean = data.vectors.mean(axis=0)
        statistics = SpeakerStatistics.of(data.vectors - mean, data.speaker_codes("LDA"))
        kept = statistics.speaker_rank(self.dimensions, "LDA")
        within = statistics.within(self.shrinkage)
        _, self.projection_ = discriminants(statistics.scatter_of_means, within, kept)
        self.mean_, self.rank_ = mean, within.rank


class Lw(Transform, tag="lw", kw_only=True):
    """LW, or spherical nuisance, normalisation.

    Each iteration centres, whitens the within-speaker covariance and scales to norm 1.
    """

    iterations: Count = 1
    shrinkage: Fraction = 0.0
    means_: Array = UNFITTED
    """(iterations, dim)"""
    whiteners_: Array = UNFITTED
    """(iterations, dim, dim)"""
    rank_: int = 0

    def _learn(self, data: TrainingSet) -> None:
        vectors, speakers = data.vectors, data.speaker_codes("LW normalisation")
        means, whiteners, ranks = [], [], []
        for _ in range(self.iterations):
            within = SpeakerStatistics.of(vectors, speakers).within(self.shrinkage)
            means.append(vectors.mean(axis=0))
            whiteners.append(within.power(-0.5))
            ranks.append(within.rank)
            vectors = unit_length((vectors - means[-1]) @ whiteners[-1])
        self.means_, self.whiteners_, self.rank_ = np.stack(means), np.stack(whiteners), min(ranks)

    def transform(self, vectors: ArrayLike, qualities: Qualities | None = None) -> Array:
        self.check_fitted()
        rows = as_rows(vectors, "vectors", width=self.means_.shape[1])
        for mean, whitener in zip(self.means_, self.whiteners_, strict=True):
            rows = unit_length((rows - mean) @ whitener)
        return rows
