"""The score of the columns that end an embedding, if an extractor keeps its residual."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.factors import Factors
from brevox.backend.groups import as_groups, group_sums
from brevox.backend.transforms import unit_length
from brevox.core.arrays import as_rows, single_precision
from brevox.core.embeddings import Embeddings
from brevox.core.stage import Positive, Stage


class ResidualCosine(Stage, kw_only=True):
    """A cosine that counts for more the longer and the less distorted both sides are.

    Its weight is a setting, since folds would understate it: their extractors have met the
    held-out speakers in all steps but the last, and so leave too little of them unexplained.
    """

    weight: Positive = 0.8
    """Of a deviation of the cosine, against one of the impostors' other scores, in long speech."""
    half_seconds: Positive = 4.0
    """With this much speech on both sides, the cosine has half its weight."""

    start_: int = 0
    stop_: int = 0
    """Its columns, which `brevox.train` takes from the extractors."""
    score_deviation_: Positive = 1.0
    """Of the impostors' other scores."""

    def split(self, embeddings: Embeddings) -> Embeddings:
        """`embeddings` with the residuals apart from the vectors, unless they are already."""
        if embeddings.vectors.shape[1] == self.start_:
            return embeddings
        rows = as_rows(embeddings.vectors, "vectors", width=self.stop_, dtype=np.float32)
        residuals = unit_length(rows[:, self.start_ :]).astype(np.float16)
        return replace(embeddings, vectors=rows[:, : self.start_].copy(), residuals=residuals)

    def prepare(self, embeddings: Embeddings, groups: ArrayLike | None) -> Factors:
        """Of split embeddings. Those kept without a residual get no score from it."""
        width, qualities, given = (
            self.stop_ - self.start_,
            embeddings.qualities,
            embeddings.residuals,
        )
        seconds, count = qualities.seconds, len(qualities)
        rows = np.zeros((count, width), np.float32) if given is None else single_precision(given)
        # A channel that the extractor never met fills the residual, alike for every speaker.
        purity = np.ones(count) if qualities.distortion is None else 1 - qualities.distortion
        if groups is not None:
            members = as_groups(groups, count)
            rows = unit_length(group_sums(rows * np.sqrt(purity * seconds)[:, None], members))
            pure_seconds, seconds = (np.bincount(members, v) for v in (purity * seconds, seconds))
            purity = pure_seconds / seconds
        most = self.weight * self.score_deviation_ * np.sqrt(width)
        shares = purity * seconds / (seconds + self.half_seconds)
        return Factors(rows * np.sqrt(most * shares)[:, None])
