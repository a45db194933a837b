import numpy as np
import pytest

from brevox.backend.covariance import SpeakerStatistics


@pytest.mark.parametrize("weighted", [False, True])
def test_statistics_of_many_blocks_equal_sums_over_speakers(weighted, rng):
    speakers = rng.permutation(np.r_[np.arange(400), rng.integers(400, size=3000), [7] * 2500])
    vectors, weights = rng.normal(50, 1, (len(speakers), 5)), rng.uniform(0.5, 2, len(speakers))
    found = SpeakerStatistics.of(vectors, speakers, weights if weighted else None)
    u = weights if weighted else np.ones(len(speakers))
    means = np.array([np.average(vectors[speakers == k], 0, u[speakers == k]) for k in range(400)])
    residuals = vectors - means[speakers]
    assert found.means == pytest.approx(means)
    assert found.within_scatter == pytest.approx(residuals.T * u @ residuals)
