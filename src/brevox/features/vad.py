"""Which frames hold speech."""

from typing import Annotated

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.stage import Fraction, Positive, Settings
from brevox.features.levels import SILENCE_DB
from brevox.features.spectral import FRAME_SECONDS
from brevox.features.windows import sliding_max, sliding_mean

_SILENCE_MARGIN = 5
# Further under the peak, a quiet 16-bit file holds mostly rounding noise.
_FRINGE_RANGE_DB = 50.0


class EnergyVad(Settings, frozen=True, kw_only=True, tag_field="kind", tag="energy"):
    """Kaldi's compute-vad. Its answer depends on the gain and on the whole recording."""

    threshold: float = 5.0
    mean_scale: float = 0.5
    context: Annotated[int, msgspec.Meta(ge=0)] = 0
    proportion: Fraction = 0.6

    def detect(self, log_energy: Array) -> Array:
        """A flag for each frame, from Kaldi's log energy: the first column of its MFCC."""
        loud = log_energy > self.threshold + self.mean_scale * log_energy.mean(dtype=np.float64)
        return sliding_mean(loud, self.context, self.context) >= self.proportion


class RelativeVad(Settings, frozen=True, kw_only=True, tag_field="kind", tag="relative"):
    """Speech is close to the nearby peak and clear of the nearby noise floor.

    Only differences of level count, so gain does not matter, and steady tones and noise are
    never speech. No decision looks further ahead than `ahead_seconds`, plus the smoothing.
    """

    below_peak_db: Positive = 35.0
    above_floor_db: Positive = 4.0
    behind_seconds: Positive = 4.0
    ahead_seconds: Positive = 1.5
    voice_above_floor_db: Positive | None = None
    """Also accept frames this far above the floor under 1 kHz, where voices outlast hiss."""
    fringe_seconds: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    """Features also cover this much on each side of speech, for its faint starts and ends."""

    @property
    def reach(self) -> tuple[int, int]:
        """The frames behind and ahead that a flag depends on."""
        behind, ahead = self._window
        margin = _SILENCE_MARGIN + round(self.fringe_seconds / FRAME_SECONDS)
        return behind + margin, ahead + margin

    @property
    def _window(self) -> tuple[int, int]:
        return round(self.behind_seconds / FRAME_SECONDS), round(self.ahead_seconds / FRAME_SECONDS)

    def detect(self, level_db: Array, voice_level_db: Array | None = None) -> Array:
        """A flag for each frame, from its level in the band that every channel carries."""
        # Digital silence, and the frames that overlap it, say nothing about the noise floor.
        near_silence, reach = _near_silence(level_db), self._window

        def above_floor(smooth: Array) -> Array:
            return np.asarray(
                smooth + sliding_max(np.where(near_silence, -np.inf, -smooth), *reach)
            )

        smooth = sliding_mean(level_db, 2, 2)
        clear = above_floor(smooth) > self.above_floor_db
        if self.voice_above_floor_db is not None and voice_level_db is not None:
            clear |= above_floor(sliding_mean(voice_level_db, 2, 2)) > self.voice_above_floor_db
        return np.asarray(clear & (smooth > sliding_max(smooth, *reach) - self.below_peak_db))

    def with_fringe(self, is_speech: Array, level_db: Array) -> Array:
        if not (self.fringe_seconds and is_speech.any()):
            return is_speech
        frames = round(self.fringe_seconds / FRAME_SECONDS)
        is_near = sliding_max(is_speech, frames, frames) > 0
        is_audible = level_db > sliding_max(level_db, *self._window) - _FRINGE_RANGE_DB
        return np.asarray(is_speech | is_near & is_audible & ~_near_silence(level_db))


def _near_silence(level_db: Array) -> Array:
    silent = level_db <= SILENCE_DB
    return sliding_max(silent, _SILENCE_MARGIN, _SILENCE_MARGIN) > 0 if silent.any() else silent
