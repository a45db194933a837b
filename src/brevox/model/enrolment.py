"""Several recordings of one speaker as one side of a trial."""

import numpy as np

from brevox.backend.transforms import unit_length
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities

# Copies, re-encodings and trimmed versions of a recording lie above this cosine.
_SAME_AUDIO_COSINE = 0.9


def is_same_audio(first: Array, second: Array, centre: Array) -> Array:
    """(n, m) flags for two sets of vectors, compared about the training mean `centre`."""
    return np.asarray(
        unit_length(first - centre) @ unit_length(second - centre).T > _SAME_AUDIO_COSINE
    )


def distinct_rows(embeddings: Embeddings, centre: Array) -> Array:
    """The rows to pool: of each set that holds the same audio, the one with most speech.

    Pooling takes recordings as independent, so a repeat would count its evidence twice.
    The result does not depend on the rows' order.
    """
    vectors = embeddings.vectors
    repeats = is_same_audio(vectors, vectors, centre)
    kept: list[int] = []
    for row in np.lexsort([*vectors.T[:4], -embeddings.qualities.seconds]).tolist():
        if not repeats[row, kept].any():
            kept.append(row)
    return np.array(kept)


def pooled_qualities(qualities: Qualities) -> Qualities:
    """One row: all the speech, with each channel quality averaged over it."""
    seconds = qualities.seconds
    means = {
        name: np.average(column, weights=seconds, keepdims=True)
        for name, column in qualities.columns().items()
    }
    return Qualities(**means | {"seconds": seconds.sum(keepdims=True)})
