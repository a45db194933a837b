"""What the user asks of a decision, and the thresholds that follow from it."""

import math
from dataclasses import dataclass
from typing import Literal

from brevox.core.errors import InputError
from brevox.model.comparison import Comparison
from brevox.model.false_accept import CONFIDENCE, impostor_threshold
from brevox.model.neighbours import Neighbours
from brevox.model.support import Support


@dataclass(frozen=True)
class Policy:
    """How an LLR becomes a decision."""

    prior: float = 0.5
    """The chance of the same speaker, before hearing the audio."""
    max_error: float = 0.01
    """A decision needs a smaller chance than this of being wrong."""
    max_false_accept: float | None = None
    """If given, `same` needs instead an LLR that at most this share of impostors reach."""

    def __post_init__(self) -> None:
        _check_fraction(self.prior, "the prior")
        if not 0 < self.max_error <= 0.5:
            raise InputError(
                f"the error rate must be above 0 and at most 0.5, not {self.max_error}; "
                "write 1 % as 0.01"
            )
        if self.max_false_accept is not None:
            _check_fraction(self.max_false_accept, "the false-accept rate")


@dataclass(frozen=True)
class Thresholds:
    same_above: float
    different_below: float
    source: Literal["max_error", "max_false_accept"]
    """The setting behind `same_above`."""
    reason: str


def choose_thresholds(policy: Policy, comparison: Comparison, support: Support) -> Thresholds:
    even, margin = -log_odds(policy.prior), -log_odds(policy.max_error)
    rate = policy.max_false_accept
    if rate is None:
        reason = f"a chance of error under {percent(policy.max_error)} at a prior of {policy.prior}"
        return Thresholds(even + margin, even - margin, "max_error", reason)
    neighbours = Neighbours.of(support, comparison.enrol, comparison.test)
    seconds = comparison.enrol.seconds.item(), comparison.test.seconds.item()
    found, pairs = impostor_threshold(support.validation, neighbours, seconds, rate)
    reason = (
        f"at most {percent(rate)} false accepts, with {percent(CONFIDENCE)} confidence, from "
        f"{pairs:,} pairs of held-out impostors in recordings like these"
    )
    if found < 0:
        reason += "; raised to 0, as a lower LLR speaks for different speakers"
    same_above = max(found, 0.0)
    return Thresholds(same_above, min(even - margin, same_above), "max_false_accept", reason)


def log_odds(probability: float) -> float:
    return math.log(probability) - math.log1p(-probability)


def posterior(llr: float, prior: float) -> float:
    """The chance of the same speaker after evidence of this LLR."""
    _check_fraction(prior, "the prior")
    odds = llr + log_odds(prior)
    return math.exp(min(odds, 0)) / (1 + math.exp(-abs(odds)))


def percent(fraction: float) -> str:
    return f"{100 * fraction:.6g} %"


def _check_fraction(value: float, name: str) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value}; write 1 % as 0.01")
