import numpy as np

from brevox.core.arrays import half_precision, single_precision


def test_every_finite_half_keeps_its_value():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)].reshape(-1, 8)[:, ::-1]
    assert single_precision(halves).tobytes() == halves.astype(np.float32).tobytes()
    assert half_precision(halves.astype(np.float32)).tobytes() == halves.tobytes()


def test_a_single_becomes_a_nearest_half(rng):
    singles = (rng.normal(size=100_000) * 10 ** rng.uniform(-4, 4, 100_000)).astype(np.float32)
    singles = singles[abs(singles) > 2.0**-14]
    assert (abs(half_precision(singles) - singles) == abs(singles.astype("e") - singles)).all()


def test_halves_saturate():
    assert half_precision(np.float32([1e9, -65520, -np.inf])).tolist() == [65504, -65504, -65504]
