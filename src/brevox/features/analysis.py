"""From samples to the speech of a segment, for several front ends at once.

The work has two halves. `analyse` describes each frame by itself, so it runs on a stream and
any stretch of its result is the analysis of that stretch of audio. `speech` does all that
depends on the segment: finding the speech, measuring it, and normalising.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import msgspec
import numpy as np

from brevox.audio import Piece, Source, Span, read_spans
from brevox.core.arrays import Array, single_precision
from brevox.core.devices import to_numpy
from brevox.core.embeddings import Qualities
from brevox.features.deltas import derivatives
from brevox.features.front_end import FrontEnd, SharedColumns
from brevox.features.levels import (
    band_count,
    band_levels,
    bandwidth_and_snr,
    narrowness,
    noise_rank,
    sounding_levels,
    speech_power,
    telephone_mask,
    voice_band_level,
)
from brevox.features.spectral import FRAME_SECONDS, Fbank, Framing, Mfcc, Spectra
from brevox.features.texture import texture, texture_sums
from brevox.features.vad import EnergyVad, RelativeVad

# Each call of `analyse` costs as much as some fifty frames.
_LEAST_FRAMES_AT_ONCE = 500


@dataclass(frozen=True)
class Speech:
    """One segment's analysis, with its speech found."""

    analyser: "Analyser"
    frames: Array
    is_speech: Array
    is_described: Array
    """The frames that features cover: the speech, and any fringe around it."""
    # Not cached properties: before Python 3.12 those hold one lock for all instances.
    _shared: dict[Fbank, SharedColumns] = field(default_factory=dict, init=False, repr=False)
    _narrowness: list[Array] = field(default_factory=list, init=False, repr=False)

    @property
    def seconds(self) -> float:
        return int(np.count_nonzero(self.is_speech)) * FRAME_SECONDS

    @property
    def levels(self) -> Array:
        return self.frames[:, self.analyser.level_columns]

    def qualities(self) -> Qualities:
        sounding = sounding_levels(self.levels, self.is_speech)
        rank = noise_rank(len(sounding))
        return measure_qualities(
            int(np.count_nonzero(self.is_speech)),
            speech_power(self.levels, self.is_speech),
            np.partition(sounding, rank, axis=0)[rank],
        )

    def texture(self) -> Array:
        return texture(texture_sums(self.levels, self.is_speech))

    def features(self, front_end: FrontEnd) -> Array:
        """The normalised speech frames, for one of the analyser's front ends."""
        return self.shared_columns(self.analyser.widest[front_end.static]).features(front_end)

    def shared_columns(self, static: Fbank) -> SharedColumns:
        """Deltas are taken before the pauses are dropped."""
        if static not in self._shared:
            orders = derivatives(self._static(static), self.analyser.derivative_counts[static])
            spoken = self.is_described.nonzero()[0]
            self._shared[static] = SharedColumns([order.take(spoken, axis=0) for order in orders])
        return self._shared[static]

    def _static(self, static: Fbank) -> Array:
        columns = self.analyser.static_columns[static]
        plain = self.frames[:, columns]
        if not self.analyser.standard_telephone or len(plain) == 0:
            return plain
        if not self._narrowness:
            self._narrowness.append(narrowness(self.levels).astype(np.float32)[:, None])
        shares, trimmed = self._narrowness[0], self.frames[:, self.analyser.static_width :]
        return np.asarray(plain + shares * (trimmed[:, columns] - plain)) if shares.any() else plain


def measure_qualities(speech_frames: int, power: Array, noise_db: Array) -> Qualities:
    """`power` is summed over the speech frames."""
    measured = speech_frames * FRAME_SECONDS, *bandwidth_and_snr(power / speech_frames, noise_db)
    return Qualities(*np.array(measured)[:, None])


@dataclass(frozen=True)
class Analyser:
    framing: Framing
    vad: RelativeVad | EnergyVad
    front_ends: Sequence[FrontEnd]
    standard_telephone: bool = False
    """Trim narrow-band audio to the band that every telephone line passes. Otherwise the edges
    of a line mark the features, and strangers on lines of one kind sound alike."""
    keeps_samples: bool = False
    """End each row with the samples from its frame's start to the next's, so that a stretch of
    rows also holds its audio."""
    full_band: bool = False
    """Resample so as to keep the top of the band; see `read_spans`."""

    @property
    def settings(self) -> tuple[object, ...]:
        """All that `analyse` and `speech` depend on."""
        settings = self.framing, self.vad, list(self.static_columns), self.standard_telephone
        options = self.keeps_samples, self.full_band
        # Left out when off, so that i-vector models keep their fingerprints.
        return (*settings, *options) if any(options) else settings

    @cached_property
    def level_columns(self) -> slice:
        return slice(1, 2 + band_count(self.framing))

    @cached_property
    def static_columns(self) -> dict[Fbank, slice]:
        edges = accumulate((one.width for one in self._computed), initial=self.level_columns.stop)
        starts = dict(zip(self._computed, edges, strict=False))
        return {
            static: slice(starts[widest], starts[widest] + static.width)
            for static, widest in self.widest.items()
        }

    @cached_property
    def widest(self) -> dict[Fbank, Fbank]:
        """Cepstra that differ only in number are the first columns of the most numerous."""

        def covers(wide: Fbank, static: Fbank) -> bool:
            if not (isinstance(wide, Mfcc) and isinstance(static, Mfcc)):
                return wide == static
            return (
                msgspec.structs.replace(wide, cepstra=min(static.cepstra, wide.cepstra)) == static
            )

        statics = [front_end.static for front_end in self.front_ends]
        widest_first = sorted(statics, key=lambda static: -static.width)
        return {one: next(wide for wide in widest_first if covers(wide, one)) for one in statics}

    @cached_property
    def derivative_counts(self) -> dict[Fbank, int]:
        """For each kind of static feature that is computed, the most that a front end takes."""
        return {
            wide: max(len(one.deltas) for one in self.front_ends if self.widest[one.static] == wide)
            for wide in self._computed
        }

    @cached_property
    def _computed(self) -> list[Fbank]:
        return list(dict.fromkeys(self.widest.values()))

    @cached_property
    def sample_columns(self) -> slice:
        start = self.level_columns.stop + self.static_width * (1 + self.standard_telephone)
        return slice(start, start + self.framing.shift * self.keeps_samples)

    @cached_property
    def width(self) -> int:
        return int(self.sample_columns.stop)

    @cached_property
    def static_width(self) -> int:
        return sum(static.width for static in self._computed)

    def read(self, source: Source, spans: Sequence[Span]) -> Iterator[Piece]:
        """The samples of each span, as `analyse_pieces` takes them."""
        return read_spans(source, self.framing.sample_rate, spans, full_band=self.full_band)

    def analyse(self, samples: Array) -> Array:
        """A row for each frame: log energy, band levels, then each front end's static features."""
        frames, shift = self.framing.apply(samples, self._describe), self.framing.shift
        if not self.keeps_samples:
            return frames
        steps = np.asarray(samples[: len(frames) * shift], np.float32).reshape(-1, shift)
        return np.hstack([frames, steps])

    def analyse_stretches(self, pieces: Iterable[Piece]) -> Iterator[tuple[int, Array, bool]]:
        """A span's index, its next frames, and whether they are its last."""
        waiting: dict[int, Array] = {}
        for span, samples, is_last in pieces:
            if span in waiting:
                samples = np.concatenate([waiting.pop(span), samples])
            if is_last or len(samples) >= _LEAST_FRAMES_AT_ONCE * self.framing.shift:
                frames = self.analyse(samples)
                yield span, frames, is_last
                samples = samples[len(frames) * self.framing.shift :]
            if not is_last:
                waiting[span] = samples

    def analyse_pieces(self, pieces: Iterable[Piece]) -> Iterator[tuple[int, Array]]:
        """Each span's index and analysis, as it ends. The samples are never held whole."""
        done: dict[int, list[Array]] = {}
        for span, frames, is_last in self.analyse_stretches(pieces):
            done.setdefault(span, []).append(frames)
            if is_last:
                yield span, np.concatenate(done.pop(span))

    def speech(self, frames: Array) -> Speech:
        if len(frames) == 0:
            return Speech(self, frames, np.zeros(0, bool), np.zeros(0, bool))
        frames = single_precision(frames)
        if isinstance(self.vad, EnergyVad):
            is_speech = self.vad.detect(frames[:, 0])
            return Speech(self, frames, is_speech, is_speech)
        levels = frames[:, self.level_columns]
        is_speech = self.vad.detect(levels[:, 0], voice_band_level(levels))
        return Speech(self, frames, is_speech, self.vad.with_fringe(is_speech, levels[:, 0]))

    def _describe(self, spectra: Spectra) -> Array:
        spectra = Spectra(*map(to_numpy, spectra))
        views = [spectra]
        if self.standard_telephone:
            views.append(spectra._replace(power=spectra.power * telephone_mask(self.framing)))
        statics = (one.describe(view, self.framing) for view in views for one in self._computed)
        return np.column_stack([spectra.log_energy, band_levels(spectra, self.framing), *statics])
