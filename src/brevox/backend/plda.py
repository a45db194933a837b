"""Gaussian PLDA: x = μ + Φβ + ε, with a speaker β ~ N(0, I) and a full residual ε ~ N(0, Σ)."""

import logging
from dataclasses import replace
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.base import Scorer, TrainingSet
from brevox.backend.covariance import SpeakerStatistics, loading_of, shrink
from brevox.backend.evidence import Evidence
from brevox.backend.plda_em import (
    PldaModel,
    PldaTrainer,
    SpeakerBasis,
    initial_model,
    scatter_padding,
)
from brevox.core.arrays import Array, as_rows
from brevox.core.embeddings import Qualities
from brevox.core.stage import UNFITTED, Count, Fraction

log = logging.getLogger(__name__)

_LEAST_GAIN_PER_VECTOR = 1e-3


class Plda(Scorer, tag="plda", kw_only=True):
    """Scores are natural-log likelihood ratios, exact for any number of enrolment vectors."""

    rank: Count | None = None
    """Of the speaker subspace that EM fits: at most, and by default, min(dim, speakers − 1)."""
    shrinkage: Fraction = 0.0
    """Draws both covariances towards multiples of I after EM, which gives ΦΦᵀ full rank.

    At 1, vectors that have one length about the mean are ranked as by their cosine.
    """
    iterations: Count = 20
    tolerance: Annotated[float, msgspec.Meta(ge=0)] | None = None
    """EM also stops when the total log-likelihood gains less; by default, 0.001 per vector."""
    minimum_divergence: bool = True

    mean_: Array = UNFITTED
    loading_: Array = UNFITTED
    """Φ, (dim, rank)."""
    within_: Array = UNFITTED
    """Σ, (dim, dim)."""
    within_rank_: int = 0
    """Of the training vectors' within-speaker scatter."""
    log_likelihoods_: Array = UNFITTED
    """Of all training vectors, at the start of EM and after each iteration."""

    @property
    def between(self) -> Array:
        """ΦΦᵀ, (dim, dim)."""
        self.check_fitted()
        return np.asarray(self.loading_ @ self.loading_.T)

    @cached_property
    def basis(self) -> SpeakerBasis:
        self.check_fitted()
        return PldaModel(self.loading_, self.within_).basis

    def prepare(
        self,
        vectors: ArrayLike,
        qualities: Qualities | None = None,
        groups: ArrayLike | None = None,
    ) -> Evidence:
        basis = self.basis
        centred = as_rows(vectors, "vectors", width=len(self.mean_)) - self.mean_
        return Evidence(centred @ basis.projection, basis.precision).pool(groups)

    def _learn(self, data: TrainingSet) -> None:
        statistics = SpeakerStatistics.of(data.vectors, data.speaker_codes("PLDA"))
        # Centring the speakers' means saves a copy of all the vectors.
        mean = statistics.counts @ statistics.means / len(data)
        trainer, model = self._start(replace(statistics, means=statistics.means - mean))
        self._keep(mean, *trainer.run(model, self.iterations, self._least_gain(data)))

    def _least_gain(self, data: TrainingSet) -> float:
        return _LEAST_GAIN_PER_VECTOR * len(data) if self.tolerance is None else self.tolerance

    def _start(self, statistics: SpeakerStatistics) -> tuple[PldaTrainer, PldaModel]:
        rank = statistics.speaker_rank(self.rank, "PLDA")
        within = statistics.within()
        self.within_rank_ = within.rank
        speakers, dim = statistics.means.shape
        repeats = statistics.vector_count - speakers
        if repeats < 2 * dim and not self.shrinkage:
            log.warning(
                "PLDA has %d repeated recordings for %d dimensions, so its scores will be "
                "overconfident; set shrinkage, or reduce the dimensions",
                repeats,
                dim,
            )
        padding = scatter_padding(statistics, within)
        trainer = PldaTrainer(statistics, padding, self.minimum_divergence)
        return trainer, initial_model(statistics, within, rank)

    def _keep(self, mean: Array, model: PldaModel, history: list[float]) -> None:
        loading = model.loading
        if self.shrinkage:
            loading = loading_of(shrink(loading @ loading.T, self.shrinkage))
        self.mean_, self.loading_ = mean, np.ascontiguousarray(loading)
        self.within_ = shrink(model.within, self.shrinkage)
        self.log_likelihoods_ = np.array(history)
