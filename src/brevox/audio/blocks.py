"""What every decoder yields, and the limits that they share."""

from typing import NamedTuple

import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import UnreadableAudio

BLOCK_SAMPLES = 1 << 17
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 4_000, 768_000


class Block(NamedTuple):
    samples: Array
    """(channels, samples) of float32, where full scale is ±1."""
    rate: int
    is_in_range: bool = False
    """Known to be, which saves looking."""


def to_unit_scale(samples: Array) -> Array:
    floats = samples.astype(np.float32, copy=False)
    if samples.dtype.kind == "f":
        return floats
    floats *= 2.0 ** (1 - 8 * samples.itemsize)
    return floats - 1 if samples.dtype.kind == "u" else floats


def check_rate(rate: int, name: str) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise UnreadableAudio(
            f"{name}: a sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz"
        )


def check_channels(count: int, name: str) -> None:
    if count > MAX_CHANNELS:
        raise UnreadableAudio(f"{name}: {count} channels are too many; keep at most {MAX_CHANNELS}")
