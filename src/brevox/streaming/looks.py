"""When a stream is looked at.

Audio is worked on in ticks of a fixed length, whatever chunks it came in, and a look falls on
the first tick that completes a set amount of speech. So chunking changes no look.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from brevox.audio.blocks import check_rate
from brevox.audio.decode import SUSPECT_PEAK, decode
from brevox.audio.resample import Resampler
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.features.spectral import FRAME_SECONDS
from brevox.recipe import Recipe
from brevox.streaming.embedders import embedder_for

TICK_FRAMES = 10
FIRST_LOOK_FRAMES = 50
# Noise passes for a stray frame of speech now and then, which must not end a pause.
_WORD_FRAMES = 20


@dataclass(frozen=True)
class Look:
    test: Embeddings | None
    """Of all the audio so far. None with less speech than the model needs."""
    speech_seconds: float
    audio_seconds: float
    ending: str | None
    """For the last look, why it is the last."""


def next_look(frames: int) -> int:
    """The speech at which to look next, in frames. Evidence grows fastest at first."""
    step = 25 if frames < 200 else 50 if frames < 500 else 100
    return (frames // step + 1) * step


class Looks:
    def __init__(
        self, recipe: Recipe, rate: int, max_seconds: float, max_pause_seconds: float
    ) -> None:
        check_rate(rate, "the stream")
        for name, seconds in (("stream", max_seconds), ("pause", max_pause_seconds)):
            if not seconds > 0:
                raise InputError(f"the longest {name} must be above 0 s, not {seconds}")
        self._embedder, self._analyser = embedder_for(recipe), recipe.analyser
        self._least_speech, self._rate = recipe.min_speech_seconds, rate
        self._max_seconds, self._max_pause_seconds = max_seconds, max_pause_seconds
        self._framing = self._analyser.framing
        self._resampler = Resampler(self._framing.sample_rate, self._analyser.full_band)
        self._waiting = self._unframed = np.empty(0, np.float32)
        self._samples = self._last_spoke = self._most_speech = 0
        self._due = FIRST_LOOK_FRAMES

    def feed(self, samples: ArrayLike) -> Iterator[Look]:
        for block in decode((_checked(samples), self._rate)):
            yield from self._ticks(self._resampler.push(block.samples[0], self._rate))

    def finish(self) -> Iterator[Look]:
        yield from self._ticks(self._resampler.drain())
        self._hear(self._waiting)
        yield self._look("The audio ended")

    def _ticks(self, samples: Array) -> Iterator[Look]:
        size, rate = TICK_FRAMES * self._framing.shift, self._framing.sample_rate
        self._waiting = np.concatenate([self._waiting, samples])
        while len(self._waiting) >= size:
            tick, self._waiting = self._waiting[:size], self._waiting[size:]
            self._hear(tick)
            speech = self._embedder.speech_frames
            if speech >= self._most_speech + _WORD_FRAMES:
                self._most_speech, self._last_spoke = speech, self._samples
            if self._samples / rate >= self._max_seconds:
                yield self._look(f"The limit of {self._max_seconds:g} s was reached")
            elif (self._samples - self._last_spoke) / rate >= self._max_pause_seconds:
                yield self._look(f"Nobody spoke for {self._max_pause_seconds:g} s")
            elif speech >= self._due and speech * FRAME_SECONDS >= self._least_speech:
                self._due = next_look(round(speech * (1 + self._embedder.least_growth)))
                yield self._look(None)

    def _hear(self, samples: Array) -> None:
        self._samples += len(samples)
        samples = np.concatenate([self._unframed, samples])
        frames = self._analyser.analyse(samples)
        self._unframed = samples[len(frames) * self._framing.shift :]
        self._embedder.push(frames)

    def _look(self, ending: str | None) -> Look:
        seconds = self._embedder.speech_frames * FRAME_SECONDS
        test = self._embedder.embed() if seconds >= self._least_speech else None
        return Look(test, seconds, self._samples / self._framing.sample_rate, ending)


def _checked(samples: ArrayLike) -> Array:
    chunk = np.asarray(samples)
    # Any buffer of bytes, such as a sound card's, would pass for 8-bit samples.
    if chunk.dtype.kind == "S" or (chunk.dtype == np.uint8 and not isinstance(samples, np.ndarray)):
        raise InputError('bytes have no known format; pass numpy.frombuffer(chunk, "<i2")')
    if chunk.ndim == 0:
        raise InputError("a chunk is an array of mono samples; `follow` takes a list of them")
    # Sound cards' callbacks give mono audio as one column.
    if chunk.size != len(chunk):
        raise InputError(f"a chunk must be mono, shaped (n,), not {chunk.shape}; pick a channel")
    if chunk.dtype.kind == "f" and SUSPECT_PEAK < (peak := abs(chunk).max(initial=0)) < np.inf:
        raise InputError(f"samples reach {peak:.3g}; scale floats to within ±1, or pass int16")
    return chunk.ravel()
