"""Any source as a run of (channels, samples) blocks at its own rate."""

import io
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from brevox.audio.blocks import BLOCK_SAMPLES, MAX_CHANNELS, Block, check_rate, to_unit_scale
from brevox.audio.headers import HEAD_BYTES, Headerless, headerless
from brevox.audio.mending import mend
from brevox.audio.plain_wav import decode_plain_wav
from brevox.audio.shorten import decode_shortened, is_shortened_mu_law
from brevox.audio.view import View
from brevox.core.errors import InputError, UnreadableAudio
from brevox.core.files import PathLike

log = logging.getLogger(__name__)

Source: TypeAlias = PathLike | BinaryIO | tuple[ArrayLike, int]
"""A path, an open binary file (read from its start, if it can seek), or (samples, sample rate)."""

# Floats may overshoot ±1 a little. Far beyond it they were meant as integers, or are not sound.
SUSPECT_PEAK, MAX_PEAK = 16.0, 2.0**31


def describe(source: Source) -> str:
    """What to call the source in a message."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return str(getattr(source, "name", "the audio"))


def decode(source: Source) -> Iterator[Block]:
    name, loudest = describe(source), 0.0
    for block in _open(source):
        check_rate(block.rate, name)
        peak = 1.0 if block.is_in_range else float(max(block.samples.max(), -block.samples.min()))
        if not np.isfinite(peak):
            raise UnreadableAudio(f"{name}: some samples are NaN or infinite")
        if peak > MAX_PEAK:
            raise UnreadableAudio(f"{name}: samples reach {peak:.3g}; scale them to within ±1")
        if loudest <= SUSPECT_PEAK < peak:
            log.warning("%s: samples reach %.0f, but floats should lie within ±1", name, peak)
        loudest = max(loudest, peak)
        yield block


def _open(source: Source) -> Iterator[Block]:
    if isinstance(source, np.ndarray | list):
        raise InputError("an array needs its sample rate: pass (samples, rate)")
    if isinstance(source, tuple):
        if len(source) == 2 and isinstance(source[1], int | float | np.number):
            return _split_array(*source)
    elif isinstance(source, str | os.PathLike) or (
        hasattr(source, "read") and not isinstance(source, io.TextIOBase)
    ):
        return _decode_file(source)
    raise InputError(
        f"cannot read audio from this {type(source).__name__}; "
        "pass a path, an open binary file or (samples, rate)"
    )


def _split_array(samples: ArrayLike, rate: int) -> Iterator[Block]:
    array = np.atleast_2d(samples)
    if array.dtype.kind not in "iuf" or array.ndim != 2 or min(array.shape) > MAX_CHANNELS:
        raise InputError(
            f"audio must be numbers shaped (samples,) or with up to {MAX_CHANNELS} channels, "
            f"not {array.dtype} {array.shape}"
        )
    if array.dtype.kind != "f" and array.itemsize == 8:
        # Python's integers arrive as these, and would all be scaled to silence.
        raise InputError("64-bit integers have no known full scale; pass int16, int32 or floats")
    if array.shape[0] > array.shape[1]:
        array = array.T
    for start in range(0, array.shape[1] if array.size else 0, BLOCK_SAMPLES):
        yield Block(to_unit_scale(array[:, start : start + BLOCK_SAMPLES]), rate)


@contextmanager
def opened(source: PathLike | BinaryIO) -> Iterator[BinaryIO]:
    """The source as a file, whose every failure is refused under its name."""
    try:
        is_path = isinstance(source, str | os.PathLike)
        with Path(describe(source)).open("rb") if is_path else nullcontext(source) as file:
            yield cast(BinaryIO, file)
    except OSError as error:
        raise UnreadableAudio(f"{describe(source)}: {error.strerror or error}") from error


def _decode_file(source: PathLike | BinaryIO) -> Iterator[Block]:
    with opened(source) as file:
        yield from decode_stream(file, describe(source))


def decode_stream(
    file: BinaryIO, name: str, raw: Headerless | None = None, *, promptly: bool = False
) -> Iterator[Block]:
    """Unchecked blocks of an open file or pipe. `promptly` yields each packet as it arrives."""
    view = View(file, name)
    if not (raw := headerless(name, view.peek(0, HEAD_BYTES), raw)):
        mend(view)
        if not promptly and (blocks := decode_plain_wav(view)):
            return blocks
        if is_shortened_mu_law(head := view.peek(0, HEAD_BYTES)) and view.seekable():
            return decode_shortened(cast(BinaryIO, view), head, name)
    # PyAV is slow to import, and work on arrays, embeddings or plain WAV does without it.
    from brevox.audio.containers import decode_container

    return decode_container(view, raw, promptly=promptly)
