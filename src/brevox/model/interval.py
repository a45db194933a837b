"""How much an LLR owes to the particular speakers that calibrated it."""

import numpy as np

from brevox.calibration.bounds import Bounds
from brevox.calibration.regression import logistic_regression
from brevox.core.arrays import Array
from brevox.metrics import Interval
from brevox.model.support import Validation

RESAMPLES = 200
# Keeps the scale finite in a resample that holds no errors.
_RIDGE = 1e-5


def llr_interval(
    llr: float, trials: Validation, bounds: Bounds, rng: np.random.Generator
) -> Interval:
    """A bounded `llr` after a new scale and offset are fitted to `trials`, with a 95 % interval.

    Speakers are drawn with replacement. A target counts as often as its speaker was drawn, and
    an impostor trial as often as its pair was.
    """
    design, is_target = trials.llrs.astype(np.float64)[:, None], trials.is_target
    people, codes = np.unique([trials.enrol_speakers, trials.test_speakers], return_inverse=True)
    first, second = codes.reshape(2, -1)

    def refit(weights: Array | None) -> float:
        offset, scale = logistic_regression(design, is_target, weights=weights, ridge=_RIDGE)
        return float(np.clip(offset + scale * llr, bounds.lowest, bounds.highest))

    resampled: list[float] = []
    while len(resampled) < RESAMPLES:
        drawn = np.bincount(rng.integers(len(people), size=len(people)), minlength=len(people))
        weights = drawn[first] * np.where(is_target, 1, drawn[second])
        if weights[is_target].any() and weights[~is_target].any():
            resampled.append(refit(weights))
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return Interval(refit(None), low, high)
