"""The parties to trials: single segments, or several recordings of one speaker pooled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from brevox.backend import Backend, Side
from brevox.backend.cohort import with_standing
from brevox.backend.groups import group_sums
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities, Rows
from brevox.core.errors import InputError
from brevox.model.support import Support


@dataclass(frozen=True)
class Parties(Rows):
    """Prepared once for any number of trials, with one row for each party."""

    side: Side
    qualities: Qualities
    familiarity: Array
    recordings: Array
    """How many were pooled, not counting repeats of the same audio."""


def prepare_parties(
    backend: Backend,
    support: Support | None,
    embeddings: Embeddings,
    members: Sequence[ArrayLike] | None,
) -> Parties:
    """`members` lists each party's rows; without it, each row is a party."""
    embeddings = backend.split(embeddings)
    if support:
        embeddings = support.measure(embeddings)
    weights = support.familiarity.transform(embeddings) if support else np.ones(len(embeddings))
    if embeddings.qualities.speechlikeness is not None:
        weights = weights * embeddings.qualities.speechlikeness.clip(0, 1)
    if members is None:
        side, ones = backend.prepare(embeddings), np.ones(len(weights), int)
        return Parties(side, with_standing(embeddings.qualities, side), weights, ones)
    kept = [np.asarray(rows) for rows in members]
    if not kept or not all(rows.size for rows in kept):
        raise InputError("every enrolment needs at least one recording")
    _check_rows(kept, len(embeddings))
    if support:
        kept = [rows[distinct_rows(embeddings[rows], support)] for rows in kept]
    sizes, rows = np.array([len(rows) for rows in kept]), np.concatenate(kept)
    groups, pooled = np.repeat(np.arange(len(kept)), sizes), embeddings[rows]
    side = backend.prepare(pooled, groups)
    return Parties(
        side,
        with_standing(_pooled_qualities(pooled.qualities, groups), side),
        np.minimum.reduceat(weights[rows], np.cumsum(sizes) - sizes),
        sizes,
    )


def _check_rows(members: list[Array], count: int) -> None:
    if any(rows.ndim != 1 or rows.dtype.kind not in "iu" for rows in members):
        raise InputError("give a list of row numbers for each party, such as [[0, 1], [2]]")
    rows = np.concatenate(members)
    if not 0 <= rows.min() <= rows.max() < count:
        raise InputError(
            f"the members run from {rows.min()} to {rows.max()}, "
            f"but the embeddings have rows 0 to {count - 1}"
        )


def distinct_rows(embeddings: Embeddings, support: Support) -> Array:
    """Of each set of rows that hold the same audio, the one with most speech.

    Pooling takes recordings as independent, so a repeat would count its evidence twice.
    The result does not depend on the rows' order.
    """
    vectors = embeddings.vectors
    repeats = support.is_same_audio(vectors, vectors)
    kept: list[int] = []
    for row in np.lexsort([*vectors.T[:4], -embeddings.qualities.seconds]).tolist():
        if not repeats[row, kept].any():
            kept.append(row)
    return np.array(kept)


def _pooled_qualities(qualities: Qualities, groups: Array) -> Qualities:
    """All of each group's speech, with each channel quality averaged over it."""
    seconds = np.bincount(groups, qualities.seconds)
    shares = (qualities.seconds / seconds[groups])[:, None]
    means = {
        name: group_sums(column.reshape(len(groups), -1) * shares, groups).reshape(
            len(seconds), *column.shape[1:]
        )
        for name, column in qualities.columns().items()
    }
    return Qualities(**means | {"seconds": seconds})
