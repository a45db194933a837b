"""Whether a stream may be the start of an enrolment's own audio.

`verify` warns of this by a cosine that no two sessions reach. The first seconds of a replay fall
short of that cosine, yet their LLR is high enough to stop on. So a match waits while its cosine
is one that a replay would have by now: until the warning is due, or the cosine falls behind.
"""

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.model.support import Support

# Just under the replays of training speakers: the cosine rises as this power of the speech, and
# is due the warning by this share of the enrolment, kept within this range of seconds.
_POWER = 0.3
_WARNED_BY_SHARE, _WARNED_BY_SECONDS = 0.6, (6.5, 18.0)
_LEAST_TELLING_SECONDS = 1.0


def may_be_replay(support: Support, enrol: Embeddings, test: Embeddings) -> Array:
    """(enrolments, tests) flags for pairs that are neither cleared nor due the warning."""
    cosines, seconds = support.cosines(enrol.vectors, test.vectors), test.qualities.seconds
    due = np.clip(_WARNED_BY_SHARE * enrol.qualities.seconds, *_WARNED_BY_SECONDS)
    suspect = cosines > support.same_audio_cosine * (seconds / due[:, None]) ** _POWER
    suspect |= seconds < _LEAST_TELLING_SECONDS
    return np.asarray(suspect & (cosines <= support.same_audio_cosine))
