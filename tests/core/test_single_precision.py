import numpy as np

from brevox.core.arrays import single_precision


def test_every_finite_half_keeps_its_value():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)].reshape(-1, 8)[:, ::-1]
    assert single_precision(halves).tobytes() == halves.astype(np.float32).tobytes()
