"""EM for Gaussian PLDA in which each vector has a weight.

    η_ij = x_ij − μ = Φ β_i + ε_ij,    β_i ~ N(0, I),    ε_ij ~ N(0, Σ / u_ij)

With every u = 1 this is G-PLDA; equation numbers are those of Hong et al., Interspeech 2015.
Speaker i's posterior has precision I + n_i ΦᵀΣ⁻¹Φ and linear term ΦᵀΣ⁻¹ n_i m_i. Rotating β
so that ΦᵀΣ⁻¹Φ is diagonal makes all those precisions diagonal at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brevox.backend.covariance import SpeakerStatistics, Spectrum, discriminants
from brevox.backend.evidence import log_marginal
from brevox.core.arrays import Array

_LEAST_SPEAKER_SHARE = 0.01
"""Of the variance of the speakers' means, at the start: EM never revives a zero column of Φ."""
_ROUNDING = 1e-13


@dataclass(frozen=True)
class SpeakerBasis:
    """The model after rotating β so that ΦᵀΣ⁻¹Φ is diagonal."""

    loading: Array
    """Φ, (dim, rank)."""
    projection: Array
    """Σ⁻¹Φ, (dim, rank). A vector's linear term is u η times this."""
    precision: Array
    """The diagonal of ΦᵀΣ⁻¹Φ, (rank,). A vector's precision is u times this."""


@dataclass(frozen=True)
class PldaModel:
    loading: Array
    """Φ, (dim, rank)."""
    within: Array
    """Σ, (dim, dim)."""

    @cached_property
    def within_inverse(self) -> Array:
        return np.linalg.inv(self.within)

    @cached_property
    def basis(self) -> SpeakerBasis:
        projection = self.within_inverse @ self.loading
        precisions = self.loading.T @ projection
        diagonal = precisions.diagonal()
        # The starting model needs no rotation, and nor do later ones if the counts are equal.
        if abs(precisions - np.diag(diagonal)).max() <= _ROUNDING * diagonal.max():
            order = np.argsort(diagonal)
            return SpeakerBasis(self.loading[:, order], projection[:, order], diagonal[order])
        precision, rotation = np.linalg.eigh(precisions)
        return SpeakerBasis(
            self.loading @ rotation, projection @ rotation, np.maximum(precision, 0)
        )


@dataclass(frozen=True)
class Posterior:
    """Of every speaker's β, in the model's basis. Both arrays are (speakers, rank)."""

    means: Array
    variances: Array
    log_likelihood: float


@dataclass(frozen=True)
class PldaTrainer:
    """The EM steps on one set of statistics of centred vectors."""

    statistics: SpeakerStatistics
    padding: Array
    """Scatter added where no speaker varies, from `scatter_padding`."""
    minimum_divergence: bool

    @cached_property
    def sums(self) -> Array:
        """Σ_j u η of each speaker."""
        return np.asarray(self.statistics.means * self.statistics.counts[:, None])

    @cached_property
    def scatter(self) -> Array:
        """Σ_ij u η ηᵀ, padded."""
        statistics = self.statistics
        return np.asarray(statistics.within_scatter + statistics.scatter_of_means + self.padding)

    def expect(self, model: PldaModel) -> Posterior:
        statistics, basis = self.statistics, model.basis
        linear = self.sums @ basis.projection
        precision = np.outer(statistics.counts, basis.precision)
        dim = len(model.within)
        log_det = 2 * np.log(np.linalg.cholesky(model.within).diagonal()).sum()
        # The likelihood at β = 0, to which each speaker adds f(a, p).
        at_zero = -0.5 * (
            statistics.vector_count * (dim * np.log(2 * np.pi) + log_det)
            - dim * statistics.log_weight_sum
            + np.vdot(model.within_inverse, self.scatter)
        )
        log_likelihood = float(at_zero + log_marginal(linear, precision).sum())
        variances = 1 / (1 + precision)
        return Posterior(linear * variances, variances, log_likelihood)

    def maximise(self, posterior: Posterior) -> PldaModel:
        """Eq. 9, and then the minimum-divergence step if asked for."""
        counts, means, variances = self.statistics.counts, posterior.means, posterior.variances
        scaled = means * np.sqrt(counts)[:, None]
        moment = scaled.T @ scaled + np.diag(counts @ variances)
        cross = self.sums.T @ means
        loading = np.linalg.solve(moment, cross.T).T
        within = (self.scatter - loading @ cross.T) / self.statistics.vector_count
        if self.minimum_divergence:
            # Fit the covariance of β too, and fold it into Φ so that the prior is N(0, I) again.
            prior = (means.T @ means + np.diag(variances.sum(axis=0))) / len(counts)
            loading = loading @ np.linalg.cholesky(prior)
        return PldaModel(loading, (within + within.T) / 2)

    def run(
        self, model: PldaModel, iterations: int, tolerance: float
    ) -> tuple[PldaModel, list[float]]:
        """The improved model, and the log-likelihood at the start and after each iteration."""
        posterior = self.expect(model)
        history = [posterior.log_likelihood]
        for _ in range(iterations):
            model = self.maximise(posterior)
            posterior = self.expect(model)
            history.append(posterior.log_likelihood)
            if history[-1] - history[-2] < tolerance:
                break
        return model, history


def scatter_padding(statistics: SpeakerStatistics, within: Spectrum) -> Array:
    """What flooring `within` added to the scatter; zero if it had full rank.

    Where no speaker varies, the likelihood grows without bound as Σ shrinks. Padding the
    statistics once, in place of flooring Σ at each step, leaves EM an objective to climb.
    """
    empty = slice(len(within.variances) - within.rank)
    axes = within.axes[:, empty]
    return np.asarray(statistics.vector_count * (axes * within.variances[empty]) @ axes.T)


def initial_model(statistics: SpeakerStatistics, within: Spectrum, rank: int) -> PldaModel:
    """Moment estimates. With equal counts they are usually the maximum already."""
    speakers, count = len(statistics.counts), statistics.vector_count
    unbiased = Spectrum(within.variances * count / (count - speakers), within.axes, within.rank)
    of_means = statistics.scatter_of_means / count
    ratios, directions = discriminants(of_means, unbiased, rank)
    # A speaker's mean varies by ΦΦᵀ + Σ / n_i.
    between = np.maximum(ratios - speakers / count, _LEAST_SPEAKER_SHARE * ratios)
    explained = unbiased.power(1) @ directions * np.sqrt(between)
    residual = within.power(1) + of_means - explained @ explained.T
    return PldaModel(explained * np.sqrt(count / statistics.counts.sum()), residual)
