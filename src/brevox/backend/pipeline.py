"""A chain of transforms that ends in a scorer."""

from dataclasses import replace
from functools import cached_property
from typing import Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.base import Side
from brevox.backend.cohort import Cohort
from brevox.backend.combined import WithResidual
from brevox.backend.cosine import Cosine
from brevox.backend.joint import Joint
from brevox.backend.kaldi_plda import KaldiPlda
from brevox.backend.mapping import Mapping
from brevox.backend.modified_prior import ModifiedPrior
from brevox.backend.plda import Plda
from brevox.backend.residual import ResidualCosine
from brevox.backend.transforms import Centre, Lda, LengthNorm, Lw, Wccn, Whiten
from brevox.core.embeddings import Embeddings
from brevox.core.stage import Stage

AnyTransform: TypeAlias = Centre | Whiten | LengthNorm | Lw | Lda | Wccn | Mapping
AnyScorer: TypeAlias = Cosine | Plda | ModifiedPrior | Joint | KaldiPlda

_ROWS_FOR_DEVIATION = 500


class Backend(Stage, kw_only=True):
    """Everything between the extractor and the calibrator."""

    transforms: list[AnyTransform] = msgspec.field(default_factory=list)
    scorer: AnyScorer
    cohort: Cohort | None = None
    """If given, scores are normalised against it."""
    residual: ResidualCosine | None = None
    """Added to the scores, if the embeddings end in a residual."""

    def split(self, embeddings: Embeddings) -> Embeddings:
        """`embeddings` with only the columns that are modelled left in their vectors."""
        return self.residual.split(embeddings) if self.residual else embeddings

    def fit(self, embeddings: Embeddings) -> Self:
        """Fit each stage, in place, on its `fit_on` share of the previous stage's output."""
        embeddings = self.split(embeddings)
        vectors, speakers = embeddings.vectors, embeddings.speakers
        sessions, qualities = embeddings.sessions, embeddings.qualities
        for stage in self.transforms:
            vectors = stage.fit_transform(vectors, speakers, sessions=sessions, qualities=qualities)
        self.scorer.fit(vectors, speakers, sessions=sessions, qualities=qualities)
        if self.cohort:
            self.cohort.fit(embeddings)
        self.forget_derived()
        if self.residual:
            self.residual.score_deviation_ = self._score_deviation(embeddings)
        return self

    def transform(self, embeddings: Embeddings) -> Embeddings:
        """The embeddings as the scorer sees them."""
        vectors = self.split(embeddings).vectors
        for stage in self.transforms:
            vectors = stage.transform(vectors, embeddings.qualities)
        return replace(embeddings, vectors=vectors)

    def prepare(self, embeddings: Embeddings, groups: ArrayLike | None = None) -> Side:
        """One side of the trials. `groups`, integers 0..g-1, pools rows into g models."""
        embeddings = self.split(embeddings)
        side = self._scorer_side(embeddings, groups)
        if self.cohort:
            side = self.cohort.standardise(side, self._cohort_side)
        if self.residual:
            side = WithResidual([side, self.residual.prepare(embeddings, groups)])
        return side

    def _score_deviation(self, embeddings: Embeddings) -> float:
        """Of impostors' scores, which a cohort has standardised already."""
        if self.cohort:
            return 1.0
        few = self._scorer_side(embeddings[:: 1 + len(embeddings) // _ROWS_FOR_DEVIATION], None)
        return float(np.median(few.matrix(few).std(axis=1)) + 1e-9)

    @cached_property
    def _cohort_side(self) -> Side:
        assert self.cohort is not None
        return self._scorer_side(self.cohort.members, None)

    def _scorer_side(self, embeddings: Embeddings, groups: ArrayLike | None) -> Side:
        return self.scorer.prepare(self.transform(embeddings).vectors, embeddings.qualities, groups)
