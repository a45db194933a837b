"""The embedding of all that a stream has held so far."""

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.model.accumulator import STREAM_IDS, Accumulator, adds_up
from brevox.model.embedding import check_has_extractor, extract, measure
from brevox.recipe import Recipe


class Reembedder:
    """Keeps every frame, for networks and for features that depend on the whole recording."""

    least_growth = 0.2
    """Of the speech between looks, which keeps their total cost in proportion to the stream."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._analyser = recipe, recipe.analyser
        self._frames = np.empty((0, self._analyser.width), np.float32)
        self._speech = self._analyser.speech(self._frames)

    @property
    def speech_frames(self) -> int:
        return int(np.count_nonzero(self._speech.is_speech))

    def push(self, frames: Array) -> None:
        start = len(self._speech.frames)
        stop = start + len(frames)
        if stop > len(self._frames):
            self._frames = np.pad(self._frames, [(0, stop), (0, 0)])
        self._frames[start:stop] = frames
        self._speech = self._analyser.speech(self._frames[:stop])

    def embed(self) -> Embeddings:
        recipe, speeches = self._recipe, [self._speech]
        vectors = extract(recipe.all_extractors, speeches)
        return Embeddings(vectors, measure(speeches, recipe.speech_check), STREAM_IDS)


def embedder_for(recipe: Recipe) -> Accumulator | Reembedder:
    check_has_extractor(recipe)
    return Accumulator(recipe) if adds_up(recipe) else Reembedder(recipe)
