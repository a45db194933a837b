"""The evidence in one trial, before any decision."""

from dataclasses import dataclass

from brevox.core.embeddings import Qualities


@dataclass(frozen=True)
class Comparison:
    llr: float
    unbounded_llr: float
    """As calibrated, before the bounds and the familiarities draw it towards zero."""
    enrol: Qualities
    test: Qualities
    """One row each."""
    enrol_familiarity: float
    test_familiarity: float
    """1 for audio like the training speech, falling to 0."""
    repeated_enrolments: int
    """Left out because they hold the same audio as another."""
    test_is_enrolled: bool
    """The test holds the same audio as an enrolment."""
