import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from brevox.core.errors import InputError, NotFitted
from brevox.extractors.observation import Observation
from brevox.extractors.ubm import Ubm

MIXING = np.array([[[2, 1, 0], [0, 1, 0], [0, 1, 1]], [[1, 0, 0], [-1, 2, 0], [1, 0, 3]]])


def draw(rng, count):
    """Two sounds, which two features tell apart and three others describe."""
    sounds = rng.integers(2, size=count)
    aligned = 6 * sounds[:, None] + rng.normal(size=(count, 2))
    observed = 10 * sounds[:, None] + np.einsum(
        "ni,nij->nj", rng.normal(size=(count, 3)), MIXING[sounds]
    )
    return aligned.astype(np.float32), observed.astype(np.float32)


@pytest.fixture
def fitted(rng):
    aligned, observed = draw(rng, 8000)
    ubm = Ubm(components=2).fit(aligned)
    return ubm, Observation().fit(ubm, aligned, observed)


def test_learns_each_sounds_mean_and_full_covariance(fitted):
    ubm, observation = fitted
    for sound, component in enumerate(np.argsort(ubm.means_[:, 0])):
        whitened = MIXING[sound] @ observation.whiteners_[component]
        assert observation.means_[component] == pytest.approx([10 * sound] * 3, abs=0.15)
        assert whitened.T @ whitened == pytest.approx(np.eye(3), abs=0.15)


def test_statistics_equal_a_sum_over_frames(rng, fitted):
    ubm, observation = fitted
    segments = [draw(rng, count) for count in (1, 40, 7)]
    found = observation.transform(ubm, *zip(*segments, strict=True))
    for row, (aligned, observed) in enumerate(segments):
        logs = norm.logpdf(aligned[:, None], ubm.means_, np.sqrt(ubm.variances_)).sum(axis=2)
        posteriors = softmax(logs + np.log(ubm.weights_), axis=1)
        sums = [
            posteriors[:, k] @ (observed - observation.means_[k]) @ observation.whiteners_[k]
            for k in range(2)
        ]
        assert found.counts[row] == pytest.approx(posteriors.sum(axis=0), abs=1e-3)
        assert found.sums[row] == pytest.approx(np.ravel(sums), abs=1e-3)


def test_a_sound_that_never_occurs_stays_finite(rng, fitted):
    aligned, observed = draw(rng, 500)
    first = observed[:, 0] < 3
    observation = Observation().fit(fitted[0], aligned[first] - 20, observed[first])
    assert np.isfinite(observation.transform(fitted[0], [aligned], [observed]).sums).all()


def test_a_constant_feature_stays_finite(rng, fitted):
    aligned, observed = draw(rng, 2000)
    observed[:, 1] = 0
    observation = Observation().fit(fitted[0], aligned, observed)
    assert np.isfinite(observation.transform(fitted[0], [aligned], [observed]).sums).all()


def test_features_of_other_frames_are_refused(rng, fitted):
    aligned, observed = draw(rng, 50)
    with pytest.raises(InputError, match="same frames"):
        fitted[1].transform(fitted[0], [aligned], [observed[1:]])


def test_needs_fitting(fitted):
    with pytest.raises(NotFitted):
        Observation().transform(fitted[0], [], [])
