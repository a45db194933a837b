"""A trained model: audio in, embeddings and likelihood ratios out."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from brevox.audio import Source
from brevox.backend import score_trials
from brevox.calibration.bounds import Bounds
from brevox.calibration.familiarity import Familiarity
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.parallel import blocks, parallel_map
from brevox.core.segment import Segment
from brevox.core.stage import Settings, Stage
from brevox.formats import model_file
from brevox.model.comparison import Comparison
from brevox.model.embedding import Embedded, embed_segments, embed_sources
from brevox.model.enrolment import distinct_rows, is_same_audio, pooled_qualities
from brevox.model.validation import Validation
from brevox.model.verification import Verification, log_odds
from brevox.recipe import Recipe

_CALIBRATION_BLOCK = 1 << 14


class Population(Settings, frozen=True, kw_only=True):
    """The speakers that a model was trained and calibrated on."""

    groups: dict[str, int]
    """The speakers in each impostor group, such as each sex; one unnamed group without any."""
    recordings: int
    speech_hours: float


class Model(Stage, kw_only=True):
    name: str
    recipe: Recipe
    """With every stage fitted."""
    bounds: Bounds
    familiarity: Familiarity
    population: Population
    validation: Validation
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
        familiar = self.familiarity.transform(embeddings)

        def calibrate(part: slice) -> None:
            left, right = enrol[part], test[part]
            fitted = self.recipe.calibrator.transform(llrs[part], qualities[left], qualities[right])
            llrs[part] = self._tempered(fitted, familiar[left] * familiar[right])

        list(parallel_map(calibrate, blocks(len(llrs), _CALIBRATION_BLOCK)))
        return llrs

    def compare(self, enrol: Embeddings, test: Embeddings) -> Comparison:
        """One test embedding against the pooled embeddings of one speaker."""
        if len(test) != 1:
            raise InputError(f"a comparison takes one test embedding, not {len(test)}")
        backend, centre = self.recipe.backend, self.familiarity.mean_
        kept = enrol[distinct_rows(enrol, centre)]
        score = backend.prepare(kept, np.zeros(len(kept), int)).pairs(backend.prepare(test))
        qualities = pooled_qualities(kept.qualities)
        fitted = self.recipe.calibrator.transform(score, qualities, test.qualities)
        familiar = self.familiarity.transform(kept).min(), self.familiarity.transform(test)[0]
        return Comparison(
            llr=float(self._tempered(fitted, familiar[0] * familiar[1])[0]),
            unbounded_llr=float(fitted[0]),
            enrol=qualities,
            test=test.qualities,
            enrol_familiarity=float(familiar[0]),
            test_familiarity=float(familiar[1]),
            repeated_enrolments=len(enrol) - len(kept),
            test_is_enrolled=bool(is_same_audio(enrol.vectors, test.vectors, centre).any()),
        )

    def verify(
        self, enrol: Source | list[Source], test: Source, *, prior: float = 0.5
    ) -> Verification:
        """Compare `test` with one recording of a known speaker, or with a list of them."""
        both = self.embed(*(enrol if isinstance(enrol, list) else [enrol]), test)
        comparison = self.compare(both[:-1], both[-1:])
        return Verification(
            llr=comparison.llr,
            decision="same" if comparison.llr + log_odds(prior) > 0 else "different",
            enrol_seconds=float(comparison.enrol.seconds[0]),
            test_seconds=float(comparison.test.seconds[0]),
            model=self.name,
            warnings=[],
        )

    def _tempered(self, llrs: Array, familiarity: Array) -> Array:
        return np.asarray(self.bounds.apply(llrs) * familiarity)
