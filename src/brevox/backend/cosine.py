"""Cosine scoring."""

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.base import Scorer, TrainingSet
from brevox.backend.factors import Factors
from brevox.backend.groups import as_groups, group_sums
from brevox.backend.transforms import unit_length
from brevox.core.arrays import as_rows
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError


class Cosine(Scorer, tag="cosine", kw_only=True):
    """The cosine of the angle between two vectors. It needs no training, and is not an LLR.

    Several enrolment vectors are pooled into their mean direction.
    """

    def _learn(self, data: TrainingSet) -> None:
        pass

    def prepare(
        self,
        vectors: ArrayLike,
        qualities: Qualities | None = None,
        groups: ArrayLike | None = None,
    ) -> Factors:
        directions = unit_length(as_rows(vectors, "vectors"))
        if (zero := np.flatnonzero(~directions.any(axis=1))).size:
            raise InputError(f"vector {zero[0]} is zero and has no direction; leave it out")
        if groups is not None:
            directions = unit_length(group_sums(directions, as_groups(groups, len(directions))))
        return Factors(directions)
