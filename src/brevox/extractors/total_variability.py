"""The total-variability model of Dehak et al. (2011), trained by EM with minimum divergence.

A segment moves the mean of Gaussian c by T_c w standard deviations, with w ~ N(0, I). Given
counts n and standardised sums f, w has precision L = I + Σ_c n_c T_cᵀT_c and mean L⁻¹ Tᵀf:
the i-vector. For a batch, both sums over c are single matrix products.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.parallel import blocks, parallel_map
from brevox.core.stage import UNFITTED, Count, Stage
from brevox.extractors.symmetric import inverse_root, packed_grams, solve, unpack
from brevox.extractors.ubm import BaumWelch

BATCH_SEGMENTS = 256
_EXTRACTION_SEGMENTS = 128
_STACK_CELLS = 1 << 21
# Keeps the M-step defined for a Gaussian that no training segment visits.
_RIDGE = 1e-3


@dataclass
class Moments:
    """What the E-step gathers. Moments of disjoint sets of segments add."""

    weighted: Array
    """(components + 1, packed): Σ n_c E[wwᵀ], and last the unweighted Σ E[wwᵀ]."""
    cross: Array
    """(components × dim, rank): Σ f E[w]ᵀ"""
    segments: int

    def __iadd__(self, other: Self) -> Self:
        self.weighted += other.weighted
        self.cross += other.cross
        self.segments += other.segments
        return self

    def single_precision(self) -> "Moments":
        return Moments(
            self.weighted.astype(np.float32), self.cross.astype(np.float32), self.segments
        )

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(
            self.weighted - other.weighted, self.cross - other.cross, self.segments - other.segments
        )


class TotalVariability(Stage, kw_only=True):
    rank: Count = 200
    iterations: Count = 5
    seed: int = 0

    loadings_: Array = UNFITTED
    """T, shaped (components, dim, rank)."""

    def fit(self, statistics: BaumWelch) -> Self:
        self.initialise(statistics)
        for _ in range(self.iterations):
            batches = (statistics[part] for part in blocks(len(statistics), BATCH_SEGMENTS))
            self.loadings_ = self.reestimated(self.accumulate(batches)).loadings_
            self.forget_derived()
        return self

    def transform(self, statistics: BaumWelch) -> Array:
        """(n, rank) i-vectors."""
        self._check(statistics)
        vectors = np.empty((len(statistics), self.rank), np.float32)

        def extract(part: slice) -> None:
            for rows, precision, linear in self._posterior_terms(statistics[part]):
                vectors[part][rows] = solve(precision, linear)[..., 0]

        list(parallel_map(extract, blocks(len(statistics), _EXTRACTION_SEGMENTS)))
        return vectors

    def posterior(self, statistics: BaumWelch) -> tuple[Array, Array]:
        """(n, rank) i-vectors and their (n, rank, rank) posterior covariances."""
        means, covariances = self._posteriors(statistics, about_zero=False)
        return means, unpack(covariances, self.rank)

    def initialise(self, statistics: BaumWelch) -> None:
        """Start from random loadings shaped to suit `statistics`."""
        components = statistics.counts.shape[1]
        shape = components, statistics.sums.shape[1] // components, self.rank
        draw = np.random.default_rng(self.seed).standard_normal(shape, np.float32)
        self.loadings_ = draw * np.float32(0.1 / np.sqrt(self.rank))
        self.forget_derived()

    def accumulate(self, batches: Iterable[BaumWelch]) -> Moments:
        """The E-step, over batches that need not fit in memory together."""
        rows = len(self._grams) + 1, self._grams.shape[1]
        total = Moments(np.zeros(rows), np.zeros(self._flat.shape), 0)
        for moments in parallel_map(self._moments, batches):
            total += moments
        return total

    def reestimated(self, moments: Moments, *, prior_from: Moments | None = None) -> Self:
        """The M-step, as a new model.

        Minimum divergence folds the covariance of w into T. Taking it from `prior_from` lets
        models made from different parts of those moments share one coordinate system.
        """
        self.check_fitted()
        seen = prior_from or moments
        if not seen.segments:
            raise InputError("there are no segments to train the extractor on; add speech")
        prior = seen.weighted[-1:] / seen.segments
        root = np.linalg.cholesky(unpack(prior, self.rank)[0])
        cross = moments.cross.reshape(self.loadings_.shape)

        def update(part: slice) -> Array:
            weighted = unpack(moments.weighted[part] + _RIDGE * prior, self.rank)
            loadings: Array = solve(weighted, cross[part].mT).mT @ root
            return loadings.astype(np.float32)

        parts = parallel_map(update, blocks(len(cross), self._stack_size))
        return msgspec.structs.replace(self, loadings_=np.concatenate(list(parts)))

    def _check(self, statistics: BaumWelch) -> None:
        # Reading `_grams` here builds it on every core, before one worker would do so alone.
        widths = len(self._grams), len(self._flat)
        if (statistics.counts.shape[1], statistics.sums.shape[1]) != widths:
            raise InputError(
                "these statistics come from another background model; "
                "use the one that this extractor was trained with"
            )

    def _moments(self, batch: BaumWelch) -> Moments:
        means, second = self._posteriors(batch, about_zero=True)
        weights = np.vstack([batch.counts.T, np.ones(len(batch))], dtype=np.float32)
        cross = batch.sums.astype(np.float32, copy=False).T @ means
        return Moments(weights @ second, cross, len(batch))

    def _posteriors(self, batch: BaumWelch, *, about_zero: bool) -> tuple[Array, Array]:
        """E[w], and the packed second moments of w about zero or else about E[w]."""
        self._check(batch)
        means = np.empty((len(batch), self.rank), np.float32)
        second = np.empty((len(batch), self._grams.shape[1]), np.float32)
        for rows, precision, linear in self._posterior_terms(batch):
            root = inverse_root(precision)
            mean = (root @ linear).mT @ root
            if about_zero:
                root = np.concatenate([root, mean], axis=1)
            means[rows], second[rows] = mean[:, 0], packed_grams(root, triangular=True)
        return means, second

    def _posterior_terms(self, batch: BaumWelch) -> Iterator[tuple[slice, Array, Array]]:
        """Runs of k rows that fit the cache, with L, (k, rank, rank), and Tᵀf, (k, rank, 1)."""
        packed = batch.counts.astype(np.float32, copy=False) @ self._grams
        linear = batch.sums.astype(np.float32, copy=False) @ self._flat
        diagonal = np.arange(self.rank)
        for rows in blocks(len(batch), self._stack_size):
            precision = unpack(packed[rows], self.rank)
            precision[:, diagonal, diagonal] += 1
            yield rows, precision, linear[rows, :, None]

    @property
    def _stack_size(self) -> int:
        return max(1, _STACK_CELLS // self.rank**2)

    @cached_property
    def _flat(self) -> Array:
        self.check_fitted()
        return self.loadings_.astype(np.float32, copy=False).reshape(-1, self.rank)

    @cached_property
    def _grams(self) -> Array:
        """T_cᵀT_c, packed: (components, rank (rank + 1) / 2)."""
        loadings = self._flat.reshape(self.loadings_.shape)
        grams = np.empty((len(loadings), self.rank * (self.rank + 1) // 2), np.float32)

        def fill(part: slice) -> None:
            grams[part] = packed_grams(loadings[part])

        list(parallel_map(fill, blocks(len(loadings), max(1, self._stack_size // 4))))
        return grams
