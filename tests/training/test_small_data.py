from dataclasses import replace

import numpy as np
import pytest

import brevox
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError


def two_sessions_each(count):
    rng, speakers = np.random.default_rng(0), np.repeat(np.arange(count), 2)
    vectors = rng.normal(size=(count, 20))[speakers] + 0.7 * rng.normal(size=(2 * count, 20))
    ids = np.arange(2 * count).astype(str)
    return Embeddings(vectors, Qualities(np.full(2 * count, 10.0)), ids, speakers.astype(str))


def test_speakers_may_share_session_names():
    numbered = replace(two_sessions_each(30), sessions=np.tile(["1", "2"], 30))
    assert brevox.train(numbered, "plda").support.bounds.lowest == pytest.approx(-np.log(31))


def test_only_the_final_fit_warns(caplog):
    caplog.set_level("INFO", "brevox")
    brevox.train(two_sessions_each(10), "plda")
    [warning] = [message for message in caplog.messages if "PLDA keeps" in message]
    assert "10 speakers" in warning


def test_four_speakers_are_enough():
    bounds = brevox.train(two_sessions_each(4), "plda").support.bounds
    assert (bounds.lowest, bounds.highest) == pytest.approx((-np.log(5), np.log(3)))


def test_a_refusal_about_one_fold_says_so():
    one_has_two_sessions = two_sessions_each(8)[np.r_[1, 0:16:2]]
    with pytest.raises(InputError, match="held out for calibration, each of the 6 speakers"):
        brevox.train(one_has_two_sessions, "plda")
