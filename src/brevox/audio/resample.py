"""Changing the rate of a stream of mono samples."""

from typing import Protocol

import numpy as np
import soxr

from brevox.core.arrays import Array

_NOTHING = np.empty(0, np.float32)


class _Stream(Protocol):
    def resample_chunk(self, samples: Array, /, last: bool = False) -> Array: ...


class Resampler:
    """Resamples a stream whose rate may change, as it does in joined files."""

    def __init__(self, rate: int, full_band: bool) -> None:
        self._rate = self._input_rate = rate
        self._full_band = full_band
        self._stream: _Stream | None = None

    def push(self, samples: Array, input_rate: int) -> Array:
        earlier = _NOTHING
        if input_rate != self._input_rate:
            earlier, self._input_rate = self.drain(), input_rate
            if self._full_band and input_rate > self._rate:
                # As in `decode`, PyAV is imported only for work that needs it.
                from brevox.audio.full_band import FullBandStream

                self._stream = FullBandStream(input_rate, self._rate)
            elif input_rate != self._rate:
                self._stream = soxr.ResampleStream(input_rate, self._rate, 1)
        if self._stream is not None:
            samples = self._stream.resample_chunk(samples)
        return np.concatenate([earlier, samples]) if len(earlier) else samples

    def drain(self) -> Array:
        stream, self._stream = self._stream, None
        return _NOTHING if stream is None else stream.resample_chunk(_NOTHING, last=True)
