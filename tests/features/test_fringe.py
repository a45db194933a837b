import numpy as np

from brevox.features import RelativeVad
from brevox.features.levels import SILENCE_DB

VAD = RelativeVad(fringe_seconds=0.08)
SPEECH = (np.arange(100) >= 40) & (np.arange(100) < 60)


def described(before_db, after_db):
    levels = np.r_[np.full(40, before_db), np.full(20, 90.0), np.full(40, after_db)]
    return np.flatnonzero(VAD.with_fringe(SPEECH, levels))[[0, -1]].tolist()


def test_the_fringe_reaches_as_far_on_both_sides():
    assert described(50, 50) == [32, 67]


def test_it_leaves_out_digital_silence_and_rounding_noise():
    assert described(SILENCE_DB - 10, 30) == [40, 59]
