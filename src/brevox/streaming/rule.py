"""When to stop listening.

An exact LLR is a martingale, and Bayes' rule then holds at any stopping time: the thresholds of
a single test would do. A calibrated LLR is right at each length but also jitters with the words
spoken, and stopping at the first crossing picks the lucky jitters. So half of `max_error` is set
aside for the repeated looks.

One speaker's LLR is forecast as a calibrated random walk in log time. From t to T seconds of
speech it gains N(I, 2I), with I = c ln(T / t), since each doubling of the speech adds about as
much as the last. Listening is futile when the chance of the same speaker, times the chance that
this gain reaches the threshold, is small.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from brevox.model.cautions import is_familiar
from brevox.model.policy import Policy, Thresholds, log_odds, percent, posterior
from brevox.model.support import Support
from brevox.streaming.update import State

_LOOKS_SHARE = 0.5
_FUTILE_CHANCE = 0.01
# c. At 1, futility was wrong under 1 % of the time on the training speakers. The model has seen
# those, so the forecast is more patient.
_GAIN_RATE = 1.5
_FORECAST_SECONDS = 30.0
# A cough or a single vowel is unfamiliar too, so there must be plenty before giving up.
_UNFAMILIAR_SECONDS = 5.0


class Evidence(NamedTuple):
    llr: float
    speech_seconds: float
    seconds_left: float
    """Of audio that may still come; 0 at the last look."""
    enrol_familiarity: float = 1.0
    test_familiarity: float = 1.0
    may_be_replay: bool = False


class Verdict(NamedTuple):
    decision: State
    reason: str


@dataclass(frozen=True)
class StoppingRule:
    prior: float
    thresholds: Thresholds
    highest_llr: float
    impostor_slope: float
    """How a held-out impostor's LLR changes with the log of the speech."""

    @classmethod
    def of(cls, policy: Policy, support: Support, *, looks_repeat: bool = True) -> Self:
        error = policy.max_error * (1 - _LOOKS_SHARE * looks_repeat)
        even, margin = -log_odds(policy.prior), -log_odds(error)
        reason = f"a chance of error under {percent(policy.max_error)} at a prior of {policy.prior}"
        thresholds = Thresholds(even + margin, even - margin, "max_error", reason)
        return cls(policy.prior, thresholds, support.bounds.highest, _impostor_slope(support))

    def judge(self, evidence: Evidence) -> Verdict:
        llr, thresholds, is_last = evidence.llr, self.thresholds, evidence.seconds_left <= 0
        if llr < thresholds.different_below:
            return Verdict("different", f"The evidence is enough for {thresholds.reason}.")
        if not is_familiar(evidence.enrol_familiarity):
            return Verdict("inconclusive", "The enrolment is not ordinary speech; enrol again.")
        if not is_familiar(evidence.test_familiarity):
            hopeless = is_last or evidence.speech_seconds >= _UNFAMILIAR_SECONDS
            return Verdict(
                "inconclusive" if hopeless else "listening",
                "The audio does not sound like one person talking.",
            )
        if llr > thresholds.same_above:
            if evidence.may_be_replay and not is_last:
                return Verdict("listening", "Checking that this is not the enrolment's own audio.")
            return Verdict("same", f"The evidence is enough for {thresholds.reason}.")
        if is_last:
            return Verdict("inconclusive", "The evidence is not enough.")
        if self._is_futile(evidence):
            return Verdict("inconclusive", "More speech is unlikely to show the same speaker.")
        return Verdict("listening", "The evidence is not enough yet.")

    def _is_futile(self, evidence: Evidence) -> bool:
        llr, thresholds = evidence.llr, self.thresholds
        growth = math.log1p(min(evidence.seconds_left, _FORECAST_SECONDS) / evidence.speech_seconds)
        # Impostors' LLRs flatten, so theirs is no random walk: wait only for the usual fall.
        if llr + self.impostor_slope * growth < thresholds.different_below:
            return False
        if thresholds.same_above >= self.highest_llr:
            return True
        gain = _GAIN_RATE * growth
        falls_short = NormalDist(gain, math.sqrt(2 * gain)).cdf(thresholds.same_above - llr)
        return posterior(llr, self.prior) * (1 - falls_short) < _FUTILE_CHANCE


def _impostor_slope(support: Support) -> float:
    trials = support.validation
    seconds = np.minimum(trials.enrol.seconds, trials.test.seconds)[~trials.is_target]
    lengths = np.log(seconds, dtype=np.float64)
    lengths -= lengths.mean()
    return float(lengths @ trials.llrs[~trials.is_target] / (lengths @ lengths + 1))
