"""The answer to one comparison."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from brevox.core.errors import InputError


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
