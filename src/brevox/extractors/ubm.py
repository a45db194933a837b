"""The universal background model: a Gaussian mixture with diagonal covariances."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from brevox.core.arrays import Array, as_rows
from brevox.core.embeddings import Rows
from brevox.core.errors import InputError
from brevox.core.parallel import blocks, parallel_map
from brevox.core.progress import track
from brevox.core.stage import UNFITTED, Count, Stage

log = logging.getLogger(__name__)

_BLOCK_CELLS = 1 << 18
_TASK_FRAMES = 16384
_TASK_SEGMENTS = 16
_MIN_FRAMES_EACH = 5
_GROWTH_FRAMES_EACH = 400
_GROWTH_ITERATIONS = 4
_VARIANCE_FLOOR = 0.01
# Smaller posteriors become denormal numbers, on which matrix products crawl.
_LEAST_LOG_POSTERIOR = -40.0


@dataclass(frozen=True)
class BaumWelch(Rows):
    """Statistics of n segments. Those of two stretches of one segment add."""

    counts: Array
    """(n, components)"""
    sums: Array
    """(n, components × dim) of frames, centred and scaled by each component's own Gaussian."""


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
        rounds = track(range(self.iterations), "Training the background model", self.iterations)
        self.history_ = tuple(self.iterate(frames) for _ in rounds)
        return self

    def iterate(self, frames: ArrayLike) -> float:
        """One step of EM. Returns the mean log-likelihood from before it."""
        frames = self._checked(frames)
        moments, log_likelihood = np.zeros(self._natural.shape), 0.0
        tasks = (frames[part] for part in blocks(len(frames), _TASK_FRAMES))
        for part_moments, part_likelihood in parallel_map(self._accumulate, tasks):
            moments += part_moments
            log_likelihood += part_likelihood
        counts, (sums, squares) = moments[0], np.split(moments[1:], 2)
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
        self.check_fitted()
        if isinstance(segments, np.ndarray) and segments.ndim == 2:
            raise InputError("this is one matrix of frames, not several segments; pass [frames]")
        checked = [self._checked(frames) for frames in segments]
        counts = np.empty((len(checked), len(self.means_)), np.float32)
        sums = np.empty((len(checked), *self.means_.shape), np.float32)

        def fill(part: slice) -> None:
            for row in range(part.start, part.stop):
                counts[row] = self._gather(checked[row], sums[row])

        list(parallel_map(fill, blocks(len(checked), _TASK_SEGMENTS)))
        return BaumWelch(counts, sums.reshape(len(checked), self.means_.size))

    def posteriors(self, frames: ArrayLike) -> Iterator[tuple[slice, Array]]:
        """Blocks of frames, each with its (frames, components) posteriors."""
        start = 0
        for _, joint, total, _ in self._align(self._checked(frames)):
            joint /= total
            yield slice(start, start + len(joint)), joint
            start += len(joint)

    def _gather(self, frames: Array, sums: Array) -> Array:
        """One segment's counts. Its sums are written in place, since for a short segment
        each pass over them costs as much as several frames."""
        offsets, scales = self._standardiser
        counts, dim = np.zeros(len(offsets), np.float32), frames.shape[1]
        for block, (terms, joint, total, _) in enumerate(self._align(frames)):
            shares = terms[:, : 1 + dim] / total
            counts += shares[:, 0] @ joint
            if block:
                sums += joint.T @ shares[:, 1:]
            else:
                np.matmul(joint.T, shares[:, 1:], out=sums)
        sums -= counts[:, None] * offsets
        sums *= scales
        return counts

    def _checked(self, frames: ArrayLike) -> Array:
        self.check_fitted()
        return as_rows(frames, "frames", width=self.means_.shape[1], dtype=np.float32)

    def _accumulate(self, frames: Array) -> tuple[Array, float]:
        moments, log_likelihood = np.zeros(self._natural.shape, np.float32), 0.0
        for terms, joint, total, peak in self._align(frames):
            moments += (terms / total).T @ joint
            log_likelihood += float((np.log(total) + peak).sum(dtype=np.float64))
        return moments, log_likelihood

    def _align(self, frames: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        """For each block: the terms [1, x, x²], joint densities over their peak, sum and peak.

        Posteriors are joint / sum; callers divide the terms instead, which are far fewer.
        """
        natural, dim = self._natural, frames.shape[1]
        ones = np.ones((natural.shape[1], 1), np.float32)
        for block in blocks(len(frames), max(64, _BLOCK_CELLS // natural.shape[1])):
            terms = np.empty((block.stop - block.start, len(natural)), np.float32)
            terms[:, 0] = 1
            centred = np.subtract(frames[block], self._centre, out=terms[:, 1 : 1 + dim])
            np.square(centred, out=terms[:, 1 + dim :])
            joint = terms @ natural
            peak = np.take_along_axis(joint, joint.argmax(axis=1, keepdims=True), axis=1)
            joint -= peak
            np.exp(np.clip(joint, _LEAST_LOG_POSTERIOR, 0, out=joint), out=joint)
            yield terms, joint, joint @ ones, peak

    def _grow(self, frames: Array, rng: np.random.Generator) -> None:
        """Split the heaviest components until there are enough, on samples of the frames."""

        def sample(components: int) -> Array:
            size = min(len(frames), max(_TASK_FRAMES, _GROWTH_FRAMES_EACH * components))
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
            seen = sample(len(self.weights_))
            for _ in range(_GROWTH_ITERATIONS):
                self.iterate(seen)

    def _set(self, weights: Array, means: Array, variances: Array) -> None:
        self.weights_, self.means_, self.variances_ = weights, means, variances
        self.forget_derived()

    @cached_property
    def _centre(self) -> Array:
        """Frames are taken about this point, so that x² keeps its precision in float32."""
        centre: Array = self.weights_ @ self.means_
        return centre.astype(np.float32)

    @cached_property
    def _standardiser(self) -> tuple[Array, Array]:
        offsets, scales = self.means_ - self._centre, self.variances_**-0.5
        return offsets.astype(np.float32, order="C"), scales.astype(np.float32, order="C")

    @cached_property
    def _natural(self) -> Array:
        """(1 + 2 dim, components): log w N(x; μ, σ²) is [1, x, x²] times this."""
        means, variances = self.means_ - self._centre, self.variances_
        spread = (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1)
        constant = np.log(self.weights_) - spread / 2
        stacked = np.vstack([constant, (means / variances).T, (-0.5 / variances).T])
        return np.ascontiguousarray(stacked, np.float32)
