"""Which way a channel has moved an embedding."""

from dataclasses import replace
from typing import Self

import numpy as np

from brevox.backend.covariance import Spectrum, discriminants
from brevox.backend.sessions import long_version_rows
from brevox.backend.transforms import unit_length
from brevox.core.arrays import Array, as_rows
from brevox.core.embeddings import Embeddings
from brevox.core.stage import UNFITTED, Stage

_MOST_AXES, _DIMENSIONS_PER_AXIS = 64, 8
_SHRINKAGE = 0.25


class ChannelTrace(Stage, kw_only=True):
    """An embedding's direction along the axes that channels move most and voices least.

    `Distortion` says only how far each side is from clean. Two strangers in one room or one noise
    have traces that agree, and that part of their score says nothing about the voices.
    """

    centre_: Array = UNFITTED
    axes_: Array = UNFITTED

    def fit(self, embeddings: Embeddings, is_degraded: Array) -> Self:
        """Each degraded row must share its session with a longer, clean one."""
        assert embeddings.sessions is not None
        points, seconds = embeddings.vectors, embeddings.qualities.seconds
        long = long_version_rows(embeddings.sessions, seconds, speakers=embeddings.speakers)
        # In short cuts, what is said hides the channel.
        is_telling = seconds >= np.median(seconds[is_degraded])
        clean, degraded = unit_length(points[is_telling & ~is_degraded]), is_telling & is_degraded
        moves = unit_length(points[degraded]) - unit_length(points[long[degraded]])
        count = max(1, min(_MOST_AXES, points.shape[1] // _DIMENSIONS_PER_AXIS))
        voices = Spectrum.of(_covariance(clean), "covariance of clean speech", _SHRINKAGE)
        self.centre_ = clean.mean(axis=0).astype(np.float32)
        self.axes_ = discriminants(_covariance(moves), voices, count)[1].astype(np.float32)
        return self

    def transform(self, embeddings: Embeddings) -> Embeddings:
        """`embeddings` with the quality `channel_trace`."""
        self.check_fitted()
        rows = as_rows(embeddings.vectors, "vectors", width=len(self.centre_), dtype=np.float32)
        traces = unit_length((unit_length(rows) - self.centre_) @ self.axes_)
        return replace(embeddings, qualities=replace(embeddings.qualities, channel_trace=traces))


def _covariance(rows: Array) -> Array:
    centred = rows - rows.mean(axis=0)
    return np.asarray(centred.T @ centred / len(rows), np.float64)
