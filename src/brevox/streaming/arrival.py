"""Chunks from a file, or from a pipe packet by packet as they arrive."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from brevox.audio.blocks import MAX_CHANNELS, check_rate
from brevox.audio.headers import Headerless
from brevox.audio.live import read_live
from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.model import Model

ENCODINGS = ("s16le", "s16be", "s24le", "s32le", "f32le", "u8", "mulaw", "alaw")


@dataclass(frozen=True)
class RawPcm:
    """The format of samples that have no header."""

    rate: int
    encoding: str = "s16le"
    channels: int = 1

    def __post_init__(self) -> None:
        check_rate(self.rate, "the raw audio")
        if self.encoding not in ENCODINGS:
            raise InputError(f"no encoding {self.encoding!r}; choose from {', '.join(ENCODINGS)}")
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise InputError(f"raw audio has 1 to {MAX_CHANNELS} channels, not {self.channels}")


def read_chunks(
    model: Model,
    source: PathLike | BinaryIO,
    *,
    channel: int | None = None,
    raw: RawPcm | None = None,
) -> Iterator[Array]:
    """Mono chunks at the model's rate, `model.recipe.framing.sample_rate`."""
    analyser = model.recipe.analyser
    return read_live(
        source,
        analyser.framing.sample_rate,
        channel=channel,
        raw=Headerless(raw.encoding, raw.rate, raw.channels) if raw else None,
        full_band=analyser.full_band,
    )
