from dataclasses import replace

import numpy as np
import pytest
from model.supports import random_sides

from brevox.calibration.familiarity import Familiarity
from brevox.core.embeddings import Embeddings, Qualities


def speech(rng, count):
    """As with i-vectors, shorter speech lies nearer the mean."""
    qualities = random_sides(rng, count)
    reach = np.sqrt(qualities.seconds / (qualities.seconds + 8))[:, None]
    return Embeddings(5 + reach * rng.normal(size=(count, 100)), qualities, np.arange(count))


@pytest.fixture(scope="module")
def fitted():
    return Familiarity().fit(speech(np.random.default_rng(1), 3000))


def test_new_speech_of_any_length_keeps_its_weight(rng, fitted):
    data = speech(rng, 3000)
    weights = fitted.transform(data)
    assert (weights > 0.95).mean() > 0.995
    assert fitted.transform(data[:3]) == pytest.approx(weights[:3])


@pytest.mark.parametrize("factors", [np.geomspace(1, 5, 30), np.geomspace(1, 0.1, 30)])
def test_weight_fades_too_far_from_the_mean_and_too_near_it(rng, fitted, factors):
    data = speech(rng, 1)[np.zeros(30, int)]
    weights = fitted.transform(replace(data, vectors=5 + (data.vectors - 5) * factors[:, None]))
    assert (weights[0], weights[-1]) == pytest.approx((1, 0), abs=1e-3)
    assert np.diff(weights).max() <= 0


def test_a_distance_usual_for_long_speech_is_odd_for_short(rng, fitted):
    data = speech(rng, 300)
    long = data[data.qualities.seconds > 20]
    short = replace(long, qualities=replace(long.qualities, seconds=np.full(len(long), 0.5)))
    assert fitted.transform(short).max() < 0.01


@pytest.mark.parametrize("scale", [1.0, 1e-6])
def test_vectors_of_one_length_stay_familiar(rng, scale):
    vectors = rng.normal(size=(1000, 50))
    vectors *= scale / np.linalg.norm(vectors, axis=1, keepdims=True)
    data = Embeddings(vectors, Qualities(np.full(1000, 3.0)), np.arange(1000))
    assert (Familiarity().fit(data[:500]).transform(data[500:]) > 0.9).mean() > 0.98
