"""Unlabelled embeddings of a new domain, arranged as adaptation needs them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from brevox.adaptation.moments import count_voices
from brevox.backend import is_long_version, long_short_pairs, long_version_rows
from brevox.calibration.corrected import Sample
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.training.copies import seeded

_MOST_SESSIONS, _MOST_CUTS = 4000, 4000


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
        ids = np.arange(len(vectors))
        return cls(
            # Each session stands in for a speaker, so that a cohort draws on all of them.
            Embeddings(vectors, sample.qualities, ids, speakers=sessions, sessions=sessions),
            is_long,
            *long_short_pairs(sessions, seconds),
            count_voices(vectors[is_long]),
        )

    @property
    def sessions(self) -> int:
        return int(self.is_long.sum())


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
