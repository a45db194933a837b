"""The answer to one comparison."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from brevox.core.errors import InputError
from brevox.model.comparison import Comparison
from brevox.model.support import Support


@dataclass(frozen=True)
class Policy:
    """How an LLR becomes a decision."""

    prior: float = 0.5
    max_error: float = 0.01
    max_false_accept: float | None = None


@dataclass(frozen=True)
class Verification:
    llr: float
    """The natural log of how much likelier the audio is from one speaker than from two."""
    decision: Literal["same", "different", "inconclusive"]
    enrol_seconds: float
    test_seconds: float
    model: str
    warnings: list[str]

    def probability(self, prior: float = 0.5) -> float:
        """That the speaker is the same, if it was `prior` before hearing the audio."""
        return float(np.exp(-np.logaddexp(0, -self.llr - log_odds(prior))))


def log_odds(probability: float) -> float:
    if not 0 < probability < 1:
        raise InputError(f"a probability must lie between 0 and 1, not {probability}")
    return float(np.log(probability / (1 - probability)))


def decide(comparison: Comparison, support: Support, policy: Policy, model: str) -> Verification:
    return Verification(
        llr=comparison.llr,
        decision="same" if comparison.llr + log_odds(policy.prior) > 0 else "different",
        enrol_seconds=comparison.enrol.seconds.item(),
        test_seconds=comparison.test.seconds.item(),
        model=model,
        warnings=[],
    )
