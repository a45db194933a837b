"""What a large corpus gives up, so that memory does not follow its size.

The extractors always learn from every recording. Copies make up for a lack of data, and the
back end gains more from a new speaker than from one's hundredth recording, so both are capped.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from brevox.core.arrays import Array
from brevox.core.segment import Segment
from brevox.recipe import Recipe
from brevox.recipe.plan import Copies
from brevox.training.copies import seeded

MOST_COPIES = 60_000
_EXAMPLE_BYTES, _LABEL_BYTES = 260_000_000, 600
_LEAST_EXAMPLES = 60_000
_RECORDINGS_AT_A_TURN = 4
# Few speaker networks give more.
_NETWORK_DIMENSIONS = 512


def dimensions_of(recipe: Recipe) -> int:
    if recipe.pretrained:
        return _NETWORK_DIMENSIONS
    return sum(one.dimensions for one in recipe.extractors)


def most_examples(dimensions: int) -> int:
    return max(_LEAST_EXAMPLES, _EXAMPLE_BYTES // (4 * dimensions + _LABEL_BYTES))


def most_copied(copies: Copies) -> int:
    """How many recordings get copies."""
    each = len({1.0, *copies.speeds}) * (1 + copies.degraded + copies.shared) - 1
    return MOST_COPIES // max(1, each)


def precedence(segments: Sequence[Segment], seed: int) -> Array:
    """Each segment's place in the queue for a capped resource.

    Speakers take turns, each with a few recordings from as many sessions as it has. Those
    with several sessions go first, since calibration needs them, and unknown speakers last.
    """
    rng, taken = seeded(seed, "precedence"), Counter[tuple[str | None, str]]()
    by_speaker: dict[str | None, list[tuple[int, int]]] = defaultdict(list)
    for row in rng.permutation(len(segments)).tolist():
        speaker, session = segments[row].speaker or None, segments[row].session
        by_speaker[speaker].append((taken[speaker, session], row))
        taken[speaker, session] += 1
    sessions = Counter(speaker for speaker, _ in taken)
    keys, draws = np.empty((5, len(segments)), int), rng.permutation(len(by_speaker))
    for draw, (speaker, entries) in zip(draws, by_speaker.items(), strict=True):
        rows = [row for _, row in sorted(entries, key=lambda entry: entry[0])]
        keys[0, rows] = np.arange(len(rows))
        keys[1, rows], keys[2, rows] = draw, sessions[speaker] < 2
        keys[3, rows], keys[4, rows] = keys[0, rows] // _RECORDINGS_AT_A_TURN, speaker is None
    return np.argsort(np.lexsort(keys))
