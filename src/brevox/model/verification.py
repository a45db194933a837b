"""The answer to one comparison."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from brevox.calibration.bounds import Bounds
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.model.advice import Advice, advise
from brevox.model.cautions import cautions, unfamiliar_sides, unreachable
from brevox.model.comparison import Comparison
from brevox.model.policy import Policy, Thresholds, choose_thresholds, posterior
from brevox.model.support import Support

__all__ = ["Decision", "Policy", "Verification", "decide"]

Decision: TypeAlias = Literal["same", "different", "inconclusive"]

# The bounds are approached smoothly, so they move every LLR a little.
_NOTABLE_LLR_CHANGE = 0.05


@dataclass(frozen=True)
class Verification:
    llr: float
    """The natural log of how much likelier the audio is from one speaker than from two."""
    decision: Decision
    prior: float
    threshold: Thresholds
    advice: Advice | None
    """What would settle an inconclusive comparison."""
    warnings: list[str]
    unbounded_llr: float
    """As calibrated, before `bound` and `familiarity` drew it towards zero."""
    bound: float | None
    """The limit that held the LLR back, if one did."""
    familiarity: float
    """The factor on the LLR: 1, falling to 0 for audio unlike the training speech."""
    enrol_seconds: float
    test_seconds: float
    """Of speech, without pauses. Several enrolments add, and their other qualities average."""
    enrol_bandwidth_hz: float | None
    test_bandwidth_hz: float | None
    enrol_snr_db: float | None
    test_snr_db: float | None
    model: str

    def __bool__(self) -> bool:
        # Any other object is true, so `if verify(...)` would let everybody in.
        raise InputError('a verification is neither true nor false; test `.decision == "same"`')

    def probability(self, prior: float | None = None) -> float:
        """That the speaker is the same, if it was `prior` before hearing the audio.

        By default the prior is the one that the decision used.
        """
        return posterior(self.llr, self.prior if prior is None else prior)

    def as_dict(self) -> dict[str, Any]:
        """Every field and the probability, in JSON's types."""
        first = {"llr": self.llr, "decision": self.decision, "probability": self.probability()}
        return first | asdict(self)

    def qualities(self) -> tuple[Qualities, Qualities]:
        """Of the enrolment and of the test, one row each."""
        return (
            _qualities(self.enrol_seconds, self.enrol_bandwidth_hz, self.enrol_snr_db),
            _qualities(self.test_seconds, self.test_bandwidth_hz, self.test_snr_db),
        )


def decide(comparison: Comparison, support: Support, policy: Policy, model: str) -> Verification:
    thresholds = choose_thresholds(policy, comparison, support)
    decision, advice = _decision(comparison, thresholds), None
    if decision == "inconclusive":
        advice = advise(comparison, support, thresholds, posterior(comparison.llr, policy.prior))
    enrol, test = comparison.enrol, comparison.test
    return Verification(
        llr=comparison.llr,
        decision=decision,
        prior=float(policy.prior),
        threshold=thresholds,
        advice=advice,
        warnings=[
            *cautions(comparison, support),
            *unreachable(thresholds, support.bounds).values(),
        ],
        unbounded_llr=comparison.unbounded_llr,
        bound=_applied_bound(comparison.unbounded_llr, support.bounds),
        familiarity=comparison.enrol_familiarity * comparison.test_familiarity,
        enrol_seconds=enrol.seconds.item(),
        test_seconds=test.seconds.item(),
        enrol_bandwidth_hz=_measured(enrol.bandwidth_hz),
        test_bandwidth_hz=_measured(test.bandwidth_hz),
        enrol_snr_db=_measured(enrol.snr_db),
        test_snr_db=_measured(test.snr_db),
        model=model,
    )


def _decision(comparison: Comparison, thresholds: Thresholds) -> Decision:
    # Unfamiliar audio has an LLR near 0, which a high prior or a low threshold would accept.
    if comparison.llr > thresholds.same_above and not unfamiliar_sides(comparison):
        return "same"
    return "different" if comparison.llr < thresholds.different_below else "inconclusive"


def _applied_bound(llr: float, bounds: Bounds) -> float | None:
    if abs(bounds.apply(np.array(llr)) - llr) < _NOTABLE_LLR_CHANGE:
        return None
    return bounds.highest if llr > 0 else bounds.lowest


def _measured(column: Array | None) -> float | None:
    return float(column.item()) if column is not None and np.isfinite(column).all() else None


def _qualities(seconds: float, *channel: float | None) -> Qualities:
    return Qualities(np.array([seconds]), *(v if v is None else np.array([v]) for v in channel))
