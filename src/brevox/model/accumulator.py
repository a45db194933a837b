"""The embedding of a recording of any length, in bounded memory."""

from dataclasses import replace

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.extractors import IvectorExtractor
from brevox.extractors.base import join_vectors
from brevox.extractors.ubm import BaumWelch
from brevox.features.running import Features, RunningSpeech, looks_a_bounded_way
from brevox.recipe import Recipe

STREAM_IDS = np.array(["the stream"])
_SETTLING_FRAMES = 100


def adds_up(recipe: Recipe) -> bool:
    """Whether an `Accumulator` can stand in for the whole recording."""
    are_ivectors = all(isinstance(one, IvectorExtractor) for one in recipe.all_extractors)
    return are_ivectors and looks_a_bounded_way(recipe.analyser)


class Accumulator:
    """Adds settled frames to Baum-Welch statistics, so its costs do not grow."""

    least_growth = 0.0

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._speech = recipe, RunningSpeech(recipe.analyser)
        self._extractors = [one for one in recipe.extractors if isinstance(one, IvectorExtractor)]
        self._settled = [BaumWelch(np.zeros(1), np.zeros(1)) for _ in self._extractors]

    @property
    def speech_frames(self) -> int:
        return self._speech.speech_frames

    def push(self, frames: Array) -> None:
        self._speech.push(frames)
        if self._speech.overdue_frames >= _SETTLING_FRAMES:
            self._settled = self._with(self._speech.settle())

    def embed(self) -> Embeddings:
        features, measures = self._speech.rest()
        vectors = [
            extractor.transform(
                BaumWelch(total.counts.astype(np.float32), total.sums.astype(np.float32))
            )
            for extractor, total in zip(self._extractors, self._with(features), strict=True)
        ]
        qualities = measures.qualities()
        if check := self._recipe.speech_check:
            qualities = replace(qualities, speechlikeness=check.transform([measures], qualities))
        return Embeddings(join_vectors(self._recipe.extractors, vectors), qualities, STREAM_IDS)

    def _with(self, features: Features) -> list[BaumWelch]:
        if not any(map(len, features.values())):
            return self._settled
        added = (_statistics(extractor, features) for extractor in self._extractors)
        return [
            BaumWelch(old.counts + new.counts, old.sums + new.sums)
            for old, new in zip(self._settled, added, strict=True)
        ]


def _statistics(extractor: IvectorExtractor, features: Features) -> BaumWelch:
    return extractor.align([[features[one]] for one in extractor.front_ends]).in_numpy()
