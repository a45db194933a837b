"""Trials among one set of embeddings, as a calibrator takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from brevox.backend.cohort import with_standing
from brevox.backend.pipeline import Backend
from brevox.backend.trials import score_trials
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities, Rows


@dataclass(frozen=True)
class ScoredTrials(Rows):
    scores: Array
    enrol: Qualities
    test: Qualities

    @classmethod
    def of(cls, backend: Backend, embeddings: Embeddings, enrol: Array, test: Array) -> Self:
        """Row `enrol[i]` against row `test[i]`."""
        rows, places = np.unique([enrol, test], return_inverse=True)
        used, (left, right) = embeddings[rows], places.reshape(2, -1)
        side = backend.prepare(used)
        qualities = with_standing(used.qualities, side)
        return cls(score_trials(side, side, left, right), qualities[left], qualities[right])

    @classmethod
    def merge(cls, parts: Sequence[tuple[Array, Self]]) -> Self:
        """All trials in order, from parts that each come with a mask of their own."""
        places = np.concatenate([np.flatnonzero(mask) for mask, _ in parts])
        return cls.concatenate([part for _, part in parts])[np.argsort(places)]

    @property
    def sides(self) -> tuple[Qualities, Qualities]:
        return self.enrol, self.test
