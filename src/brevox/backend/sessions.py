"""Long versions and their cuts. A session is one recording occasion."""

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend.inputs import label_codes
from brevox.core.arrays import Array

MAX_CUT_SHARE = 0.5
"""A cut with more of its long version's speech is too like it to teach anything."""


def long_version_rows(
    sessions: ArrayLike, seconds: Array, *, speakers: ArrayLike | None = None
) -> Array:
    """For each row, the row of its session's longest item; the first of them on a tie.

    With `speakers`, people who share a session, as on a call, each have their own.
    """
    codes = label_codes(sessions, "sessions", len(seconds))
    if speakers is not None:
        both = codes * len(seconds) + label_codes(speakers, "speakers", len(seconds))
        codes = np.unique(both, return_inverse=True)[1]
    longest_first = np.argsort(-np.asarray(seconds, dtype=np.float64), kind="stable")
    first_of_session = np.unique(codes[longest_first], return_index=True)[1]
    return longest_first[first_of_session][codes]


def is_long_version(
    sessions: ArrayLike, seconds: Array, *, speakers: ArrayLike | None = None
) -> Array:
    """(n,) mask of the items that are their session's longest."""
    long = long_version_rows(sessions, seconds, speakers=speakers)
    return np.asarray(long == np.arange(len(seconds)))


def long_short_pairs(
    sessions: ArrayLike,
    seconds: Array,
    *,
    speakers: ArrayLike | None = None,
    min_long_seconds: float = 0.0,
) -> tuple[Array, Array]:
    """Rows (long, short) of every cut that has at most half its long version's speech."""
    long = long_version_rows(sessions, seconds, speakers=speakers)
    paired = (seconds[long] >= min_long_seconds) & (seconds <= MAX_CUT_SHARE * seconds[long])
    return long[paired], np.flatnonzero(paired)
