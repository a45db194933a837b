"""Covariances that stay usable when the data are few."""

import logging
import operator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from brevox.backend.groups import group_sums
from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.parallel import blocks, parallel_map

log = logging.getLogger(__name__)

NEGLIGIBLE = 1e-10
"""A variance below this share of the largest is rounding error, also in float32 data."""
_BLOCK_ROWS = 1024


def shrink(covariance: Array, shrinkage: float) -> Array:
    """(1 − s) C + s (tr C / dim) I, which keeps the trace."""
    dim = len(covariance)
    target = np.trace(covariance) / dim * np.eye(dim)
    return np.asarray((1 - shrinkage) * covariance + shrinkage * target)


def loading_of(covariance: Array) -> Array:
    """A square Φ with ΦΦᵀ = `covariance`, which may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes * np.sqrt(np.maximum(variances, 0)))


def check_variation(vectors: Array) -> None:
    if all((vectors[part] == vectors[0]).all() for part in blocks(len(vectors), _BLOCK_ROWS)):
        raise InputError("the training vectors are all identical; train on different recordings")


@dataclass(frozen=True)
class Spectrum:
    """A positive definite covariance V diag(variances) Vᵀ, and the rank that its data had."""

    variances: Array
    axes: Array
    rank: int

    @classmethod
    def of(cls, covariance: Array, name: str, shrinkage: float = 0.0) -> Self:
        """Decompose, shrink, and raise the empty eigenvalues to the mean one.

        A direction that the data never explored is unknown, not certain. A tiny floor would
        let it outweigh all the others in any new vector.
        """
        variances, axes = np.linalg.eigh(covariance)
        seen, typical = variances > NEGLIGIBLE * variances.max(), variances.mean()
        rank = int(seen.sum())
        if rank < len(seen):
            log.info("the %s has rank %d of %d; flooring the rest", name, rank, len(seen))
        shrunk = (1 - shrinkage) * variances + shrinkage * typical
        return cls(np.where(seen, shrunk, typical), axes, rank)

    def power(self, exponent: float) -> Array:
        """The symmetric matrix power. −½ whitens, whatever signs the eigenvectors have."""
        return np.asarray((self.axes * self.variances**exponent) @ self.axes.T)


@dataclass(frozen=True)
class SpeakerStatistics:
    """All that a Gaussian speaker model needs of vectors x_ij with weights u_ij."""

    counts: Array
    """(speakers,) n_i = Σ_j u_ij."""
    means: Array
    """(speakers, dim) m_i = Σ_j u_ij x_ij / n_i."""
    within_scatter: Array
    """(dim, dim) Σ_ij u_ij (x_ij − m_i)(x_ij − m_i)ᵀ."""
    vector_count: int
    log_weight_sum: float

    @classmethod
    def of(cls, vectors: Array, speakers: Array, weights: Array | None = None) -> Self:
        """`speakers` are codes 0..s-1; without `weights` every u is 1."""
        counts = np.bincount(speakers, weights).astype(np.float64)
        if len(counts) == len(vectors):
            raise InputError(
                f"each of the {len(counts)} speakers has one vector, so nothing shows how a "
                "voice varies; give some speakers two or more recordings, or use cosine scoring"
            )
        check_variation(vectors)
        order, sizes = np.argsort(speakers, kind="stable"), np.bincount(speakers)
        ends, means = np.cumsum(sizes), np.empty((len(counts), vectors.shape[1]))

        def scatter_of(some: Array) -> Array:
            """Of a run of speakers, whose vectors stay in the cache through all the passes."""
            rows = order[ends[some[0]] - sizes[some[0]] : ends[some[-1]]]
            residuals, own = vectors[rows].astype(np.float64, copy=False), speakers[rows] - some[0]
            weighted = residuals if weights is None else residuals * weights[rows, None]
            means[some] = group_sums(weighted, own) / counts[some, None]
            residuals -= means[speakers[rows]]
            if weights is not None:
                residuals *= np.sqrt(weights[rows, None])
            return np.asarray(residuals.T @ residuals)

        runs = np.split(np.arange(len(counts)), np.flatnonzero(np.diff(ends // _BLOCK_ROWS)) + 1)
        scatter = reduce(operator.iadd, parallel_map(scatter_of, runs))
        log_weight_sum = 0.0 if weights is None else float(np.log(weights).sum())
        return cls(counts, means, scatter, len(vectors), log_weight_sum)

    def within(self, shrinkage: float = 0.0) -> Spectrum:
        """The within-speaker covariance, as the scatter over the number of vectors."""
        covariance = self.within_scatter / self.vector_count
        dim, between = len(covariance), self.means.var(axis=0).mean()
        if np.trace(covariance) / dim < NEGLIGIBLE * between:
            # Whitening and then LDA do this to vectors that are fewer than their dimensions.
            log.warning(
                "no speaker's vectors differ, so the spread of the speakers stands in for the "
                "within-speaker covariance; add recordings, or set shrinkage in earlier stages"
            )
            return Spectrum(np.full(dim, between), np.eye(dim), 0)
        return Spectrum.of(covariance, "within-speaker covariance", shrinkage)

    @cached_property
    def scatter_of_means(self) -> Array:
        """Σ_i n_i m_i m_iᵀ, the between-speaker scatter if the vectors were centred."""
        scaled = self.means * np.sqrt(self.counts)[:, None]
        return np.asarray(scaled.T @ scaled)

    def speaker_rank(self, wanted: int | None, name: str) -> int:
        """`wanted`, capped at the dimensions that the speakers' means can span."""
        speakers, dim = self.means.shape
        if speakers < 2:
            raise InputError(f"{name} needs at least two speakers, and the data hold one")
        rank = min(wanted or dim, dim, speakers - 1)
        if rank < (wanted or dim):
            message = "%s keeps %d dimensions, not %d: the data hold %d speakers in %d dimensions"
            level = logging.WARNING if wanted else logging.INFO
            log.log(level, message, name, rank, wanted or dim, speakers, dim)
        return rank


def discriminants(between: Array, within: Spectrum, count: int) -> tuple[Array, Array]:
    """The `count` largest ψ and (dim, count) directions V with VᵀWV = I and VᵀBV = diag(ψ)."""
    whitener = within.power(-0.5)
    ratios, axes = np.linalg.eigh(whitener @ between @ whitener)
    directions = whitener @ axes[:, ::-1][:, :count]
    # Eigenvector signs differ between LAPACK builds, so fix them.
    signs = np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(count)])
    return np.maximum(ratios[::-1][:count], 0), directions * signs
