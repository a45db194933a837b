"""Adaptive score normalisation against stored impostors."""

from dataclasses import replace
from typing import Self

import numpy as np

from brevox.backend.base import Side
from brevox.backend.combined import Standardised, split_residual
from brevox.backend.inputs import label_codes
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.parallel import blocks, parallel_map
from brevox.core.stage import UNFITTED, Count, Fraction, Positive, Stage

_BLOCK_ROWS = 2048
_LEAST_NEAREST = 5
_LEAST_SPEAKERS_TO_SPARE_ONE = 3


class Cohort(Stage, kw_only=True):
    """Each side of a trial is measured against the members that resemble it most.

    The likest speaker of all is left out. People verify the speakers that they trained on, and
    against their own recordings no score would stand out.
    """

    size: Count = 1000
    nearest_share: Fraction = 0.15
    min_seconds: Positive = 5.0
    """Shorter segments become members only if there are too few others."""

    vectors_: Array = UNFITTED
    """In half precision, as shares of `scale_`."""
    scale_: float = 1.0
    qualities_: Qualities | None = None
    speakers_: Array | None = None
    """A number for each member's speaker, unless they are too few to leave one out."""

    def fit(self, embeddings: Embeddings) -> Self:
        """Take random training segments, from as many speakers as possible."""
        shuffled = np.random.default_rng(0).permutation(len(embeddings))
        is_short = embeddings.qualities.seconds[shuffled] < self.min_seconds
        labels = embeddings.ids if embeddings.speakers is None else embeddings.speakers
        speakers = label_codes(labels, "speakers", len(embeddings))[shuffled]
        order = np.lexsort([is_short, speakers])
        turn = np.empty(len(order), int)
        turn[order] = np.arange(len(order)) - np.searchsorted(speakers[order], speakers[order])
        chosen = np.lexsort([turn, is_short])[: self.size]
        members = embeddings[shuffled[chosen]]
        names, numbers = np.unique(speakers[chosen], return_inverse=True)
        is_enough = len(names) >= _LEAST_SPEAKERS_TO_SPARE_ONE
        self.speakers_ = numbers.astype(np.int32) if is_enough else None
        self.scale_ = float(abs(members.vectors).max()) or 1.0
        self.qualities_ = replace(members.qualities, channel_trace=None)
        self.vectors_ = (members.vectors / self.scale_).astype(np.float16)
        return self

    @property
    def members(self) -> Embeddings:
        self.check_fitted()
        assert self.qualities_ is not None
        vectors = np.multiply(self.vectors_, self.scale_, dtype=np.float64)
        return Embeddings(vectors, self.qualities_, np.arange(len(vectors)), self.speakers_)

    def standardise(self, side: Side, members: Side) -> Standardised:
        """`members` is this cohort, prepared as `side` was."""

        def moments(part: slice) -> Array:
            return self.moments(side[part].matrix(members))

        means, deviations = np.hstack(list(parallel_map(moments, blocks(len(side), _BLOCK_ROWS))))
        return Standardised(side, means, deviations)

    def moments(self, scores: Array) -> Array:
        """The mean and deviation of each row's highest scores. Overwrites the (n, members)."""
        if self.speakers_ is not None:
            is_likest = self.speakers_[scores.argmax(axis=1), None] == self.speakers_
            np.copyto(scores, scores.min(axis=1, keepdims=True), where=is_likest)
        members = scores.shape[1]
        skipped = max(0, members - max(_LEAST_NEAREST, round(self.nearest_share * members)))
        scores.partition(skipped, axis=1)
        top = scores[:, skipped:]
        return np.array([top.mean(axis=1), top.std(axis=1) + 1e-9])


def with_standing(qualities: Qualities, side: Side) -> Qualities:
    """`qualities` with how `side` scored against the cohort, if it met one."""
    side, _ = split_residual(side)
    if not isinstance(side, Standardised):
        return qualities
    return replace(qualities, cohort_mean=side.means, cohort_deviation=side.deviations)
