"""The speech, features and starting models that both sides are given."""

import wave
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import click
import numpy as np
from kaldi_files import PRIOR_OFFSET, write_extractor, write_ubm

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
    """Each part is prepared when a race first needs it."""

    speech: Path
    held_out: Path | None
    folder: Path
    scale: float

    @property
    def recordings(self) -> list[Path]:
        """An hour of 16-bit WAV files, the only audio that Kaldi reads."""
        return self._speech[0]

    @property
    def segments(self) -> Array:
        """(512, 1000, 50) speech frames, of which the UBM takes the first few."""
        return self._speech[1]

    @cached_property
    def ubm(self) -> Ubm:
        ubm = Ubm(components=scaled(512, self.scale), iterations=1).fit(np.vstack(self.first(300)))
        write_ubm(self.folder / "ubm", ubm)
        return ubm

    @cached_property
    def extractor(self) -> TotalVariability:
        ubm = self.ubm
        extractor = TotalVariability(rank=RANK, iterations=1).fit(ubm.transform(self.segments))
        extractor.loadings_[..., 0] = ubm.means_ / np.sqrt(ubm.variances_) / PRIOR_OFFSET
        # Building the derived terms is part of loading a model, which is not timed.
        extractor.transform(ubm.transform(self.segments[:1]))
        write_extractor(self.folder / "extractor", ubm, extractor)
        return extractor

    @cached_property
    def corpus(self) -> dict[str, Path]:
        """WAV files by id, which starts with the speaker and a hyphen."""
        chosen = {}
        for speaker, paths in enumerate(by_speaker(self.speech, self.scale)):
            for take, path in enumerate(paths):
                name = f"{speaker:05}-{take:04}"
                chosen[name] = self.folder / f"{name}.wav"
                write_wav(chosen[name], read(path, RATE))
        return chosen

    def first(self, count: int) -> Array:
        return self.segments[: scaled(count, self.scale)]

    @cached_property
    def _speech(self) -> tuple[list[Path], Array]:
        return _read_speech(self.speech, self.folder, self.scale)


def audio_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*")) if path.suffix in {".wav", ".flac", ".opus"}]


def by_speaker(folder: Path, scale: float) -> list[list[Path]]:
    """The recordings in each speaker's folder. A smaller scale drops those with the fewest."""
    groups = groupby(audio_files(folder), lambda path: path.relative_to(folder).parts[0])
    speakers = sorted((list(paths) for _, paths in groups), key=len, reverse=True)
    return speakers[: max(12, scaled(len(speakers), scale))]


def scaled(count: int, scale: float) -> int:
    return max(4, round(count * scale))


def _read_speech(speech: Path, folder: Path, scale: float) -> tuple[list[Path], Array]:
    analyser = Analyser(Framing(sample_rate=RATE), RelativeVad(), [_FRONT_END])
    recordings, segments = [], []
    samples_wanted, segments_wanted = scaled(3600, scale) * RATE, max(12, scaled(512, scale))
    for path in audio_files(speech):
        samples = read(path, RATE)
        if samples_wanted > 0:
            recordings.append(folder / f"{len(recordings)}.wav")
            write_wav(recordings[-1], samples[:samples_wanted])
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


def write_wav(path: Path, samples: Array) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 32768).clip(-32768, 32767).astype(np.int16).tobytes())
