"""The speech of a stream, in bounded time and memory, as `Analyser.speech` finds it in a file.

A frame settles twice. Its speech flag, trimming and deltas are final once enough frames follow
it, and its normalisation once enough *speech* frames do. The two waits have separate queues, so
a pause of any length holds nothing. What has not settled is worked out as if the stream ended now.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.features.analysis import Analyser, Speech, measure_qualities
from brevox.features.deltas import HALF_WINDOW
from brevox.features.front_end import FrontEnd, SharedColumns
from brevox.features.histogram import LevelHistogram
from brevox.features.levels import NARROWNESS_REACH, sounding_levels, speech_power
from brevox.features.spectral import Fbank
from brevox.features.texture import LAGS, texture, texture_sums
from brevox.features.vad import RelativeVad

Features = dict[FrontEnd, Array]


def looks_a_bounded_way(analyser: Analyser) -> bool:
    """Whether no feature depends on the whole recording."""
    return isinstance(analyser.vad, RelativeVad) and all(
        front_end.normalisation.reach for front_end in analyser.front_ends
    )


@dataclass(frozen=True)
class Measures:
    """What a `Speech` tells of itself, besides its features."""

    _qualities: Qualities
    _texture: Array

    def qualities(self) -> Qualities:
        return self._qualities

    def texture(self) -> Array:
        return self._texture


class _Stretch(NamedTuple):
    speech_frames: int
    power: Array
    texture_sums: Array
    sounding: Array
    columns: dict[Fbank, list[Array]]
    """The speech queue with this stretch's speech at its end."""


class RunningSpeech:
    def __init__(self, analyser: Analyser) -> None:
        assert looks_a_bounded_way(analyser)
        assert isinstance(analyser.vad, RelativeVad)
        self._analyser = analyser
        margin = HALF_WINDOW * max(analyser.derivative_counts.values())
        behind, ahead = map(max, analyser.vad.reach, (n + margin for n in NARROWNESS_REACH))
        self._frame_reach = behind + max(LAGS), ahead
        reaches = [one.normalisation.reach or (0, 0) for one in analyser.front_ends]
        self._speech_reach = max(r[0] for r in reaches), max(r[1] for r in reaches)

        # Each queue starts with settled rows, which are kept as context for the rest.
        self._window = analyser.speech(np.empty((0, analyser.width), np.float32))
        self._settled_frames = 0
        self._queue = {
            static: self._window.shared_columns(static).orders
            for static in analyser.derivative_counts
        }
        self._settled_speech = 0

        self._speech_frames = 0
        self._power: Array | float = 0.0
        self._texture_sums: Array | float = 0.0
        self._noise = LevelHistogram()

    @property
    def speech_frames(self) -> int:
        recent = self._window.is_speech[self._settled_frames :]
        return self._speech_frames + int(np.count_nonzero(recent))

    @property
    def overdue_frames(self) -> int:
        """Those that `settle` would take."""
        return max(0, len(self._window.frames) - self._settled_frames - self._frame_reach[1])

    def push(self, frames: Array) -> None:
        """Take the next rows of `Analyser.analyse`."""
        self._window = self._analyser.speech(np.concatenate([self._window.frames, frames]))

    def settle(self) -> Features:
        """The features that have become final. Each speech frame is handed out once."""
        window, stop = self._window, self._settled_frames + self.overdue_frames
        stretch = self._stretch(stop)
        self._speech_frames += stretch.speech_frames
        self._power += stretch.power
        self._texture_sums += stretch.texture_sums
        self._noise.add(stretch.sounding)

        queued = len(next(iter(stretch.columns.values()))[0])
        final = max(self._settled_speech, queued - self._speech_reach[1])
        features = self._features(stretch.columns, slice(self._settled_speech, final))
        spent = max(0, final - self._speech_reach[0])
        self._queue = {
            s: [rows[spent:] for rows in orders] for s, orders in stretch.columns.items()
        }
        self._settled_speech = final - spent

        spent = max(0, stop - self._frame_reach[0])
        kept = window.frames[spent:], window.is_speech[spent:], window.is_described[spent:]
        self._window = Speech(self._analyser, *kept)
        self._settled_frames = stop - spent
        return features

    def rest(self) -> tuple[Features, Measures]:
        """If the stream ended now: the features that `settle` has not handed out, and the
        measures of the whole stream. There must be some speech."""
        stretch = self._stretch(len(self._window.frames))
        noise_db = self._noise.noise_db(stretch.sounding)
        measures = Measures(
            measure_qualities(self.speech_frames, self._power + stretch.power, noise_db),
            texture(self._texture_sums + stretch.texture_sums),
        )
        return self._features(stretch.columns, slice(self._settled_speech, None)), measures

    def _stretch(self, stop: int) -> _Stretch:
        """From the first unsettled frame to `stop`."""
        window, first = self._window, self._settled_frames
        levels, is_speech = window.levels[:stop], window.is_speech[:stop]
        rows = slice(*(np.count_nonzero(window.is_described[:edge]) for edge in (first, stop)))
        return _Stretch(
            int(np.count_nonzero(is_speech[first:])),
            speech_power(levels[first:], is_speech[first:]),
            texture_sums(levels, is_speech, first),
            sounding_levels(levels[first:], is_speech[first:]),
            {
                static: [
                    np.concatenate([old, new[rows]])
                    for old, new in zip(queued, window.shared_columns(static).orders, strict=True)
                ]
                for static, queued in self._queue.items()
            },
        )

    def _features(self, columns: dict[Fbank, list[Array]], rows: slice) -> Features:
        shared = {static: SharedColumns(orders) for static, orders in columns.items()}
        return {
            front_end: shared[self._analyser.widest[front_end.static]].features(front_end)[rows]
            for front_end in dict.fromkeys(self._analyser.front_ends)
        }
