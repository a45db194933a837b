"""The speech, features and starting models that both sides are given."""

import wave
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import click
import numpy as np
from kaldi_files import PRIOR_OFFSET

from brevox.audio import read
from brevox.core.arrays import Array
from brevox.extractors import TotalVariability, Ubm
from brevox.features import Analyser, Framing, FrontEnd, Mfcc, RelativeVad

RATE = 16000
SEGMENT_FRAMES = 1000
RANK = 400
_FRONT_END = FrontEnd(static=Mfcc(cepstra=20), deltas=(20, 10))


@dataclass(frozen=True)
class Workload:
    scale: float
    recordings: list[Path]
    """An hour of 16-bit WAV files, the only audio that Kaldi reads."""
    segments: Array
    """(512, 1000, 50) speech frames, of which the UBM and extraction take the first few."""
    ubm: Ubm
    extractor: TotalVariability

    @classmethod
    def prepare(cls, speech: Path, folder: Path, scale: float) -> Self:
        recordings, segments = _read_speech(speech, folder, scale)
        frames = np.vstack(segments[: scaled(300, scale)])
        ubm = Ubm(components=scaled(512, scale), iterations=1).fit(frames)
        extractor = TotalVariability(rank=RANK, iterations=1).fit(ubm.transform(segments))
        extractor.loadings_[..., 0] = ubm.means_ / np.sqrt(ubm.variances_) / PRIOR_OFFSET
        # Building the derived terms is part of loading a model, which is not timed.
        extractor.transform(ubm.transform(segments[:1]))
        return cls(scale, recordings, segments, ubm, extractor)

    def first(self, count: int) -> Array:
        return self.segments[: scaled(count, self.scale)]


def scaled(count: int, scale: float) -> int:
    return max(4, round(count * scale))


def _read_speech(speech: Path, folder: Path, scale: float) -> tuple[list[Path], Array]:
    analyser = Analyser(Framing(sample_rate=RATE), RelativeVad(), [_FRONT_END])
    recordings, segments = [], []
    samples_wanted, segments_wanted = scaled(3600, scale) * RATE, scaled(512, scale)
    for path in sorted(speech.rglob("*")):
        if path.suffix not in {".wav", ".flac", ".opus"}:
            continue
        samples = read(path, RATE)
        if samples_wanted > 0:
            recordings.append(folder / f"{len(recordings)}.wav")
            _write_wav(recordings[-1], samples[:samples_wanted])
            samples_wanted -= len(samples)
        frames = analyser.speech(analyser.analyse(samples)).features(_FRONT_END)
        ends = range(SEGMENT_FRAMES, len(frames) + 1, SEGMENT_FRAMES)
        segments += [frames[end - SEGMENT_FRAMES : end] for end in ends]
        if len(segments) >= segments_wanted:
            return recordings, np.array(segments[:segments_wanted])
    raise click.ClickException(
        f"{speech} has {len(segments)} of the {segments_wanted} ten-second segments needed; "
        "add speech or lower --scale"
    )


def _write_wav(path: Path, samples: Array) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 32768).clip(-32768, 32767).astype(np.int16).tobytes())
