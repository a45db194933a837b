"""One channel of a block or the mix of all, and whether they may be mixed."""

from bisect import bisect_left, bisect_right

import numpy as np

from brevox.audio.blocks import Block
from brevox.core.arrays import Array
from brevox.core.errors import InputError

_FRAME_SECONDS, _STEP_SECONDS = 0.1, 1 / 8000
_SILENCE_DB = -200.0
# A channel has the floor while it is this far above its own noise and above another channel.
_ABOVE_NOISE_DB, _ABOVE_OTHER_DB = 10.0, 9.0
_LEAST_SECONDS, _LEAST_SHARE = 0.2, 0.03


def mono(block: Block, channel: int | None, name: str) -> Array:
    samples = block.samples
    if channel is not None and not 0 <= channel < len(samples):
        raise InputError(
            f"{name} has {len(samples)} channel(s), counted from 0, so no channel {channel}"
        )
    if channel is not None or len(samples) == 1:
        return np.ascontiguousarray(samples[channel or 0])
    # A channel wired in opposite phase would cancel the speech, so turn it over.
    centred = np.ascontiguousarray(samples)
    centred = centred - centred.mean(axis=1, keepdims=True)
    energy = np.linalg.vector_norm(centred, axis=1)
    loudest = energy.argmax()
    inverted = centred @ centred[loudest] < -0.5 * energy * energy[loudest]
    # The first channel keeps its sign, so that the mix does not flip from block to block.
    signs = np.where(inverted == inverted[0], 1, -1)
    mix: Array = (signs / len(samples)).astype(np.float32) @ samples
    return mix


class Talkers:
    """Follows the channels' levels, to tell a call's two sides from one talker in stereo.

    One talker keeps much the same balance between the channels, and a channel without a talker
    stays at its noise. Only two talkers let each of two channels far outdo the other at times.
    """

    def __init__(self, name: str) -> None:
        self._name, self._seconds = name, 0.0
        self._levels: list[Array] = []
        self._starts: list[float] = []
        self._unframed = np.empty((0, 0), np.float32)

    def hear(self, block: Block) -> None:
        samples, size = block.samples, round(_FRAME_SECONDS * block.rate)
        self._seconds += samples.shape[1] / block.rate
        if len(samples) == 1:
            return
        if len(samples) == len(self._unframed):
            samples = np.hstack([self._unframed, samples])
        else:
            self._levels, self._starts = [], []
        count = samples.shape[1] // size
        frames = np.ascontiguousarray(samples[:, : count * size]).reshape(len(samples), count, size)
        self._unframed = samples[:, count * size :]
        if not count:
            return
        # Differences leave out DC and hum, and the low notes that a room favours unevenly.
        lag = max(round(_STEP_SECONDS * block.rate), 1)
        steps = frames[..., lag:] - frames[..., :-lag]
        power = np.vecdot(steps, steps) / size
        self._levels.append(10 * np.log10(power + 10 ** (_SILENCE_DB / 10 - 1)))
        self._starts.append(self._seconds - samples.shape[1] / block.rate)

    def refusal(self, start: float = 0.0, end: float | None = None) -> InputError | None:
        """Why the channels must not be mixed between these times, if they must not."""
        end = self._seconds if end is None else end
        first = max(bisect_right(self._starts, start) - 1, 0)
        if not (heard := self._levels[first : bisect_left(self._starts, end)]):
            return None
        since, until = (
            round(max(time - self._starts[first], 0) / _FRAME_SECONDS) for time in (start, end)
        )
        if not (pair := _rivals(np.hstack(heard)[:, since:until])):
            return None
        return InputError(
            f"{self._name}: channels {pair[0]} and {pair[1]} hold different talkers; choose one "
            "with `channel` (--channel N, or a manifest's column), or with `enrol_channel` "
            "(--enrol-channel N) for the known side of a comparison"
        )


def _rivals(levels: Array) -> tuple[int, int] | None:
    """Two channels that each have the floor for a while, from (channels, frames) in dB."""
    loudest, leads, busy = levels.argmax(axis=0), np.zeros((len(levels),) * 2, int), 0
    for channel, own in enumerate(levels):
        if len(sounding := own[own > _SILENCE_DB]):
            speaks = (loudest == channel) & (own > np.quantile(sounding, 0.1) + _ABOVE_NOISE_DB)
            leads[channel] = (levels[:, speaks] < own[speaks] - _ABOVE_OTHER_DB).sum(axis=1)
            busy += int(speaks.sum())
    mutual = np.minimum(leads, leads.T)
    if mutual.max() < max(round(_LEAST_SECONDS / _FRAME_SECONDS), _LEAST_SHARE * busy):
        return None
    return divmod(int(mutual.argmax()), len(levels))
