"""The held-out trials whose recordings are like those of one comparison."""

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


@dataclass(frozen=True)
class Neighbours:
    """The trials on channels like a comparison's, with their sides either way round."""

    conditions: Conditions
    rows: Array
    """Of `Support.validation`. A trial that fits both ways round is here twice."""
    log_seconds: Array
    """(2, n): of the side that stands for the enrolment, and of that for the test."""
    trial_count: int

    @classmethod
    def of(cls, support: Support, enrol: Qualities, test: Qualities) -> Self:
        conditions, trials = trained_conditions(support), support.validation
        first, second = (_terms(conditions, side) for side in (trials.enrol, trials.test))
        known, questioned = _terms(conditions, enrol), _terms(conditions, test)
        rows, log_seconds = [], []
        for one, other in ((first, second), (second, first)):
            fits = np.flatnonzero(_like_channel(one, known) & _like_channel(other, questioned))
            rows.append(fits)
            log_seconds.append(np.stack([one[0][fits], other[0][fits]]))
        return cls(conditions, np.concatenate(rows), np.hstack(log_seconds), len(trials))

    def near(
        self, enrol_seconds: float, test_seconds: float, factor: float = DURATION_FACTOR
    ) -> Array:
        """The distinct rows whose speech on each side is within `factor` of these lengths."""
        wanted = self.conditions.log_seconds(Qualities(np.array([enrol_seconds, test_seconds])))
        gaps = np.abs(self.log_seconds - wanted.astype(np.float32)[:, None])
        chosen = np.zeros(self.trial_count, bool)
        chosen[self.rows[np.flatnonzero(np.maximum(*gaps) <= float(np.log(factor)))]] = True
        return np.flatnonzero(chosen)


def _terms(conditions: Conditions, qualities: Qualities) -> list[Array]:
    # Arithmetic on the stored half floats is slow and coarse.
    wide = Qualities(**{name: v.astype(np.float32) for name, v in qualities.columns().items()})
    return [conditions.log_seconds(wide), conditions.narrowness(wide), conditions.noisiness(wide)]


def _like_channel(terms: list[Array], wanted: list[Array]) -> Array:
    narrowness, noisiness = np.abs(terms[1] - wanted[1]), np.abs(terms[2] - wanted[2])
    return np.asarray((narrowness <= _NARROWNESS_REACH) & (noisiness <= _NOISINESS_REACH))
