"""Stretches of a recording, each then treated as a segment that a user might bring."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from brevox.core.arrays import Array
from brevox.features import Speech
from brevox.features.spectral import FRAME_SECONDS
from brevox.recipe.plan import Cuts
from brevox.training.copies import seeded
from brevox.training.corpus import Bundle, Take, read_frames

Cutter: TypeAlias = Callable[[Array, np.random.Generator], list[slice]]
"""From a recording's speech flags to stretches of its frames."""

_BATCH_SECONDS = 1500


def random_cut(is_speech: Array, seconds: float, rng: np.random.Generator) -> slice:
    """A random contiguous stretch that holds `seconds` of speech, or all there is."""
    spoken = np.flatnonzero(is_speech)
    length = min(len(spoken), max(1, round(seconds / FRAME_SECONDS)))
    first = rng.integers(len(spoken) - length + 1)
    return slice(int(spoken[first]), int(spoken[first + length - 1]) + 1)


def whole_and_cuts(cuts: Cuts) -> Cutter:
    def cut(is_speech: Array, rng: np.random.Generator) -> list[slice]:
        available = np.count_nonzero(is_speech) * FRAME_SECONDS
        lengths = [
            seconds * cuts.spread ** rng.uniform(-1, 1)
            for seconds in cuts.seconds
            for _ in range(min(cuts.count, int(available / seconds)))
        ]
        shorter = [random_cut(is_speech, length, rng) for length in lengths if length < available]
        return [slice(0, len(is_speech)), *shorter]

    return cut


def most_stretches(cuts: Cuts, speech_seconds: float) -> int:
    """No fewer than `whole_and_cuts` makes."""
    return 1 + sum(min(cuts.count, int(speech_seconds / seconds)) for seconds in cuts.seconds)


def pieces(seconds: float | None) -> Cutter:
    """Tile the recording with stretches of about `seconds` of speech."""

    def cut(is_speech: Array, _: np.random.Generator) -> list[slice]:
        spoken = np.flatnonzero(is_speech)
        count = 1 if seconds is None else max(1, round(len(spoken) * FRAME_SECONDS / seconds))
        inner = spoken[np.arange(1, count) * len(spoken) // count].tolist()
        return [slice(*edges) for edges in pairwise([0, *inner, len(is_speech)])]

    return cut


def batches(takes: Sequence[Take]) -> list[list[Take]]:
    """Groups with enough speech for efficient matrix products, and little enough for memory."""
    groups: list[list[Take]] = []
    room = 0.0
    for take in takes:
        if room <= 0:
            groups.append([])
            room = _BATCH_SECONDS
        groups[-1].append(take)
        room -= max(take.speech_seconds, _BATCH_SECONDS / 256)
    return groups


def cut_takes(bundle: Bundle, cutter: Cutter, seed: int) -> Iterator[tuple[Take, int, Speech]]:
    """Each stretch, numbered within its take, with its speech found from the stretch alone."""
    analyser = bundle.analyser
    for take, name in zip(bundle.takes, bundle.names, strict=True):
        whole = analyser.speech(read_frames(take, analyser, bundle.workspace))
        rng = seeded(seed, name, take.speed, take.channel, take.speech_seconds)
        for number, stretch in enumerate(cutter(whole.is_speech, rng)):
            frames = whole.frames[stretch]
            speech = whole if len(frames) == len(whole.frames) else analyser.speech(frames)
            if speech.seconds >= bundle.min_speech_seconds:
                yield take, number, speech
