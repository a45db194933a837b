"""Lowering the sample rate without losing the top of the band.

soxr rolls off the last twentieth of the band. A network that was trained on audio recorded at
its own rate listens there too, and its embeddings move by a cosine of about 0.995.
"""

from fractions import Fraction

import av
import numpy as np

from brevox.core.arrays import Array

_TAPS = 64


class FullBandStream:
    """FFmpeg's resampler, cutting off at half the new rate, with the interface of soxr's."""

    def __init__(self, input_rate: int, rate: int) -> None:
        self._input_rate, self._graph = input_rate, av.filter.Graph()
        self._graph.link_nodes(
            self._graph.add_abuffer(
                sample_rate=input_rate,
                format="flt",
                layout="mono",
                time_base=Fraction(1, input_rate),
            ),
            self._graph.add("aresample", f"{rate}:cutoff=1:filter_size={_TAPS}"),
            self._graph.add("abuffersink"),
        ).configure()

    def resample_chunk(self, samples: Array, last: bool = False) -> Array:
        if len(samples):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate = self._input_rate
            self._graph.push(frame)
        if last:
            self._graph.push(None)
        parts = [np.empty(0, np.float32)]
        while True:
            try:
                parts.append(self._graph.pull().to_ndarray()[0])
            except (av.BlockingIOError, av.EOFError):
                return np.concatenate(parts)
