"""Supports made of held-out trials whose truth is known, and comparisons to decide with them."""

import numpy as np

from brevox.backend.conditions import Conditions
from brevox.calibration.bounds import Bounds
from brevox.calibration.familiarity import Familiarity
from brevox.core.embeddings import Qualities
from brevox.model.comparison import Comparison
from brevox.model.support import Population, Support, Validation

WIDE, NARROW, QUIET, NOISY = 7000.0, 3400.0, 40.0, 5.0
BOUNDS = Bounds(lowest=-8.0, highest=9.0)


def side(seconds, bandwidth_hz=WIDE, snr_db=QUIET):
    return Qualities(*(np.array([value], float) for value in (seconds, bandwidth_hz, snr_db)))


def separation(enrol, test):
    """The targets' mean LLR: limited by the shorter side, and low on any poor channel."""
    is_poor = np.minimum(enrol.bandwidth_hz, test.bandwidth_hz) < WIDE
    is_poor |= np.minimum(enrol.snr_db, test.snr_db) < QUIET
    return np.where(is_poor, 0.2, 3.0) / (1 / enrol.seconds + 1 / test.seconds)


def calibrated_llrs(rng, is_target, enrol, test):
    mean = separation(enrol, test)
    return np.where(is_target, mean, -mean) + np.sqrt(2 * mean) * rng.normal(size=len(mean))


def random_sides(rng, count):
    return Qualities(
        np.exp(rng.uniform(np.log(0.5), np.log(32), count)),
        rng.choice([WIDE, NARROW], count, p=[0.8, 0.2]),
        rng.choice([QUIET, NOISY], count, p=[0.8, 0.2]),
    )


def make_support(rng, llrs=calibrated_llrs, trials=50_000, speakers=120, bounds=BOUNDS):
    """Even speakers are in the group f, and odd ones in m."""
    is_target, first = np.arange(trials) % 2 == 0, rng.integers(speakers, size=trials)
    other = (first + 2 * rng.integers(1, speakers // 2, trials)) % speakers
    enrol, test = random_sides(rng, trials), random_sides(rng, trials)
    validation = Validation(
        bounds.apply(llrs(rng, is_target, enrol, test)).astype(np.float16),
        is_target,
        *(Qualities(*(v.astype(np.float16) for v in q.columns().values())) for q in (enrol, test)),
        first.astype(np.uint8),
        np.where(is_target, first, other).astype(np.uint8),
        (first % 2).astype(np.uint8),
    )
    conditions = Conditions(
        shortest_seconds=0.5, longest_seconds=32, full_bandwidth_hz=WIDE, lowest_snr_db=NOISY
    )
    groups = dict.fromkeys("fm", speakers // 2)
    return Support(
        bounds=bounds,
        familiarity=Familiarity(conditions_=conditions),
        population=Population(groups=groups, recordings=400, speech_hours=3, description="Drawn"),
        validation=validation,
    )


def comparison(llr, enrol=None, test=None, *, familiarity=1.0, repeats=0, test_is_enrolled=False):
    """`llr` is as calibrated, before the bounds and the test's familiarity."""
    return Comparison(
        llr=BOUNDS.apply(np.array(float(llr))).item() * familiarity,
        unbounded_llr=float(llr),
        enrol=enrol or side(10),
        test=test or side(3),
        enrol_familiarity=1.0,
        test_familiarity=familiarity,
        repeated_enrolments=repeats,
        test_is_enrolled=test_is_enrolled,
    )
