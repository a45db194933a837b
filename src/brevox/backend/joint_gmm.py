"""The joint model of long and short vectors of Ben Kheder et al., Interspeech 2016.

z = (x, y) joins a recording's long vector x and the short vector y of one of its cuts, and
follows a mixture of full-covariance Gaussians (eq. 2). The MMSE estimate of x is

    x̂ = Σ_k p(k | y) (F_k y + g_k),    F_k = Σxy Σyy⁻¹,    g_k = μx − F_k μy    (eq. 8 to 10)

with p(k | y) from the marginal mixture over y.
"""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.covariance import check_variation
from brevox.backend.inputs import Seed, check_settings
from brevox.core.arrays import Array, as_rows
from brevox.core.errors import InputError
from brevox.core.stage import UNFITTED, Count, Fraction, Stage

log = logging.getLogger(__name__)

_FLOOR_SHARE = 1e-6
"""Of the mean variance. It is fixed during EM, which therefore still climbs."""
_K_MEANS_ITERATIONS = 10
_LEAST_COUNT = 1e-6


@dataclass(frozen=True)
class _Gaussian:
    """A Gaussian whose eigenvalues were floored, with Σ⁻¹ = whitener whitenerᵀ."""

    mean: Array
    whitener: Array
    log_determinant: float
    rank: int

    @classmethod
    def of(cls, mean: Array, covariance: Array, floor: float) -> Self:
        variances, axes = np.linalg.eigh(covariance)
        rank = int((variances > floor).sum())
        variances = np.maximum(variances, floor)
        return cls(mean, axes / np.sqrt(variances), float(np.log(variances).sum()), rank)

    def log_density(self, rows: Array) -> Array:
        white = (rows - self.mean) @ self.whitener
        constant = len(self.mean) * np.log(2 * np.pi) + self.log_determinant
        return np.asarray(-(np.vecdot(white, white) + constant) / 2)


class JointGmm(Stage, kw_only=True):
    """Maps short vectors to their expected long versions. It needs no speaker labels."""

    components: Count = 1
    """K. With one component the fit is closed form."""
    iterations: Count = 20
    shrinkage: Fraction = 0.0
    """Draws each of Σxx, Σxy and Σyy towards its own multiple of I; at 1, F is a scalar."""
    seed: Seed = 0

    weights_: Array = UNFITTED
    """(K,)"""
    means_: Array = UNFITTED
    """(K, 2 dim), long then short."""
    covariances_: Array = UNFITTED
    """(K, 2 dim, 2 dim), shrunk but not floored."""
    floor_: float = 0.0
    rank_: int = 0
    """The least rank of any Σyy, the matrix that the mapping inverts."""
    log_likelihoods_: Array = UNFITTED
    """Of all pairs, before each EM iteration; empty for one component."""

    def fit(self, long: ArrayLike, short: ArrayLike) -> Self:
        """Learn from (n_pairs, dim) arrays whose rows i come from one recording."""
        check_settings(self)
        pairs = _as_pairs(long, short, self.components)
        self.forget_derived()
        self.floor_ = _FLOOR_SHARE * float(pairs.var(axis=0).mean())
        if self.components == 1:
            self._maximise(pairs, np.ones((len(pairs), 1)))
            self.log_likelihoods_ = np.empty(0)
        else:
            self._run_em(pairs)
        self.rank_ = min(marginal.rank for marginal in self._marginals)
        if self.rank_ < self._dim:
            log.warning(
                "the short vectors of %d pairs give a covariance of rank %d of %d, so the "
                "mapping loses dimensions; add cuts, or set shrinkage",
                len(pairs),
                self.rank_,
                self._dim,
            )
        return self

    def transform(self, short: ArrayLike) -> Array:
        """E[x | y] for each row y of `short`."""
        self.check_fitted()
        rows = as_rows(short, "short vectors", width=self._dim)
        estimates = (
            mean[: self._dim] + (rows - mean[self._dim :]) @ slope
            for mean, slope in zip(self.means_, self._slopes, strict=True)
        )
        if len(self.weights_) == 1:
            return np.asarray(next(estimates))
        posteriors, _ = _posteriors(rows, self.weights_, self._marginals)
        weighted = (p[:, None] * x for p, x in zip(posteriors.T, estimates, strict=True))
        return np.asarray(sum(weighted))

    @property
    def _dim(self) -> int:
        return int(self.means_.shape[1] // 2)

    @cached_property
    def _marginals(self) -> list[_Gaussian]:
        y = slice(self._dim, None)
        components = zip(self.means_, self.covariances_, strict=True)
        return [_Gaussian.of(mean[y], cov[y, y], self.floor_) for mean, cov in components]

    @cached_property
    def _slopes(self) -> list[Array]:
        """Each F_kᵀ = Σyy⁻¹ Σyx."""
        crosses = self.covariances_[:, self._dim :, : self._dim]
        return [
            marginal.whitener @ (marginal.whitener.T @ cross)
            for marginal, cross in zip(self._marginals, crosses, strict=True)
        ]

    def _run_em(self, pairs: Array) -> None:
        responsibilities = _k_means(pairs, self.components, np.random.default_rng(self.seed))
        self._maximise(pairs, responsibilities)
        history = []
        for _ in range(self.iterations):
            components = zip(self.means_, self.covariances_, strict=True)
            gaussians = [_Gaussian.of(mean, cov, self.floor_) for mean, cov in components]
            previous = responsibilities
            responsibilities, log_likelihood = _posteriors(pairs, self.weights_, gaussians)
            history.append(log_likelihood)
            # In hundreds of dimensions the assignments soon harden, and then nothing can change.
            if previous.shape == responsibilities.shape and np.allclose(
                previous, responsibilities, rtol=0, atol=1e-12
            ):
                break
            self._maximise(pairs, responsibilities)
        self.log_likelihoods_ = np.array(history)
        if len(self.weights_) < self.components:
            log.warning("only %d of %d components hold pairs", len(self.weights_), self.components)

    def _maximise(self, pairs: Array, responsibilities: Array) -> None:
        occupied = responsibilities[:, responsibilities.sum(axis=0) > _LEAST_COUNT]
        counts = occupied.sum(axis=0)
        shares = (occupied / counts).T
        self.weights_, self.means_ = counts / counts.sum(), shares @ pairs
        covariances = []
        for share, mean in zip(shares, self.means_, strict=True):
            # Negligible shares are left out: they are most of the work, and denormal besides.
            held = share > np.finfo(np.float64).eps / len(pairs)
            scaled = (pairs[held] - mean) * np.sqrt(share[held])[:, None]
            covariances.append(_shrink_blocks(scaled.T @ scaled, self.shrinkage))
        self.covariances_ = np.stack(covariances)


def _as_pairs(long: ArrayLike, short: ArrayLike, components: int) -> Array:
    x = as_rows(long, "long vectors")
    y = as_rows(short, "short vectors", width=x.shape[1])
    if len(x) != len(y):
        raise InputError(f"{len(x)} long vectors came with {len(y)} short ones; give them in pairs")
    if len(x) < 2 * components:
        raise InputError(
            f"the mapping has {len(x)} pairs for {components} components and needs at least "
            "two each; add cuts, or use fewer components"
        )
    check_variation(x)
    return np.hstack([x, y])


def _shrink_blocks(covariance: Array, shrinkage: float) -> Array:
    """Towards [[a I, c I], [c I, b I]]. A multiple of I would map all vectors to the mean."""
    if not shrinkage:
        return covariance
    dim = len(covariance) // 2
    typical = np.einsum("aibi->ab", covariance.reshape(2, dim, 2, dim)) / dim
    return np.asarray((1 - shrinkage) * covariance + shrinkage * np.kron(typical, np.eye(dim)))


def _posteriors(rows: Array, weights: Array, gaussians: list[_Gaussian]) -> tuple[Array, float]:
    """(n, K) posteriors of the components, and the total log-likelihood."""
    joint = np.log(weights) + np.column_stack([each.log_density(rows) for each in gaussians])
    marginal = np.logaddexp.reduce(joint, axis=1, keepdims=True)
    return np.exp(joint - marginal), float(marginal.sum())


def _k_means(rows: Array, count: int, rng: "np.random.Generator") -> Array:
    """One-hot (n, at most `count`) assignments that do not depend on the order of the rows."""
    # Equal slabs along a random direction make a start that leaves no cluster empty.
    position = rows @ rng.standard_normal(rows.shape[1])
    labels = np.searchsorted(np.quantile(position, np.arange(1, count) / count), position)
    for _ in range(_K_MEANS_ITERATIONS):
        members = labels == np.unique(labels)[:, None]
        centres = members @ rows / members.sum(axis=1, keepdims=True)
        labels = (rows @ centres.T - np.vecdot(centres, centres) / 2).argmax(axis=1)
    return np.eye(count)[labels]
