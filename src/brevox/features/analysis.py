"""From samples to the speech of a segment, for several front ends at once.

The work has two halves. `analyse` describes each frame by itself, so it runs on a stream and
any stretch of its result is the analysis of that stretch of audio. `speech` does all that
depends on the segment: finding the speech, measuring it, and normalising.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import msgspec
import numpy as np

from brevox.audio import Piece, Source, Span, read_spans
from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.features.front_end import FrontEnd
from brevox.features.levels import (
    band_count,
    band_levels,
    bandwidth_and_snr,
    narrowness,
    telephone_mask,
    voice_band_level,
)
from brevox.features.spectral import FRAME_SECONDS, Fbank, Framing, Mfcc, Spectra
from brevox.features.texture import texture
from brevox.features.vad import EnergyVad, RelativeVad


@dataclass(frozen=True)
class Speech:
    """One segment's analysis, with its speech found."""

    analyser: "Analyser"
    frames: Array
    is_speech: Array

    @property
    def seconds(self) -> float:
        return int(np.count_nonzero(self.is_speech)) * FRAME_SECONDS

    def qualities(self) -> Qualities:
        levels = self.frames[:, self.analyser.level_columns]
        bandwidth_hz, snr_db = bandwidth_and_snr(levels, self.is_speech)
        return Qualities(np.array([self.seconds]), np.array([bandwidth_hz]), np.array([snr_db]))

    def texture(self) -> Array:
        return texture(self.frames[:, self.analyser.level_columns], self.is_speech)

    def features(self, front_end: FrontEnd) -> Array:
        columns = self.analyser.static_columns[front_end.static]
        static = self.frames[:, columns]
        if self._narrowness is not None:
            trimmed = self.frames[:, self.analyser.static_width :][:, columns]
            static = static + self._narrowness * (trimmed - static)
        return front_end.finish(static, self.is_speech)

    @cached_property
    def _narrowness(self) -> Array | None:
        if not self.analyser.standard_telephone or len(self.frames) == 0:
            return None
        shares = narrowness(self.frames[:, self.analyser.level_columns])
        return shares[:, None].astype(np.float32) if shares.any() else None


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
            for static, widest in self._widest.items()
        }

    @cached_property
    def _widest(self) -> dict[Fbank, Fbank]:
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
    def _computed(self) -> list[Fbank]:
        return list(dict.fromkeys(self._widest.values()))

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

    def analyse_pieces(self, pieces: Iterable[Piece]) -> Iterator[tuple[int, Array]]:
        """Each span's index and analysis, as it ends. The samples are never held whole."""
        done: dict[int, list[Array]] = {}
        left_over: dict[int, Array] = {}
        for span, samples, is_last in pieces:
            if span in left_over:
                samples = np.concatenate([left_over.pop(span), samples])
            frames = self.analyse(samples)
            done.setdefault(span, []).append(frames)
            if is_last:
                yield span, np.concatenate(done.pop(span))
            else:
                left_over[span] = samples[len(frames) * self.framing.shift :]

    def speech(self, frames: Array) -> Speech:
        if len(frames) == 0:
            return Speech(self, frames, np.zeros(0, bool))
        frames = frames.astype(np.float32, copy=False)
        if isinstance(self.vad, EnergyVad):
            return Speech(self, frames, self.vad.detect(frames[:, 0]))
        levels = frames[:, self.level_columns]
        return Speech(self, frames, self.vad.detect(levels[:, 0], voice_band_level(levels)))

    def _describe(self, spectra: Spectra) -> Array:
        views = [spectra]
        if self.standard_telephone:
            views.append(spectra._replace(power=spectra.power * telephone_mask(self.framing)))
        statics = (one.describe(view, self.framing) for view in views for one in self._computed)
        return np.column_stack([spectra.log_energy, band_levels(spectra, self.framing), *statics])
