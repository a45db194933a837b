"""The universal background model: a Gaussian mixture with diagonal covariances."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from brevox.core.arrays import Array, as_rows, row_by_row
from brevox.core.devices import DeviceArray, Size, cached_on_device, current_device, to_numpy
from brevox.core.embeddings import Rows
from brevox.core.errors import InputError
from brevox.core.parallel import blocks
from brevox.core.progress import track
from brevox.core.stage import UNFITTED, Count, Stage
from brevox.extractors.densities import NEGLIGIBLE, posteriors_of, weighted_sums

log = logging.getLogger(__name__)

_BLOCK_CELLS = Size(cpu=250_000, gpu=1 << 25)
_LEAST_BLOCK_FRAMES = 2000
_TASK_FRAMES = Size(cpu=8000, gpu=1 << 18)
_TASK_SEGMENTS = Size(cpu=16, gpu=256)
_LEAST_GROWTH_FRAMES = 16384
_MIN_FRAMES_EACH = 5
_GROWTH_FRAMES_EACH = 400
_GROWTH_ITERATIONS = 4
# Moves a mean by less than its sampling error, and the last iteration prunes finely again.
_NEGLIGIBLE_AT_FIRST = 1e-2
_VARIANCE_FLOOR = 0.01
_LEAST_COUNT = 1e-12


@dataclass(frozen=True)
class BaumWelch(Rows):
    """Statistics of n segments. Those of two stretches of one segment add."""

    counts: Array
    """(n, components)"""
    sums: Array
    """(n, components × dim) of frames, centred and scaled by each component's own Gaussian."""

    def on_device(self) -> "BaumWelch":
        put = current_device().put
        return BaumWelch(put(self.counts, "float32"), put(self.sums, "float32"))

    def in_numpy(self) -> "BaumWelch":
        return BaumWelch(to_numpy(self.counts), to_numpy(self.sums))


class _Alignment(NamedTuple):
    """Of a block of frames."""

    terms: DeviceArray
    """[1, x, x²]"""
    posteriors: DeviceArray
    """(components, frames). May be sparse."""
    log_likelihoods: DeviceArray


class Ubm(Stage, kw_only=True):
    components: Count = 256
    iterations: Count = 10
    """Of EM at full size, after the mixture has been grown by splitting."""
    seed: int = 0

    weights_: Array = UNFITTED
    means_: Array = UNFITTED
    variances_: Array = UNFITTED
    history_: tuple[float, ...] = ()
    """The mean log-likelihood of a frame before each full-size iteration."""

    def fit(self, frames: ArrayLike) -> Self:
        frames = as_rows(frames, "frames", dtype=np.float32)
        if len(frames) < _MIN_FRAMES_EACH * self.components:
            raise InputError(
                f"{len(frames)} frames are too few for {self.components} Gaussians; "
                "add speech or choose fewer components"
            )
        rng = np.random.default_rng(self.seed)
        self._grow(frames, rng)
        shares = [_NEGLIGIBLE_AT_FIRST] * (self.iterations - 1) + [NEGLIGIBLE]
        rounds = track(shares, "Training the background model", self.iterations)
        resident = current_device().put(frames)
        self.history_ = tuple(self._iterate(resident, share) for share in rounds)
        return self

    def iterate(self, frames: ArrayLike) -> float:
        """One step of EM. Returns the mean log-likelihood from before it."""
        return self._iterate(self._checked(frames), NEGLIGIBLE)

    def _iterate(self, frames: DeviceArray, negligible: float) -> float:
        moments, log_likelihood = np.zeros(self._natural.shape[::-1]), 0.0
        tasks = (frames[part] for part in blocks(len(frames), _TASK_FRAMES.now))
        accumulate = partial(self._accumulate, negligible=negligible)
        for part_moments, part_likelihood in current_device().map(accumulate, tasks):
            moments += part_moments
            log_likelihood += part_likelihood
        counts, (sums, squares) = np.maximum(moments[0], _LEAST_COUNT), np.split(moments[1:], 2)
        means = sums / counts
        variances = squares / counts - means**2
        overall = squares.sum(axis=1) / len(frames) - (sums.sum(axis=1) / len(frames)) ** 2
        floor = np.maximum(_VARIANCE_FLOOR * overall, 1e-8)[:, None]
        log.debug("floored %d variances", np.count_nonzero(variances < floor))
        # A component that has lost its frames keeps its place rather than collapse.
        alive = (counts >= 1)[:, None]
        self._set(
            counts / counts.sum(),
            np.where(alive, means.T + self._centre, self.means_),
            np.where(alive, np.maximum(variances, floor).T, self.variances_),
        )
        return log_likelihood / len(frames)

    def score(self, frames: ArrayLike) -> float:
        """The mean log-likelihood of a frame."""
        rows = self._checked(frames)
        return self._accumulate(rows)[1] / len(rows)

    def transform(self, segments: Iterable[ArrayLike]) -> BaumWelch:
        """Baum-Welch statistics of segments, each (frames, dim)."""
        return self.statistics(segments).in_numpy()

    def statistics(self, segments: Iterable[ArrayLike]) -> BaumWelch:
        """`transform`, left on the current device."""
        self.check_fitted()
        counts, sums = self.gather(segments, *self._standardiser)
        return BaumWelch(counts, sums.reshape(len(counts), self.means_.size))

    def gather(
        self,
        segments: Iterable[ArrayLike],
        means: DeviceArray,
        scales: DeviceArray | None = None,
        observed: Sequence[Array] | None = None,
    ) -> tuple[DeviceArray, DeviceArray]:
        """Counts, (n, components), and weighted sums about `means`, (n, components, width).

        The sums are of `observed`, which describes the same frames, or else of the frames
        themselves less their overall mean.
        """
        if isinstance(segments, np.ndarray) and segments.ndim == 2:
            raise InputError("this is one matrix of frames, not several segments; pass [frames]")
        device, checked = current_device(), [self._checked(frames) for frames in segments]
        if observed is not None and list(map(len, observed)) != list(map(len, checked)):
            raise InputError("the aligned and the observed features must describe the same frames")
        counts = device.zeros((len(checked), len(means)))
        sums = device.zeros((len(checked), *means.shape))

        def stack(arrays: Sequence[Array], run: list[tuple[int, slice]]) -> DeviceArray:
            pieces = [arrays[row][piece] for row, piece in run]
            return device.put(np.concatenate(pieces) if pieces[1:] else pieces[0], "float32")

        def fill(part: slice) -> None:
            for run in _runs(checked, part, self._block_frames):
                terms, posteriors, _ = self._align(stack(checked, run))
                values = terms[:, : 1 + self.means_.shape[1]]
                if observed is not None:
                    values = device.xp.concat([terms[:, :1], stack(observed, run)], axis=1)
                found = weighted_sums(posteriors, values, [cut.stop - cut.start for _, cut in run])
                rows, centred = slice(run[0][0], run[-1][0] + 1), found[..., :1] * means
                device.xp.subtract(found[..., 1:], centred, out=centred)
                if scales is not None:
                    centred *= scales
                counts[rows] += found[..., 0]
                sums[rows] += centred

        list(device.map(fill, blocks(len(checked), _TASK_SEGMENTS.now)))
        return counts, sums

    def members(self, frames: ArrayLike, least: float) -> list[tuple[Array, Array]]:
        """For each component, the frames where its posterior exceeds `least`, and those values."""
        device, checked = current_device(), self._checked(frames)

        def find(block: slice) -> tuple[Array, Array, Array]:
            posteriors = to_numpy(self._align(device.put(checked[block])).posteriors)
            components, rows = np.nonzero(posteriors > least)
            return components, rows + block.start, posteriors[components, rows]

        found = device.map(find, blocks(len(checked), self._block_frames))
        components, rows, posteriors = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(components.astype(np.min_scalar_type(len(self.weights_))), kind="stable")
        ends = np.bincount(components, minlength=len(self.weights_)).cumsum()
        return [(rows[own], posteriors[own]) for own in np.split(order, ends[:-1])]

    def _checked(self, frames: ArrayLike) -> Array:
        self.check_fitted()
        return as_rows(frames, "frames", width=self.means_.shape[1], dtype=np.float32)

    def _accumulate(
        self, frames: DeviceArray, negligible: float = NEGLIGIBLE
    ) -> tuple[Array, float]:
        device = current_device()
        xp, frames = device.xp, device.put(frames)
        moments, log_likelihood = device.zeros(self._natural.shape), 0.0
        for block in blocks(len(frames), self._block_frames):
            terms, posteriors, log_likelihoods = self._align(frames[block], negligible)
            moments += posteriors @ terms
            log_likelihood += xp.sum(log_likelihoods, dtype=xp.float64)
        return to_numpy(moments).T, float(log_likelihood)

    def _align(self, frames: DeviceArray, negligible: float = NEGLIGIBLE) -> _Alignment:
        device, dim = current_device(), frames.shape[1]
        centred, terms = frames - self._resident_centre, device.empty((len(frames), 1 + 2 * dim))
        terms[:, 0], terms[:, 1 : 1 + dim] = 1, centred
        terms[:, 1 + dim :] = device.xp.square(centred, out=centred)
        with row_by_row():
            return _Alignment(terms, *posteriors_of(self._natural @ terms.T, negligible))

    @property
    def _block_frames(self) -> int:
        return max(_LEAST_BLOCK_FRAMES, _BLOCK_CELLS.now // len(self.weights_))

    def _grow(self, frames: Array, rng: "np.random.Generator") -> None:
        """Split the heaviest components until there are enough, on samples of the frames."""

        def sample(components: int) -> Array:
            size = min(len(frames), max(_LEAST_GROWTH_FRAMES, _GROWTH_FRAMES_EACH * components))
            return frames[np.sort(rng.choice(len(frames), size, replace=False))]

        seen = sample(1).astype(np.float64)
        self._set(np.ones(1), seen.mean(axis=0)[None], seen.var(axis=0)[None] + 1e-8)
        while (size := len(self.weights_)) < self.components:
            split = np.argsort(-self.weights_)[: self.components - size]
            nudge = np.sqrt(self.variances_[split]) * rng.normal(0, 0.2, self.means_[split].shape)
            weights, means = self.weights_.copy(), self.means_.copy()
            weights[split] /= 2
            means[split] -= nudge
            self._set(
                np.r_[weights, weights[split]],
                np.r_[means, means[split] + 2 * nudge],
                np.r_[self.variances_, self.variances_[split]],
            )
            seen = current_device().put(sample(len(self.weights_)))
            for _ in range(_GROWTH_ITERATIONS):
                self._iterate(seen, _NEGLIGIBLE_AT_FIRST)

    def _set(self, weights: Array, means: Array, variances: Array) -> None:
        self.weights_, self.means_, self.variances_ = weights, means, variances
        self.forget_derived()

    @cached_property
    def _centre(self) -> Array:
        """Frames are taken about this point, so that x² keeps its precision in float32."""
        centre: Array = self.weights_ @ self.means_
        return centre.astype(np.float32)

    @cached_on_device
    def _resident_centre(self) -> DeviceArray:
        return _resident(self._centre)

    @cached_on_device
    def _standardiser(self) -> tuple[DeviceArray, DeviceArray]:
        return _resident(self.means_ - self._centre), _resident(self.variances_**-0.5)

    @cached_on_device
    def _natural(self) -> DeviceArray:
        """(components, 1 + 2 dim): log w N(x; μ, σ²) is this times [1, x, x²]."""
        means, variances = self.means_ - self._centre, self.variances_
        spread = (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1)
        constant = np.log(self.weights_) - spread / 2
        return _resident(np.column_stack([constant, means / variances, -0.5 / variances]))


def _resident(array: Array) -> DeviceArray:
    return current_device().put(np.ascontiguousarray(array, np.float32))


def _runs(segments: Sequence[Array], rows: slice, limit: int) -> Iterator[list[tuple[int, slice]]]:
    """Pieces of segments to align together, at most `limit` frames of them at a time.

    Where a segment is cut does not depend on its neighbours.
    """
    run: list[tuple[int, slice]] = []
    frames = 0
    for row in range(rows.start, rows.stop):
        for piece in blocks(len(segments[row]), limit):
            if frames + piece.stop - piece.start > limit:
                yield run
                run, frames = [], 0
            run.append((row, piece))
            frames += piece.stop - piece.start
    yield run
