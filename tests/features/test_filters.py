import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from brevox.features.filters import Filters


@given(st.integers(1, 40), st.integers(1, 60), st.integers(0, 5))
def test_filters_are_one_matrix_product(count, frequencies, frames):
    rng = np.random.default_rng(count)
    centres = np.sort(rng.integers(frequencies, size=count))
    weights = (abs(np.arange(frequencies)[:, None] - centres) < 4) * rng.uniform(0.1, 1, count)
    power = rng.random((frames, frequencies), np.float32)
    assert_allclose(Filters(weights).apply(power), power @ weights, rtol=1e-5)
