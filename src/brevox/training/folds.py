"""Which speakers are held out together, and which may stand as each other's impostors."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from brevox.core.arrays import Array
from brevox.core.segment import Segment


def assign_folds(speakers: Array, sessions: Array, groups: Array, folds: int, seed: int) -> Array:
    """A fold for each row. Speakers are dealt out so that every fold gets its share of each
    group, and of the speakers with several sessions, who alone give target trials."""
    names, first, codes = np.unique(speakers, return_index=True, return_inverse=True)
    sessions_of = defaultdict(set)
    for code, session in zip(codes.tolist(), sessions.tolist(), strict=True):
        sessions_of[code].add(session)
    is_single = np.array([len(sessions_of[code]) < 2 for code in range(len(names))])
    shuffle = np.random.default_rng(seed).permutation(len(names))
    order = np.lexsort([shuffle, groups[first], is_single])
    # Impostors meet only within a fold and a group, so few speakers get fewer folds.
    largest_group = np.unique(groups[first], return_counts=True)[1].max()
    folds = min(folds, max(2, largest_group // 2))
    fold_of = np.empty(len(names), int)
    fold_of[order] = np.arange(len(names)) % folds
    return fold_of[codes]


def impostor_groups(segments: Sequence[Segment], columns: Sequence[str]) -> Array:
    """A label for each segment, made of its speaker's values in `columns`."""
    values = [_speakers_values(segments, name) for name in columns]
    return np.array([" ".join(column[row] for column in values) for row in range(len(segments))])


def _speakers_values(segments: Sequence[Segment], column: str) -> list[str]:
    """Lists that were typed or joined leave cells empty, and spell one sex in two ways."""
    typed = [segment.columns.get(column, "").lower() for segment in segments]
    initials = {word: word[0] for word in ("female", "male") if word[0] in typed}
    owners = [segment.speaker or segment.session for segment in segments]
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for owner, value in zip(owners, typed, strict=True):
        votes[owner][initials.get(value, value)] += bool(value)
    return [votes[owner].most_common(1)[0][0] for owner in owners]
