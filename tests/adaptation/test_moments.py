import numpy as np
import pytest

from brevox.adaptation.moments import count_voices, credible_shift, widen


@pytest.mark.parametrize("speakers", [2, 5, 20])
def test_more_sessions_of_the_same_voices_count_for_little(rng, speakers):
    vectors = np.repeat(rng.normal(size=(speakers, 100)), 10, axis=0)
    found = count_voices(vectors + 0.5 * rng.normal(size=vectors.shape))
    assert 0.6 * speakers < found < 1.6 * speakers


def test_strangers_count_nearly_in_full(rng):
    assert count_voices(rng.normal(size=(50, 100))) > 40


def test_a_shift_is_believed_as_far_as_chance_cannot_explain_it(rng):
    chance, shift = rng.normal(size=(10, 200)).mean(axis=0), rng.normal(size=200)
    assert np.linalg.norm(credible_shift(chance, np.ones(200), 10)) < 0.2 * np.linalg.norm(chance)
    found = credible_shift(shift + chance, np.ones(200), 10)
    assert np.linalg.norm(found - shift) < np.linalg.norm(chance)


def test_covariances_grow_only_where_the_points_vary_more(rng):
    points = rng.normal(size=(2000, 10)) * np.r_[3, np.ones(9)]
    between, within = widen(np.eye(10) / 2, np.eye(10) / 2, points, len(points))
    assert np.diag(between + within) == pytest.approx(np.r_[9, np.ones(9)], rel=0.1)
    assert within[0, 0] > between[0, 0]
