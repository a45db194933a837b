"""A sample of the held-out trials, kept in the model to say how far its LLRs can be trusted."""

from dataclasses import dataclass

from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities, Rows


@dataclass(frozen=True)
class Validation(Rows):
    """Scored by extractors and back ends that never saw these speakers. The calibration, with
    its few dozen parameters, was fitted on trials like them. Columns are stored narrow."""

    llrs: Array
    is_target: Array
    enrol: Qualities
    test: Qualities
    enrol_speakers: Array
    test_speakers: Array
    """Numbers of real speakers; a speed-changed copy has its original's."""
    groups: Array
    """Positions in `Population.groups`."""
