from dataclasses import replace

import numpy as np
import pytest
from backend.synthetic import Population, equal_error_rate, fit, with_cuts
from numpy.testing import assert_allclose, assert_array_equal

from brevox.backend import Backend, JointGmm, Mapping, Plda
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError


def noisy(deviation):
    return lambda rng, long: 0.7 * long + deviation * rng.normal(size=long.shape)


@pytest.fixture
def data(rng):
    """Rows 0 to 99 last 60 s, and each further hundred are their cuts."""
    cutters = {2: noisy(2), 8: noisy(1), 15: noisy(0.5), 40: noisy(0.1)}
    return with_cuts(rng, *Population.random(rng).draw(rng, [4] * 25), cutters)


def lasting(seconds, count=100):
    return Qualities(np.full(count, seconds))


@pytest.mark.parametrize(("seconds", "cuts"), [(0.5, 1), (3.9, 1), (4.1, 2), (20, 2)])
def test_each_segment_gets_the_model_of_the_nearest_duration(data, seconds, cuts):
    mapping = fit(Mapping(durations=[8, 2]), data)
    long, short = data.vectors[:100], data.vectors[100 * cuts :][:100]
    expected = JointGmm().fit(long, short).transform(short)
    assert_allclose(mapping.transform(short, lasting(seconds)), expected)
    assert mapping.pair_counts_.tolist() == [100, 100]
    assert [model.rank_ for model in mapping.models_] == [6, 6]


def test_the_mixed_model_learns_from_all_cuts_with_at_most_half_the_speech(data):
    long, short = data.vectors[:100], data.vectors[100:400]
    expected = JointGmm().fit(np.tile(long, (3, 1)), short).transform(short)
    assert_allclose(fit(Mapping(), data).transform(short, data.qualities[100:400]), expected)


def test_unlabelled_sessions_teach_the_mapping_too(data):
    partly = replace(data, speakers=np.where(data.speakers < 5, data.speakers.astype(str), ""))
    assert_allclose(
        fit(Mapping(), partly).models_[0].means_, fit(Mapping(), data).models_[0].means_
    )


@pytest.mark.parametrize(("long_seconds", "limit"), [(None, 30), (10, 10)])
def test_segments_that_are_already_long_pass_unchanged(data, long_seconds, limit):
    mapping, vectors = fit(Mapping(long_seconds=long_seconds), data), data.vectors[:100]
    assert_array_equal(mapping.transform(vectors, lasting(limit + 0.1)), vectors)
    assert not np.allclose(mapping.transform(vectors, lasting(limit - 0.1)), vectors)


def test_the_scorer_learns_from_unmapped_long_versions(data):
    backend = Backend(transforms=[Mapping(long_seconds=100)], scorer=Plda(fit_on="long"))
    expected = Plda().fit(data.vectors[:100], data.speakers[:100])
    assert_allclose(backend.fit(data).scorer.within_, expected.within_)


def test_the_mapping_beats_plda_trained_on_long_speech(rng):
    population = Population.random(rng, 20, 10)
    distortion, offset = np.eye(20) + 0.2 * rng.normal(size=(20, 20)), rng.normal(size=20)
    cutters = {5: lambda rng, long: noisy(1.5)(rng, long) @ distortion + offset}
    training = with_cuts(rng, *population.draw(rng, [4] * 1000), cutters)
    cuts = with_cuts(rng, *population.draw(rng, [2] * 400), cutters)[800:]

    def error_rate(transforms):
        backend = Backend(transforms=transforms, scorer=Plda(rank=10, fit_on="long"))
        side = backend.fit(training).prepare(cuts)
        return equal_error_rate(side[::2].matrix(side[1::2]))

    assert error_rate([Mapping()]) < 0.7 * error_rate([])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_long_seconds": 61}, "no long/short pairs"),
        ({"durations": [2, 40]}, "no cuts of about 40 s"),
        ({"durations": [2, 2]}, "list each once"),
        ({"fit_on": "cuts"}, 'set fit_on = "all"'),
    ],
)
def test_settings_that_the_data_cannot_serve_are_refused(data, settings, message):
    with pytest.raises(InputError, match=message):
        fit(Mapping(**settings), data)
