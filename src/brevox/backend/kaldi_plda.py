"""A PLDA that Kaldi trained, scored as Kaldi's recipes score it.

An enrolment's n vectors are averaged, and only then scaled to norm √D. With u = T(x − mean),
`ivector-plda-scoring` scales again, by √(D / Σ u² / (ψ + 1/n)). The result stands for n
observations of a speaker √ψ β, so its evidence is a = n √ψ u and p = n ψ.
"""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.base import Scorer, TrainingSet
from brevox.backend.evidence import Evidence
from brevox.backend.groups import as_groups, group_sums
from brevox.backend.transforms import unit_length
from brevox.core.arrays import Array, as_rows
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.core.stage import UNFITTED

PldaNorm: TypeAlias = Literal["default", "simple", "none"]


class KaldiPlda(Scorer, tag="kaldi_plda", kw_only=True):
    length_norm: bool = True
    """The recipe's `ivector-normalize-length`."""
    plda_norm: PldaNorm = "default"
    """The scorer's own scaling; "simple" sets the norm of u to √D."""

    mean_: Array = UNFITTED
    transform_: Array = UNFITTED
    psi_: Array = UNFITTED

    def prepare(
        self,
        vectors: ArrayLike,
        qualities: Qualities | None = None,
        groups: ArrayLike | None = None,
    ) -> Evidence:
        self.check_fitted()
        dim, psi = len(self.mean_), self.psi_
        rows = as_rows(vectors, "vectors", width=dim)
        counts: Array = np.ones(1)
        if groups is not None:
            members = as_groups(groups, len(rows))
            counts = np.bincount(members)[:, None]
            rows = group_sums(rows, members) / counts
            if (counts == counts[0]).all():
                counts = counts[0]
        if self.length_norm:
            rows = np.sqrt(dim) * unit_length(rows)
        u = (rows - self.mean_) @ self.transform_.T
        if self.plda_norm != "none":
            spread = np.sqrt(psi + 1 / counts) if self.plda_norm == "default" else 1
            u = np.sqrt(dim) * unit_length(u / spread) * spread
        return Evidence(counts * np.sqrt(psi) * u, counts * psi)

    def _learn(self, data: TrainingSet) -> None:
        raise InputError('a PLDA from Kaldi is only imported; train a scorer of kind "plda"')
