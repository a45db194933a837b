"""The trace that a room, a microphone or noise leaves in an embedding."""

from dataclasses import replace
from typing import Self

import numpy as np

from brevox.backend.transforms import unit_length
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.stage import UNFITTED, Stage

_RIDGE = 1.0


class Distortion(Stage, kw_only=True):
    """Predicts whether a segment is a degraded copy, by ridge regression.

    Echo and a microphone's colour show in neither bandwidth nor SNR. Yet they weaken a true
    match, and two strangers who share them sound alike, so calibration must know of them.
    """

    weights_: Array = UNFITTED

    def fit(self, embeddings: Embeddings, is_degraded: Array) -> Self:
        design = _design(embeddings)
        ridge = _RIDGE * np.eye(design.shape[1])
        self.weights_ = np.linalg.solve(design.T @ design + ridge, design.T @ is_degraded)
        return self

    def transform(self, embeddings: Embeddings) -> Embeddings:
        """`embeddings` with the quality `distortion`, from 0 for clean audio to 1."""
        self.check_fitted()
        if (design := _design(embeddings)).shape[1] != len(self.weights_):
            raise InputError(
                "these embeddings differ from the model's in width, or lack its `snr_db` and "
                "`bandwidth_hz`; make them with `brevox embed` and this model"
            )
        distortion = np.clip(design @ self.weights_, 0, 1)
        return replace(embeddings, qualities=replace(embeddings.qualities, distortion=distortion))


def _design(embeddings: Embeddings) -> Array:
    qualities = embeddings.qualities
    measured = [np.ones(len(qualities)), np.log(qualities.seconds)]
    if qualities.snr_db is not None and qualities.bandwidth_hz is not None:
        measured += [qualities.snr_db / 10, qualities.bandwidth_hz / 1000]
    return np.column_stack([unit_length(embeddings.vectors), *measured]).astype(np.float32)
