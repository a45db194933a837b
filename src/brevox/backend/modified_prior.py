"""Modified-prior PLDA of Hong et al., Interspeech 2015.

A vector from L seconds of speech has the residual covariance Σ (L / α)^−λ (eq. 6), so it
enters the EM of `plda_em` (eq. 9) with the weight u = (L / α)^λ. λ = 0 is G-PLDA.
"""

import logging
from dataclasses import replace
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.base import TrainingSet
from brevox.backend.covariance import SpeakerStatistics
from brevox.backend.evidence import Evidence
from brevox.backend.inputs import speech_seconds
from brevox.backend.plda import Plda
from brevox.backend.plda_em import PldaModel, PldaTrainer
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.stage import Count

log = logging.getLogger(__name__)

_MAX_EXPONENT = 4.0
_BISECTIONS = 40
_EXPONENT_SETTLED = 1e-3
_MAX_ROUNDS = 20
_ITERATIONS_PER_ROUND = 5


class ModifiedPrior(Plda, tag="modified_prior", kw_only=True):
    """PLDA that trusts a vector less the shorter its speech."""

    exponent: Annotated[float, msgspec.Meta(ge=0, le=_MAX_EXPONENT)] | None = None
    """λ, for which the paper suggests 0.5 to 2. By default it is the most likely value."""
    scoring: Literal["plain", "exact"] = "plain"
    """The paper scores with Σ whatever the durations; "exact" gives each side its own."""
    iterations: Count = 1000
    """A safeguard only."""
    tolerance: Annotated[float, msgspec.Meta(ge=0)] | None = 1e-3
    """The paper's stopping rule."""
    minimum_divergence: bool = False
    """The paper does without. It changes the path to the maximum, not the maximum."""

    exponent_: float = 0.0
    mean_seconds_: float = 1.0
    """α"""

    def prepare(
        self,
        vectors: ArrayLike,
        qualities: Qualities | None = None,
        groups: ArrayLike | None = None,
    ) -> Evidence:
        if self.scoring == "plain":
            return super().prepare(vectors, groups=groups)
        plain = super().prepare(vectors)
        seconds = speech_seconds(qualities, len(plain), "exact modified-prior scoring")
        u = (seconds[:, None] / self.mean_seconds_) ** self.exponent_
        return Evidence(u * plain.linear, u * plain.precision).pool(groups)

    def _learn(self, data: TrainingSet) -> None:
        seconds, speakers = data.seconds("modified-prior PLDA"), data.speaker_codes("PLDA")
        mean = data.vectors.mean(axis=0)
        centred, log_ratios = data.vectors - mean, np.log(seconds / seconds.mean())
        exponent, least_gain = self.exponent or 0.0, self._least_gain(data)
        weights = np.exp(exponent * log_ratios)
        trainer, model = self._start(SpeakerStatistics.of(centred, speakers, weights))

        # A step in λ needs a pass over the vectors, so a few cheap EM iterations follow each.
        # Both maximise EM's bound, so the likelihood rises throughout.
        history: list[float] = []
        learns_exponent = self.exponent is None and seconds.min() < seconds.max()
        for _ in range(_MAX_ROUNDS if learns_exponent else 0):
            model, steps = trainer.run(model, _ITERATIONS_PER_ROUND, least_gain)
            history += steps
            errors = _expected_errors(trainer, model, centred, speakers)
            padded = float(np.vdot(model.within_inverse, trainer.padding))
            previous, exponent = exponent, _best_exponent(errors, padded, log_ratios)
            weights = np.exp(exponent * log_ratios)
            scale = (weights @ errors + padded) / centred.size
            model = PldaModel(model.loading, scale * model.within)
            trainer = replace(trainer, statistics=SpeakerStatistics.of(centred, speakers, weights))
            if abs(exponent - previous) < _EXPONENT_SETTLED:
                break

        model, steps = trainer.run(model, self.iterations, least_gain)
        if steps[-1] - steps[-2] >= least_gain:
            log.info("EM was still gaining %.2g at its last iteration", steps[-1] - steps[-2])
        self._keep(mean, model, history + steps)
        self.exponent_, self.mean_seconds_ = float(exponent), float(seconds.mean())


def _expected_errors(
    trainer: PldaTrainer, model: PldaModel, centred: Array, speakers: Array
) -> Array:
    """e_j = E[(η_j − Φβ)ᵀ Σ⁻¹ (η_j − Φβ)] of each vector, under its speaker's posterior."""
    posterior, basis = trainer.expect(model), model.basis
    residuals = centred - (posterior.means @ basis.loading.T)[speakers]
    uncertainty = posterior.variances @ basis.precision
    distances = np.vecdot(residuals @ model.within_inverse, residuals)
    return np.asarray(distances + uncertainty[speakers])


def _best_exponent(errors: Array, padded: float, log_ratios: Array) -> float:
    """The λ in [0, 4] that maximises EM's bound when Σ is rescaled to suit it.

    With l = log(L / α), that bound is proportional to λ mean(l) − log(Σ_j e^(λ l_j) e_j + padded).
    It is concave, so bisection finds where its slope changes sign.
    """
    low, high = 0.0, _MAX_EXPONENT
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        weighted = np.exp(middle * log_ratios) * errors
        rising = log_ratios.mean() * (weighted.sum() + padded) > weighted @ log_ratios
        low, high = (middle, high) if rising else (low, middle)
    return low
