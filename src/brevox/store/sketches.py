"""A byte for each dimension of a voice: enough to say which speakers are worth scoring."""

import numpy as np

from brevox.backend.transforms import unit_length
from brevox.core.arrays import Array
from brevox.model import Model
from brevox.store.records import Voices

_STEPS_PER_DEVIATION = 24
# A recording of this length says half of what a very long one does.
_HALF_WEIGHT_SECONDS = 4.0


def sketch(model: Model, voices: Voices) -> Array:
    """(speakers, dim) int8 directions of one length, from the training speech's centre."""
    usual, embeddings = model.require_support().familiarity, voices.embeddings
    directions = unit_length((embeddings.vectors - usual.mean_) / np.sqrt(usual.variances_))
    seconds = embeddings.qualities.seconds
    directions *= (seconds / (seconds + _HALF_WEIGHT_SECONDS))[:, None]
    pooled = unit_length(np.add.reduceat(directions, [rows[0] for rows in voices.members]))
    steps = pooled * _STEPS_PER_DEVIATION * np.sqrt(pooled.shape[1])
    return np.asarray(np.rint(steps).clip(-127, 127), np.int8)
