"""The total-variability model of Dehak et al. (2011), trained by EM with minimum divergence.

A segment moves the mean of Gaussian c by T_c w standard deviations, with w ~ N(0, I). Given
counts n and standardised sums f, w has precision L = I + Σ_c n_c T_cᵀT_c and mean L⁻¹ Tᵀf:
the i-vector. For a batch, both sums over c are single matrix products.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Self

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.devices import DeviceArray, Size, cached_on_device, current_device, to_numpy
from brevox.core.errors import InputError
from brevox.core.parallel import blocks
from brevox.core.stage import UNFITTED, Count, Stage
from brevox.extractors.principal_axes import Scatter, rough_loadings, scatter
from brevox.extractors.symmetric import (
    add_identity,
    gaussian_moments,
    packed_grams,
    packed_length,
    solve,
    unpack,
)
from brevox.extractors.tiles import add_product
from brevox.extractors.ubm import BaumWelch

BATCH_SEGMENTS = 256
_EXTRACTION_SEGMENTS = Size(cpu=128, gpu=512)
_STACK_CELLS = Size(cpu=1 << 21, gpu=1 << 27)
# Keeps the M-step defined for a Gaussian that no training segment visits.
_RIDGE = 1e-3
_USUAL_ROUGH, _LEAST_EXACT = 3, 2
_NO_SEGMENTS = "there are no segments to train the extractor on; add speech"


@dataclass
class Moments:
    """What the E-step gathers. Moments of disjoint sets of segments add.

    They can fill gigabytes, so they stay on the device that made them, in single precision.
    Over thousands of batches that errs by far less than the half precision of stored loadings.
    """

    weighted: Array
    """(components + 1, packed): Σ n_c E[wwᵀ], and last the unweighted Σ E[wwᵀ]."""
    cross: Array
    """(components × dim, rank): Σ f E[w]ᵀ"""
    segments: int

    def __iadd__(self, other: Self) -> Self:
        put = current_device().put
        self.weighted, self.cross = put(self.weighted), put(self.cross)
        self.weighted += put(other.weighted)
        self.cross += put(other.cross)
        self.segments += other.segments
        return self

    def double_precision(self) -> "Moments":
        """For a total that will give a part back, which may hold nearly all of a Gaussian."""
        put = current_device().put
        return Moments(put(self.weighted, "float64"), put(self.cross, "float64"), self.segments)

    def __sub__(self, other: "Moments") -> "Moments":
        put = current_device().put
        return Moments(
            put(self.weighted) - put(other.weighted),
            put(self.cross) - put(other.cross),
            self.segments - other.segments,
        )


class TotalVariability(Stage, kw_only=True):
    rank: Count = 200
    iterations: Count = 5
    rough_iterations: Annotated[int, msgspec.Meta(ge=0)] | msgspec.UnsetType = msgspec.UNSET
    """How many of the first are rough, by default 3. The last two are always exact."""
    seed: int = 0

    loadings_: Array = UNFITTED
    """T, shaped (components, dim, rank)."""

    @property
    def exact_iterations(self) -> int:
        rough = _USUAL_ROUGH if self.rough_iterations is msgspec.UNSET else self.rough_iterations
        return max(self.iterations - rough, min(self.iterations, _LEAST_EXACT))

    def fit(self, statistics: BaumWelch) -> Self:
        batches = [statistics[part] for part in blocks(len(statistics), BATCH_SEGMENTS)]
        self.initialise(statistics, lambda projection: scatter(projection, batches))
        for _ in range(self.exact_iterations):
            self.loadings_ = self.reestimated(self.accumulate(batches)).loadings_
            self.forget_derived()
        return self

    def transform(self, statistics: BaumWelch) -> Array:
        """(n, rank) i-vectors."""
        self._check(statistics)
        vectors = np.empty((len(statistics), self.rank), np.float32)

        def extract(part: slice) -> None:
            packed, linear = self._posterior_terms(statistics[part])
            for rows in blocks(len(packed), self._stack_size):
                vectors[part][rows] = to_numpy(solve(packed[rows], linear[rows])[..., 0])

        list(current_device().map(extract, blocks(len(statistics), _EXTRACTION_SEGMENTS.now)))
        return vectors

    def shifts(self, ivectors: Array) -> DeviceArray:
        """T w, (n, components, dim), on the current device."""
        flat = _product(current_device().put(ivectors), self._flat.T)
        return flat.reshape(len(ivectors), *self.loadings_.shape[:2])

    def posterior(self, statistics: BaumWelch) -> tuple[Array, Array]:
        """(n, rank) i-vectors and their (n, rank, rank) posterior covariances."""
        centred = BaumWelch(statistics.counts, np.zeros_like(statistics.sums))
        *_, covariances = self._expectations(centred)
        return self.transform(statistics), to_numpy(unpack(covariances, self.rank))

    def initialise(self, statistics: BaumWelch, gather: Callable[[Array], Scatter]) -> Self:
        """Draw loadings shaped to suit `statistics`, and run the rough iterations on them."""
        if not len(statistics):
            raise InputError(_NO_SEGMENTS)
        components = statistics.counts.shape[1]
        shape = components, statistics.sums.shape[1] // components, self.rank
        draw = np.random.default_rng(self.seed).standard_normal(shape, np.float32)
        draw *= 0.1 / self.rank**0.5
        self.loadings_ = rough_loadings(draw, self.iterations - self.exact_iterations, gather)
        self.forget_derived()
        return self

    def accumulate(self, batches: Iterable[BaumWelch]) -> Moments:
        """The E-step, over batches that need not fit in memory together."""
        device, (components, packed) = current_device(), self._grams.shape
        weighted = device.zeros((components + 1, packed))
        total = Moments(weighted, device.zeros(self._flat.shape), 0)
        for batch, means, second in device.map(self._expectations, batches):
            weights = device.xp.concat([batch.counts.T, device.zeros((1, len(batch))) + 1])
            add_product(total.weighted, weights, second)
            add_product(total.cross, batch.sums.T, means)
            total.segments += len(batch)
        return total

    def reestimated(self, moments: Moments, *, prior_from: Moments | None = None) -> Self:
        """The M-step, as a new model.

        Minimum divergence folds the covariance of w into T. Taking it from `prior_from` lets
        models made from different parts of those moments share one coordinate system.
        """
        self.check_fitted()
        seen = prior_from or moments
        if not seen.segments:
            raise InputError(_NO_SEGMENTS)
        device, loadings = current_device(), np.empty(self.loadings_.shape, np.float32)
        prior = device.put(seen.weighted[-1:], "float64") / seen.segments
        root = device.put(device.xp.linalg.cholesky(unpack(prior, self.rank)[0]), "float32")
        cross, ridge = moments.cross.reshape(loadings.shape), device.put(_RIDGE * prior, "float32")

        def update(part: slice) -> None:
            weighted = device.put(moments.weighted[part], "float32") + ridge
            solved = solve(weighted, device.put(cross[part], "float32").mT)
            loadings[part] = to_numpy(solved.mT @ root)

        list(device.map(update, blocks(len(cross), max(1, self._stack_size // 2))))
        return msgspec.structs.replace(self, loadings_=loadings)

    def _check(self, statistics: BaumWelch) -> None:
        # Reading `_grams` here builds it on every core, before one worker would do so alone.
        widths = len(self._grams), len(self._flat)
        if (statistics.counts.shape[1], statistics.sums.shape[1]) != widths:
            raise InputError(
                "these statistics come from another background model; "
                "use the one that this extractor was trained with"
            )

    def _expectations(self, batch: BaumWelch) -> tuple[BaumWelch, DeviceArray, DeviceArray]:
        """The batch on the device, E[w], and packed E[wwᵀ]."""
        self._check(batch)
        batch, means = batch.on_device(), current_device().empty((len(batch), self.rank))
        packed, linear = self._posterior_terms(batch)
        for rows in blocks(len(packed), self._stack_size):
            means[rows] = gaussian_moments(packed[rows], linear[rows])
        return batch, means, packed

    def _posterior_terms(self, batch: BaumWelch) -> tuple[DeviceArray, DeviceArray]:
        """L, packed, and Tᵀf, (n, rank, 1)."""
        batch = batch.on_device()
        packed = _product(batch.counts, self._grams)
        add_identity(packed, self.rank)
        return packed, _product(batch.sums, self._flat)[..., None]

    @property
    def _stack_size(self) -> int:
        return max(1, _STACK_CELLS.now // self.rank**2)

    @cached_on_device
    def _flat(self) -> DeviceArray:
        self.check_fitted()
        return current_device().put(self.loadings_, "float32").reshape(-1, self.rank)

    @cached_on_device
    def _grams(self) -> DeviceArray:
        """T_cᵀT_c, packed: (components, packed length)."""
        device, loadings = current_device(), self._flat.reshape(self.loadings_.shape)
        grams = device.empty((len(loadings), packed_length(self.rank)))

        def fill(part: slice) -> None:
            packed_grams(loadings[part], grams[part])

        list(device.map(fill, blocks(len(loadings), max(1, self._stack_size // 16))))
        return grams


def _product(rows: DeviceArray, matrix: DeviceArray) -> DeviceArray:
    """BLAS copies `matrix` for a matrix product, which the two clips of a trial do not repay."""
    return (rows[:, None] @ matrix)[:, 0] if len(rows) == 2 else rows @ matrix
