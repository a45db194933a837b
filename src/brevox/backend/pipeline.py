"""A chain of transforms that ends in a scorer."""

from dataclasses import replace
from functools import cached_property
from typing import Self, TypeAlias

import msgspec
from numpy.typing import ArrayLike

from brevox.backend.base import Side
from brevox.backend.cohort import Cohort
from brevox.backend.cosine import Cosine
from brevox.backend.joint import Joint
from brevox.backend.kaldi_plda import KaldiPlda
from brevox.backend.mapping import Mapping
from brevox.backend.modified_prior import ModifiedPrior
from brevox.backend.plda import Plda
from brevox.backend.transforms import Centre, Lda, LengthNorm, Lw, Wccn, Whiten
from brevox.core.embeddings import Embeddings
from brevox.core.stage import Stage

AnyTransform: TypeAlias = Centre | Whiten | LengthNorm | Lw | Lda | Wccn | Mapping
AnyScorer: TypeAlias = Cosine | Plda | ModifiedPrior | Joint | KaldiPlda


class Backend(Stage, kw_only=True):
    """Everything between the extractor and the calibrator."""

    transforms: list[AnyTransform] = msgspec.field(default_factory=list)
    scorer: AnyScorer
    cohort: Cohort | None = None
    """If given, scores are normalised against it."""

    def fit(self, embeddings: Embeddings) -> Self:
        """Fit each stage, in place, on its `fit_on` share of the previous stage's output."""
        vectors, speakers = embeddings.vectors, embeddings.speakers
        sessions, qualities = embeddings.sessions, embeddings.qualities
        for stage in self.transforms:
            vectors = stage.fit_transform(vectors, speakers, sessions=sessions, qualities=qualities)
        self.scorer.fit(vectors, speakers, sessions=sessions, qualities=qualities)
        if self.cohort:
            self.cohort.fit(embeddings)
        self.forget_derived()
        return self

    def transform(self, embeddings: Embeddings) -> Embeddings:
        """The embeddings as the scorer sees them."""
        vectors = embeddings.vectors
        for stage in self.transforms:
            vectors = stage.transform(vectors, embeddings.qualities)
        return replace(embeddings, vectors=vectors)

    def prepare(self, embeddings: Embeddings, groups: ArrayLike | None = None) -> Side:
        """One side of the trials. `groups`, integers 0..g-1, pools rows into g models."""
        side = self._scorer_side(embeddings, groups)
        return self.cohort.standardise(side, self._cohort_side) if self.cohort else side

    @cached_property
    def _cohort_side(self) -> Side:
        assert self.cohort is not None
        return self._scorer_side(self.cohort.members, None)

    def _scorer_side(self, embeddings: Embeddings, groups: ArrayLike | None) -> Side:
        return self.scorer.prepare(self.transform(embeddings).vectors, embeddings.qualities, groups)
