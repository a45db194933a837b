"""A model's own calibration, corrected for a new domain by a few speakers.

    s′ = s + (θ₀ + θ₁ u) / k + (θ₂ + θ₃ u)(s − s₀)        llr = base(s′)

u is the trial's mean log duration about its usual value, s₀ the score of even odds, and k the
base's nats per unit of score there. Correcting the score, not the LLR, leaves the base's
flattened tails where they belong. θ has a Gaussian prior about 0, which is no correction.
"""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from brevox.backend import Backend
from brevox.backend.conditions import Conditions
from brevox.calibration.base import Trials
from brevox.calibration.logistic import Logistic
from brevox.calibration.qmf import Qmf
from brevox.calibration.quality import QualityAware
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.stage import Positive, Stage

_PRIOR_DEVIATIONS = np.array([1.5, 0.5, 0.25, 0.08])
_LEAST_SCALE = 0.05
_NUDGE_NATS = 1e-3


@dataclass(frozen=True)
class Sample:
    """Unlabelled embeddings in a form that a model file can hold."""

    vectors: Array
    qualities: Qualities
    sessions: Array
    """Numbers from 0."""


class Origin(Stage, kw_only=True):
    """What an adapted back end was made from.

    It scores the speakers that it was adapted to unlike any others, so calibration must be able
    to adapt it again without them.
    """

    backend: Backend
    sample: Sample


class Corrected(Logistic, tag="corrected", kw_only=True):
    """`coefficients_` are θ. Like its parent, it needs no durations if `conditions_` spans none."""

    base_: Logistic | Qmf | QualityAware
    origin_: Origin | None = None
    conditions_: Conditions | None = None
    """The range of durations that u follows."""
    evidence: Positive = 1.0
    """How many independent trials those given to `fit` are worth, against the prior."""

    even_score_: float = 0.0
    slope_: float = 1.0
    usual_log_seconds_: float = 0.0

    @classmethod
    def of(cls, calibrator: Logistic | Qmf | QualityAware) -> Self:
        """A copy that gives the same LLRs, and whose `fit` starts from them."""
        if isinstance(calibrator, cls):
            return msgspec.structs.replace(calibrator)
        return cls(base_=calibrator, prior=calibrator.prior, coefficients_=np.zeros(4))

    def _learn(self, trials: Trials) -> None:
        from scipy.optimize import minimize

        sides, start = (trials.enrol, trials.test), self.coefficients_
        if not start.any():
            self._place(trials)
        terms = self._terms(trials.scores, *sides)
        shares, sign = trials.shares(self.prior), np.where(trials.is_target, 1.0, -1.0)
        offset, nudge = np.log(self.prior / (1 - self.prior)), _NUDGE_NATS / self.slope_

        def cost(steps: Array) -> tuple[float, Array]:
            scores = trials.scores + terms @ (start + steps * _PRIOR_DEVIATIONS)
            llrs = self.base_.transform(scores, *sides)
            slopes = (self.base_.transform(scores + nudge, *sides) - llrs) / nudge
            losses = np.logaddexp(0, -sign * (llrs + offset))
            gradient = (sign * shares * np.expm1(-losses) * slopes) @ terms * _PRIOR_DEVIATIONS
            value = shares @ losses + steps @ steps / (2 * self.evidence)
            return value, gradient + steps / self.evidence

        found = minimize(cost, np.zeros(4), jac=True, method="BFGS", options={"gtol": 1e-4})
        self.coefficients_ = start + found.x * _PRIOR_DEVIATIONS

    def _place(self, trials: Trials) -> None:
        """Find s₀, k and the usual duration, which give θ one meaning for any back end."""
        sides, spread = (trials.enrol, trials.test), trials.scores.std() + 1e-9
        grid = trials.scores.mean() + spread * np.linspace(-6, 6, 25)
        rows = slice(0, None, 1 + len(trials.scores) // 500)
        few = [side if side is None else side[rows] for side in sides]
        ones = np.ones(len(trials.scores[rows]))
        llrs = np.array([self.base_.transform(score * ones, *few).mean() for score in grid])
        self.even_score_ = float(np.interp(0, llrs, grid))
        self.slope_ = max(float(np.interp(0, llrs, np.gradient(llrs, grid))), 1e-3 / spread)
        self.usual_log_seconds_ = float(self._log_seconds(*sides, len(trials.scores)).mean())

    def _llrs(self, scores: Array, enrol: Qualities | None, test: Qualities | None) -> Array:
        u = self._log_seconds(enrol, test, len(scores)) - self.usual_log_seconds_
        offset, scale = self.coefficients_.reshape(2, 2) @ [u**0, u]
        # The floor keeps the LLR rising with the score at every duration.
        scaled = np.maximum(1 + scale, _LEAST_SCALE) * (scores - self.even_score_)
        return self.base_.transform(self.even_score_ + scaled + offset / self.slope_, enrol, test)

    def _terms(self, scores: Array, enrol: Qualities | None, test: Qualities | None) -> Array:
        u = self._log_seconds(enrol, test, len(scores)) - self.usual_log_seconds_
        excess = scores - self.even_score_
        return np.column_stack([u**0 / self.slope_, u / self.slope_, excess, u * excess])

    def _log_seconds(self, enrol: Qualities | None, test: Qualities | None, count: int) -> Array:
        if self.conditions_ is None or enrol is None or test is None:
            return np.full(count, self.usual_log_seconds_)
        return np.asarray(np.mean([self.conditions_.log_seconds(s) for s in (enrol, test)], axis=0))
