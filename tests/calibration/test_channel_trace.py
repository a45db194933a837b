from dataclasses import replace

import numpy as np
import pytest

from brevox.calibration import QualityAware
from brevox.calibration.channel_trace import ChannelTrace
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.metrics import cllr

DIM = 24


def through_channels(rng, voices):
    """Channels move the first three dimensions only."""
    shifts = rng.normal(0, 3, (len(voices), DIM)) * (np.arange(DIM) < 3)
    return voices + shifts, shifts


def embeddings(vectors, seconds, sessions):
    return Embeddings(vectors, Qualities(seconds), np.arange(len(vectors)), sessions=sessions)


def test_strangers_in_one_channel_have_traces_that_agree(rng):
    voices, sessions = rng.normal(size=(300, DIM)), np.tile(np.arange(300), 2)
    both = np.r_[voices, through_channels(rng, voices)[0]]
    seconds, is_degraded = np.repeat([20.0, 8], 300), np.repeat([False, True], 300)
    trace = ChannelTrace().fit(embeddings(both, seconds, sessions), is_degraded)

    first, shifts = through_channels(rng, rng.normal(size=(300, DIM)))
    strangers = np.r_[first, rng.normal(size=(300, DIM)) + shifts]
    traces = trace.transform(embeddings(strangers, seconds, sessions)).qualities.channel_trace
    assert np.vecdot(traces[:300], traces[300:]).mean() > 0.7
    assert abs(np.vecdot(traces[:299], traces[301:]).mean()) < 0.1


def trials_with_shared_channels(rng, count):
    """Scores that are LLRs plus 3 for each unit of channel likeness, and those LLRs."""
    is_target, sides = np.arange(count) % 2 == 0, []
    for _ in range(2):
        angles = rng.uniform(0, 2 * np.pi, count)
        traces, distortion = np.c_[np.cos(angles), np.sin(angles)], rng.random(count)
        sides.append(
            Qualities(rng.uniform(1, 9, count), distortion=distortion, channel_trace=traces)
        )
    llrs = np.where(is_target, 2, -2) + 2 * rng.normal(size=count)
    likeness = np.vecdot(*(side.channel_trace * side.distortion[:, None] for side in sides))
    return llrs + 3 * likeness, is_target, sides, llrs


def test_calibration_takes_back_the_score_of_a_shared_channel(rng):
    scores, is_target, sides, _ = trials_with_shared_channels(rng, 20_000)
    fitted = QualityAware().fit(scores, is_target, *sides)
    scores, is_target, (enrol, test), truth = trials_with_shared_channels(rng, 5000)
    llrs = fitted.transform(scores, enrol, test)
    assert cllr(llrs, is_target) < cllr(truth, is_target) + 0.01 < cllr(scores, is_target) - 0.02
    assert fitted.transform(scores, test, enrol) == pytest.approx(llrs)
    rows = np.arange(len(scores))
    assert fitted.among(enrol, test)(scores, rows, rows) == pytest.approx(llrs)
    with pytest.raises(InputError, match="needs the qualities that"):
        fitted.transform(scores, replace(enrol, channel_trace=None), test)
