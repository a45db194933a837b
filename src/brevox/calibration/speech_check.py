"""How much a segment sounds like speech. An extractor gives music a voice as readily."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from brevox.backend.conditions import Conditions
from brevox.calibration.regression import logistic_regression
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.stage import UNFITTED, Count, Stage
from brevox.features import Speech
from brevox.features.running import Measures

# Log odds against speech. Real music is less clear-cut than the synthetic kind, so the weight
# starts to fall well before even odds.
_SURELY_SPEECH, _NOT_SPEECH = -2.25, 0.25


class SpeechCheck(Stage, kw_only=True):
    """Logistic regression on a segment's texture, relative to speech of like qualities."""

    sounds: Count = 300
    """Synthetic tones, noises and pieces of music that training makes to learn from."""

    conditions_: Conditions | None = None
    expected_: Array = UNFITTED
    log_spread_: Array = UNFITTED
    """Coefficients of speech's usual texture, and of the log of its spread."""
    means_: Array = UNFITTED
    precisions_: Array = UNFITTED
    """Of the standardised textures of speech, then of the other sounds."""
    coefficients_: Array = UNFITTED

    def fit(self, textures: Array, qualities: Qualities, is_other: Array) -> Self:
        self.conditions_ = Conditions.of(qualities[~is_other])
        design, speech = self._design(qualities), textures[~is_other]
        known = design[~is_other]
        regress = np.linalg.solve(known.T @ known + 0.01 * np.eye(known.shape[1]), known.T)
        self.expected_ = regress @ speech
        deviations = abs(speech - known @ self.expected_)
        self.log_spread_ = regress @ np.log(deviations + 0.3 * deviations.mean(axis=0) + 0.01)
        standard = self._standardise(textures, design)
        kinds = standard[~is_other], standard[is_other]
        self.means_ = np.array([kind.mean(axis=0) for kind in kinds])
        ridge = 0.01 * np.eye(textures.shape[1])
        self.precisions_ = np.linalg.inv([np.cov(kind.T, bias=True) + ridge for kind in kinds])
        self.coefficients_ = logistic_regression(
            self._terms(textures, design), is_other, ridge=1e-3
        )
        return self

    def transform(self, speeches: Sequence[Speech | Measures], qualities: Qualities) -> Array:
        """(n,) weights for LLRs: 1 for speech, falling to 0 for other sounds."""
        self.check_fitted()
        textures = np.array([speech.texture() for speech in speeches])
        terms = self._terms(textures, self._design(qualities))
        log_odds = self.coefficients_[0] + terms @ self.coefficients_[1:]
        return np.asarray(np.interp(log_odds, [_SURELY_SPEECH, _NOT_SPEECH], [1, 0]))

    def _design(self, qualities: Qualities) -> Array:
        assert self.conditions_ is not None
        seconds, (narrow, noisy) = (
            self.conditions_.log_seconds(qualities),
            self.conditions_.channel(qualities),
        )
        products = [seconds**2, noisy**2, narrow * noisy, noisy * seconds]
        return np.column_stack([seconds**0, seconds, narrow, noisy, *products])

    def _standardise(self, textures: Array, design: Array) -> Array:
        return np.asarray((textures - design @ self.expected_) / np.exp(design @ self.log_spread_))

    def _terms(self, textures: Array, design: Array) -> Array:
        standard = self._standardise(textures, design)
        centred = standard - self.means_[:, None]
        from_speech, from_others = np.log(
            (centred @ self.precisions_ * centred).mean(axis=2) + 1e-3
        )
        distances = [from_speech, from_others, from_speech * design[:, 1]]
        return np.column_stack([standard, design[:, 1:], *distances])
