import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from brevox.extractors.symmetric import (
    add_identity,
    gaussian_moments,
    pack,
    packed_grams,
    solve,
    unpack,
)


@given(st.integers(1, 140), st.integers(1, 3), st.integers(1, 5))
@example(size=70, count=30, columns=2)
@example(size=9, count=1300, columns=1)
def test_every_size_agrees_with_lapack(size, count, columns):
    rng = np.random.default_rng(size)
    tall = rng.normal(size=(count, size + 5, size))
    matrices, right = tall.mT @ tall, rng.normal(size=(count, size, columns))
    packed, second = pack(matrices), np.empty_like(pack(matrices))
    packed.flags.writeable = right.flags.writeable = False
    assert_array_equal(unpack(packed, size), matrices)
    assert_allclose(solve(packed, right), np.linalg.solve(matrices, right), atol=1e-9)
    packed_grams(tall, second)
    assert_allclose(second, packed, atol=1e-10)
    means = gaussian_moments(second, right[..., :1])
    wanted = np.linalg.solve(matrices, right[..., :1])
    assert_allclose(means, wanted[..., 0], atol=1e-9)
    assert_allclose(second, pack(np.linalg.inv(matrices) + wanted @ wanted.mT), atol=1e-8)


@given(st.integers(1, 420))
def test_the_identity_falls_on_the_diagonal(size):
    packed = pack(np.zeros((2, size, size)))
    add_identity(packed, size)
    assert_array_equal(packed, pack(np.tile(np.eye(size), (2, 1, 1))))


@pytest.mark.parametrize("condition", [1e2, 1e4, 1e5])
def test_single_precision_loses_no_more_than_the_condition_number_demands(condition, rng):
    axes, _ = np.linalg.qr(rng.normal(size=(200, 200)))
    eigenvalues = np.where(np.arange(200) < 40, condition, 1)
    matrices = np.tile((axes * eigenvalues) @ axes.T, (3, 1, 1)).astype(np.float32)
    exact = np.linalg.inv(matrices.astype(float))
    inverse = pack(matrices)
    gaussian_moments(inverse, np.zeros((3, 200, 1), np.float32))
    for found in (
        unpack(inverse, 200),
        solve(pack(matrices), np.tile(np.eye(200, dtype=np.float32), (3, 1, 1))),
    ):
        assert found.dtype == np.float32
        assert np.linalg.norm(found - exact) < 3e-7 * condition * np.linalg.norm(exact)
