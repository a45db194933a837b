"""Rough iterations of the total-variability model, at a quarter of the cost of exact ones.

Sums over the roots of their counts are y_c = √n_c T_c w + N(0, I). With each Gaussian's mean
count in place of n_c, that is probabilistic PCA with axes W_c = √n̄_c T_c.
All segments then share one precision, so nothing is inverted for any of them.
From a random start, three rough iterations and two exact ones give a higher likelihood than
five exact ones, on the training segments and on others.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from brevox.core.arrays import Array
from brevox.core.devices import DeviceArray, current_device, to_numpy
from brevox.extractors.tiles import add_product
from brevox.extractors.ubm import BaumWelch

# Keeps a Gaussian that is hardly visited from being scaled up without bound.
_PRIOR_FRAMES = 0.1


@dataclass
class Scatter:
    """What a rough E-step gathers. Those of disjoint sets of segments add."""

    cross: Array
    """(components × dim, rank): Σ y E[w]ᵀ"""
    second: Array
    """(rank, rank): Σ E[w]E[w]ᵀ"""
    counts: Array
    segments: int

    def __iadd__(self, other: Self) -> Self:
        self.cross += other.cross
        self.second += other.second
        self.counts += other.counts
        self.segments += other.segments
        return self


def rough_loadings(start: Array, iterations: int, gather: Callable[[Array], Scatter]) -> Array:
    """T, shaped like `start`. `gather` gives `scatter` of a projection, over all segments."""
    axes, scales = start.reshape(-1, start.shape[2]), np.ones(len(start))
    for _ in range(iterations):
        covariance = np.linalg.inv(np.eye(axes.shape[1]) + axes.T @ axes)
        found = gather(axes @ covariance.astype(np.float32))
        # The M-step and minimum divergence, in one.
        root = np.linalg.cholesky(found.second / found.segments + covariance)
        axes = found.cross @ (np.linalg.inv(root).T / found.segments).astype(np.float32)
        scales = (found.counts / found.segments + _PRIOR_FRAMES) ** -0.5
    return axes.reshape(start.shape) * scales.astype(np.float32)[:, None, None]


def scatter(projection: Array, batches: Iterable[BaumWelch]) -> Scatter:
    """The rough E-step, in which E[w] is y times `projection`."""
    device, rank = current_device(), projection.shape[1]
    matrix, cross = device.put(projection), device.zeros(projection.shape)

    def project(batch: BaumWelch) -> tuple[Array, DeviceArray, DeviceArray]:
        own, dim = batch.on_device(), len(projection) // batch.counts.shape[1]
        scales = (own.counts[..., None] + _PRIOR_FRAMES) ** -0.5
        scaled = (own.sums.reshape(*own.counts.shape, dim) * scales).reshape(own.sums.shape)
        return batch.counts, scaled, scaled @ matrix

    second, counts, segments = np.zeros((rank, rank)), np.zeros(1), 0
    for own_counts, scaled, means in device.map(project, batches):
        add_product(cross, scaled.T, means)
        exact = to_numpy(means).astype(np.float64)
        second += exact.T @ exact
        counts, segments = counts + to_numpy(own_counts).sum(axis=0), segments + len(means)
    return Scatter(to_numpy(cross), second, counts, segments)
