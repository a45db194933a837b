"""Reading segments: short ones are held whole, and long ones summed as they go by."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from brevox.audio import Piece
from brevox.core.arrays import Array
from brevox.features import Analyser, Speech
from brevox.features.spectral import FRAME_SECONDS
from brevox.model.accumulator import Accumulator, adds_up
from brevox.recipe import Recipe

LONG_FRAMES = 60_000
_STRETCH_FRAMES = 12_000


@dataclass(frozen=True)
class Heard:
    content: Speech | Accumulator
    seconds: float
    speech_seconds: float


def hear(
    recipe: Recipe, analyser: Analyser, pieces: Iterable[Piece]
) -> Iterator[tuple[int, Heard]]:
    """Each span's index and speech, as it ends."""
    sums: dict[int, Accumulator] = {}
    held: dict[int, list[Array]] = {}
    lengths = Counter[int]()
    for span, frames, is_last in analyser.analyse_stretches(pieces):
        held.setdefault(span, []).append(frames)
        lengths[span] += len(frames)
        if span not in sums and lengths[span] > LONG_FRAMES and adds_up(recipe):
            sums[span] = Accumulator(recipe)
        if span in sums and (is_last or sum(map(len, held[span])) >= _STRETCH_FRAMES):
            sums[span].push(np.concatenate(held.pop(span)))
        if not is_last:
            continue
        seconds = lengths.pop(span) * FRAME_SECONDS
        if total := sums.pop(span, None):
            yield span, Heard(total, seconds, total.speech_frames * FRAME_SECONDS)
        else:
            speech = analyser.speech(np.concatenate(held.pop(span)))
            yield span, Heard(speech, seconds, speech.seconds)
