"""A trained model: audio in, embeddings and likelihood ratios out."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from brevox.audio import Source
from brevox.backend import score_trials
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.parallel import blocks
from brevox.core.segment import Segment
from brevox.core.stage import Settings, Stage
from brevox.formats import model_file
from brevox.model.embedding import Embedded, embed_segments, embed_sources
from brevox.model.verification import Verification, log_odds
from brevox.recipe import Recipe

_CALIBRATION_BLOCK = 1 << 16


class Population(Settings, frozen=True, kw_only=True):
    """The speakers that a model was trained and calibrated on."""

    speakers: int
    recordings: int
    speech_hours: float


class Model(Stage, kw_only=True):
    name: str
    recipe: Recipe
    """With every stage fitted."""
    population: Population
    embeddings_from: str | None = None
    """For a model without an extractor, the fingerprint in its training embeddings."""

    def save(self, path: PathLike) -> None:
        model_file.save(path, self)

    @cached_property
    def extractor_fingerprint(self) -> str | None:
        """Equal for models whose embeddings can be mixed."""
        recipe = self.recipe
        if not recipe.extractors:
            return self.embeddings_from
        content = model_file.to_bytes((recipe.framing, recipe.vad, recipe.extractors))
        return hashlib.sha256(content).hexdigest()[:16]

    def embed(self, *sources: Source, channel: int | None = None) -> Embeddings:
        """An embedding of each path, open file or (samples, rate)."""
        if not sources:
            raise InputError("no audio was given")
        return embed_sources(self.recipe, sources, channel)

    def embed_segments(self, segments: Sequence[Segment]) -> Embedded:
        return embed_segments(self.recipe, segments)

    def score(self, embeddings: Embeddings, enrol_rows: ArrayLike, test_rows: ArrayLike) -> Array:
        """The LLR of row `enrol_rows[i]` against row `test_rows[i]`, for each trial i."""
        side, qualities = self.recipe.backend.prepare(embeddings), embeddings.qualities
        enrol, test = np.asarray(enrol_rows), np.asarray(test_rows)
        llrs = score_trials(side, side, enrol, test)
        for part in blocks(len(llrs), _CALIBRATION_BLOCK):
            sides = qualities[enrol[part]], qualities[test[part]]
            llrs[part] = self.recipe.calibrator.transform(llrs[part], *sides)
        return llrs

    def verify(
        self, enrol: Source | list[Source], test: Source, *, prior: float = 0.5
    ) -> Verification:
        """Compare `test` with one recording of a known speaker, or with a list of them."""
        both = self.embed(*(enrol if isinstance(enrol, list) else [enrol]), test)
        known, questioned = both[:-1], both[-1:]
        backend = self.recipe.backend
        score = backend.prepare(known, np.zeros(len(known), int)).pairs(backend.prepare(questioned))
        pooled = Qualities(known.qualities.seconds.sum(keepdims=True))
        llr = float(self.recipe.calibrator.transform(score, pooled, questioned.qualities)[0])
        return Verification(
            llr=llr,
            decision="same" if llr + log_odds(prior) > 0 else "different",
            enrol_seconds=float(pooled.seconds[0]),
            test_seconds=float(questioned.qualities.seconds[0]),
            model=self.name,
            warnings=[],
        )
