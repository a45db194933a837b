"""Fitting a calibrator on held-out trials, with an allowance for channels it cannot detect."""

from dataclasses import replace

import numpy as np

from brevox.backend.conditions import Conditions
from brevox.backend.scored import ScoredTrials
from brevox.calibration.base import Calibrator
from brevox.calibration.quality import QualityAware
from brevox.core.arrays import Array
from brevox.training.copies import CLEAN, OWN_CHANNEL, seeded
from brevox.training.examples import Examples
from brevox.training.trials import HeldOutTrials, trial_weights

_DISGUISED_WEIGHT = 0.5
_MOST_NOISINESS = 0.14


def fit_calibrator(
    calibrator: Calibrator,
    examples: Examples,
    trials: HeldOutTrials,
    scored: ScoredTrials,
    shared_weight: float,
) -> None:
    weights, is_target = trial_weights(examples, trials), trials.is_target
    weights[examples.channels[trials.enrol] > OWN_CHANNEL] *= shared_weight
    if scored.enrol.distortion is not None:
        rows, disguised = _disguised(examples, trials, scored)
        scored = ScoredTrials.concatenate([scored, disguised])
        is_target = np.r_[is_target, is_target[rows]]
        weights = np.r_[weights, _DISGUISED_WEIGHT * weights[rows]]
    calibrator.fit(scored.scores, is_target, *scored.sides, weights=weights)
    if isinstance(calibrator, QualityAware) and calibrator.standing:
        plain = QualityAware(prior=calibrator.prior, ridge=calibrator.ridge)
        calibrator.without_standing_ = plain.fit(
            scored.scores, is_target, *scored.sides, weights=weights
        )


def _disguised(
    examples: Examples, trials: HeldOutTrials, scored: ScoredTrials
) -> tuple[Array, ScoredTrials]:
    """Trials through one quiet, wide-band channel, with the distortion of clean audio.

    `Distortion` knows only the simulated channels. Another corpus's studio or codec passes for
    clean, yet makes strangers sound alike, and their voices rare.
    """
    qualities = examples.embeddings.qualities
    conditions, rng = Conditions.of(qualities), seeded("disguise")
    is_subtle = (conditions.narrowness(qualities) < 0.5) & (
        conditions.noisiness(qualities) < _MOST_NOISINESS
    )
    rows = np.flatnonzero((is_subtle & (examples.channels > OWN_CHANNEL))[trials.enrol])
    assert qualities.distortion is not None
    clean, shared = qualities.distortion[examples.channels == CLEAN], scored[rows]
    sides = (replace(side, distortion=rng.choice(clean, len(rows))) for side in shared.sides)
    return rows, ScoredTrials(shared.scores, *sides)
