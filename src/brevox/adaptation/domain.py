"""Unlabelled embeddings of a new domain, arranged as adaptation needs them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from brevox.adaptation.moments import count_voices, pair_cosines
from brevox.backend import is_long_version, long_short_pairs, long_version_rows
from brevox.calibration.corrected import Sample
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.training.copies import seeded

_MOST_SESSIONS, _MOST_CUTS = 4000, 4000
_CLUSTERS_PER_VOICE, _LEAST_CLUSTERS = 0.6, 3


@dataclass(frozen=True)
class Domain:
    embeddings: Embeddings
    is_long: Array
    """Marks one row of each session."""
    long: Array
    short: Array
    """The two rows of each (long version, cut) pair."""
    voices: float
    """What the sessions are worth in independent speakers."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        vectors, sessions = sample.vectors.astype(np.float64), sample.sessions
        seconds = sample.qualities.seconds
        is_long = is_long_version(sessions, seconds)
        return cls(
            Embeddings(vectors, sample.qualities, np.arange(len(vectors)), sessions=sessions),
            is_long,
            *long_short_pairs(sessions, seconds),
            count_voices(vectors[is_long]),
        )

    @property
    def sessions(self) -> int:
        return int(self.is_long.sum())

    def with_guessed_speakers(self) -> Embeddings:
        """Sessions clustered by voice. To merge two people costs less than to split one."""
        from scipy.cluster.hierarchy import fcluster, linkage

        embeddings, long = self.embeddings, self.embeddings[self.is_long]
        assert embeddings.sessions is not None
        assert long.sessions is not None
        distances = (1 - pair_cosines(long.vectors)).clip(0)
        count = max(_LEAST_CLUSTERS, round(_CLUSTERS_PER_VOICE * self.voices))
        clusters = np.zeros(embeddings.sessions.max() + 1, int)
        clusters[long.sessions] = fcluster(linkage(distances, "average"), count, "maxclust")
        return replace(embeddings, speakers=clusters[embeddings.sessions])


def draw_sample(embeddings: Embeddings) -> Sample:
    """Long versions and cuts, up to numbers beyond which more would change little."""
    rng, seconds = seeded("adaptation"), embeddings.qualities.seconds
    sessions = embeddings.ids if embeddings.sessions is None else embeddings.sessions
    long = long_version_rows(sessions, seconds, speakers=embeddings.speakers)
    chosen = rng.permutation(np.unique(long))[:_MOST_SESSIONS]
    cuts = np.setdiff1d(np.flatnonzero(np.isin(long, chosen)), chosen)
    rows = np.sort(np.r_[chosen, rng.permutation(cuts)[:_MOST_CUTS]])
    measured = embeddings.qualities[rows]
    qualities = replace(measured, distortion=None, remoteness=None, channel_trace=None)
    numbers = np.unique(long[rows], return_inverse=True)[1]
    return Sample(embeddings.vectors[rows].astype(np.float32), qualities, numbers)
