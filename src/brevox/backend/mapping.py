"""The short-to-long mapping of Ben Kheder et al., Interspeech 2016, as a back-end stage."""

from typing import Annotated, ClassVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.base import TrainingSet, Transform
from brevox.backend.inputs import Seed, speech_seconds
from brevox.backend.joint_gmm import JointGmm
from brevox.backend.sessions import is_long_version, long_short_pairs
from brevox.core.arrays import Array, as_rows
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.core.stage import UNFITTED, Count, Fraction, Positive


class Mapping(Transform, tag="mapping", kw_only=True):
    """Replaces each short segment's vector by the estimate of its long version's.

    It learns from each session's cuts, paired with the session's long version. Segments that
    are already long pass unchanged, as the paper maps only short ones.
    """

    learns_from_unlabelled: ClassVar[bool] = True

    durations: list[Positive] = msgspec.field(default_factory=list)
    """Seconds of speech. Each gets a model, which maps the segments nearest to it in ratio.

    Without any, one mixed model learns from all cuts.
    """
    duration_ratio: Annotated[float, msgspec.Meta(ge=1)] = 1.25
    """A duration's model learns only from cuts within this factor of it."""
    min_long_seconds: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    """Sessions with a shorter long version give no pairs."""
    long_seconds: Positive | None = None
    """Segments with more speech pass unchanged.

    By default, the geometric mean of the longest training cut and of its long version.
    """
    components: Count = 1
    iterations: Count = 20
    shrinkage: Fraction = 0.0
    seed: Seed = 0

    models_: list[JointGmm] = msgspec.field(default_factory=list)
    """One per duration, or the mixed one."""
    pair_counts_: Array = UNFITTED
    long_seconds_: float = 0.0

    def transform(self, vectors: ArrayLike, qualities: Qualities | None = None) -> Array:
        self.check_fitted()
        rows = as_rows(vectors, "vectors", width=self.models_[0].means_.shape[1] // 2)
        seconds = speech_seconds(qualities, len(rows), "the mapping")
        nearest, mapped = self._nearest_model(seconds), rows.copy()
        for index, model in enumerate(self.models_):
            if (chosen := (nearest == index) & (seconds <= self.long_seconds_)).any():
                mapped[chosen] = model.transform(rows[chosen])
        return mapped

    def fit_transform(
        self,
        vectors: ArrayLike,
        speakers: ArrayLike | None = None,
        *,
        sessions: ArrayLike | None = None,
        qualities: Qualities | None = None,
    ) -> Array:
        """Fit, and map all but the long versions, however little speech those have.

        They are the mapping's targets, and the paper's PLDA learns from them as they are.
        """
        mapped = super().fit_transform(vectors, speakers, sessions=sessions, qualities=qualities)
        data = TrainingSet.of(vectors, speakers, sessions, qualities)
        long = is_long_version(data.sessions, data.seconds("the mapping"), speakers=data.speakers)
        mapped[long] = data.vectors[long]
        return mapped

    def _learn(self, data: TrainingSet) -> None:
        if self.fit_on != "all":
            raise InputError('the mapping pairs long versions with cuts; set fit_on = "all"')
        seconds = data.seconds("the mapping")
        long, short = long_short_pairs(
            data.sessions, seconds, speakers=data.speakers, min_long_seconds=self.min_long_seconds
        )
        if not short.size:
            raise InputError(
                "the mapping found no long/short pairs; it needs sessions with a long version of "
                f"at least {self.min_long_seconds:g} s and cuts with at most half its speech"
            )
        shares = self._pairs_of_each_model(seconds[short])
        self.models_ = [
            JointGmm(
                components=self.components,
                iterations=self.iterations,
                shrinkage=self.shrinkage,
                seed=self.seed,
            ).fit(data.vectors[long[share]], data.vectors[short[share]])
            for share in shares
        ]
        self.pair_counts_ = shares.sum(axis=1)
        used = shares.any(axis=0)
        self.long_seconds_ = float(
            self.long_seconds or _halfway_to_long(seconds[long[used]], seconds[short[used]])
        )

    def _pairs_of_each_model(self, cut_seconds: Array) -> Array:
        """(models, pairs) mask."""
        if not self.durations:
            return np.ones((1, len(cut_seconds)), dtype=bool)
        if len(set(self.durations)) < len(self.durations):
            raise InputError(f"the mapping's durations {self.durations} repeat; list each once")
        close = self._log_distances(cut_seconds) <= np.log(self.duration_ratio)
        shares = close & (self._nearest_model(cut_seconds) == np.arange(len(close))[:, None])
        for duration, share in zip(self.durations, shares, strict=True):
            if not share.any():
                raise InputError(
                    f"the mapping has no cuts of about {duration:g} s from recordings at least "
                    "twice as long; add such cuts, or take that duration off the list"
                )
        return np.asarray(shares)

    def _nearest_model(self, seconds: Array) -> Array:
        if not self.durations:
            return np.zeros(len(seconds), dtype=np.intp)
        return np.asarray(self._log_distances(seconds).argmin(axis=0))

    def _log_distances(self, seconds: Array) -> Array:
        return np.asarray(np.abs(np.log(seconds / np.array(self.durations)[:, None])))


def _halfway_to_long(long_seconds: Array, cut_seconds: Array) -> float:
    """Where a segment becomes more like the long versions than like the longest cuts."""
    longest = cut_seconds.max()
    # Cuts of one nominal length differ by a few frames; one of them alone would be arbitrary.
    their_long_versions = long_seconds[cut_seconds >= 0.9 * longest]
    return float(np.sqrt(longest * np.median(their_long_versions)))
