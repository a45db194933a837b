"""The held-out trials whose recordings are like those of one comparison.

Advice counts dozens of sets of them, so a set is a row of bits, one for each trial.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from brevox.backend.conditions import Conditions
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.model.support import Support

DURATION_FACTOR = 2.5
"""Lengths of speech within this factor of each other are alike."""
# On the 0 to 1 scales of Conditions. Quiet is alike down to 19 dB, and 10 dB spans 5 to 15 dB.
_NARROWNESS_REACH, _NOISINESS_REACH = 0.5, 0.2


def trained_conditions(support: Support) -> Conditions:
    conditions = support.familiarity.conditions_
    assert conditions is not None
    return conditions


def as_bits(flags: Array) -> Array:
    """Flags along the last axis, 64 to a word."""
    words = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64)), np.uint64)
    packed = np.packbits(flags, axis=-1)
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


@dataclass(frozen=True)
class Neighbours:
    """The trials on channels like a comparison's, with their sides either way round."""

    conditions: Conditions
    log_seconds: Array
    """(2, trials): of each side of `Support.validation`."""
    like_channel: Array
    """Two sets: the trials that fit as they stand, and turned round."""

    @classmethod
    def of(cls, support: Support, enrol: Qualities, test: Qualities) -> Self:
        conditions = trained_conditions(support)
        log_seconds, narrowness, noisiness = support.validation.terms(conditions)
        narrow = np.concatenate([conditions.narrowness(side) for side in (enrol, test)])
        noisy = np.concatenate([conditions.noisiness(side) for side in (enrol, test)])
        like = _within(narrowness, narrow, _NARROWNESS_REACH)
        known, questioned = like & _within(noisiness, noisy, _NOISINESS_REACH)
        return cls(conditions, log_seconds, known & questioned[::-1])

    def near(
        self, enrol_seconds: float, test_seconds: float, factor: float = DURATION_FACTOR
    ) -> Array:
        """The distinct rows whose speech on each side is within `factor` of these lengths."""
        bits = self.sets([enrol_seconds], [test_seconds], factor)
        return np.flatnonzero(np.unpackbits(bits.view(np.uint8)))

    def sets(
        self,
        enrol_seconds: Sequence[float],
        test_seconds: Sequence[float],
        factor: float = DURATION_FACTOR,
    ) -> Array:
        """`near` for every pair of these lengths: (enrol, test, words)."""
        lengths = Qualities(np.array([*enrol_seconds, *test_seconds]))
        like = _within(self.log_seconds, self.conditions.log_seconds(lengths), np.log(factor))
        known, questioned = like[: len(enrol_seconds)], like[len(enrol_seconds) :]
        both_ways = (known & self.like_channel)[:, None] & questioned[:, ::-1]
        return np.asarray(both_ways[:, :, 0] | both_ways[:, :, 1])


def _within(terms: Array, wanted: Array, reach: float) -> Array:
    """(wanted, 2, words): the trials whose first side is within reach, and whose second is."""
    low, high = np.array([wanted - reach, wanted + reach], terms.dtype)[..., None, None]
    return as_bits(terms >= low) & as_bits(terms <= high)
