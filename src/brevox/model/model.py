"""A trained model: audio in, embeddings and likelihood ratios out."""

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from brevox.audio import Source
from brevox.backend import Cosine, score_trials
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.parallel import blocks, parallel_map
from brevox.core.segment import Segment
from brevox.core.shell import quote
from brevox.core.stage import Stage
from brevox.formats import model_file
from brevox.model.comparison import Comparison, compare, prepare_speaker
from brevox.model.embedding import Embedded, embed_segments, embed_sources
from brevox.model.parties import Parties, prepare_parties
from brevox.model.similarity import Similarity, similarity
from brevox.model.support import Support
from brevox.model.verification import Policy, Verification, decide
from brevox.recipe import Recipe

_CALIBRATION_BLOCK = 1 << 14


class Model(Stage, kw_only=True):
    name: str
    recipe: Recipe
    """With every stage fitted."""
    support: Support | None = None
    """None until the model is calibrated."""
    embeddings_from: str | None = None
    """For a model without an extractor, the fingerprint in its training embeddings."""

    def __repr__(self) -> str:
        return f"<brevox.Model {self.name!r}>"

    def save(self, path: PathLike) -> None:
        model_file.save(path, self)

    @cached_property
    def extractor_fingerprint(self) -> str | None:
        """For models whose embeddings can be mixed, these satisfy `same_extractor`."""
        recipe = self.recipe
        if recipe.pretrained:
            return recipe.pretrained.fingerprint_
        if not recipe.extractors:
            return self.embeddings_from
        content = model_file.to_bytes((recipe.analyser.settings, recipe.extractors))
        return hashlib.sha256(content).hexdigest()[:16]

    @property
    def dimensions(self) -> int:
        """Of the embeddings that this calibrated model takes."""
        residual = self.recipe.backend.residual
        return residual.stop_ if residual else len(self.require_support().familiarity.mean_)

    @property
    def lacks_back_end(self) -> bool:
        """Whether this is a bare pretrained extractor, whose scores are cosines."""
        is_cosine = isinstance(self.recipe.backend.scorer, Cosine)
        return self.recipe.pretrained is not None and is_cosine and self.support is None

    @property
    def calibration_command(self) -> str:
        """What makes likelihood ratios of this model's raw scores."""
        if self.lacks_back_end:
            return f"brevox train DATA --extractor {quote(self.name)} -o MODEL"
        return "brevox calibrate"

    def embed(self, *sources: Source, channel: int | None = None) -> Embeddings:
        """An embedding of each path, open file or (samples, rate)."""
        if not sources:
            raise InputError("no audio was given")
        if any(map(_lists_paths, sources)):
            raise InputError(
                "give one recording here; `embed` and `enrol` take several as separate arguments, "
                "and `verify` takes its enrolments as a list"
            )
        return embed_sources(self.recipe, sources, channel)

    def embed_segments(self, segments: Sequence[Segment]) -> Embedded:
        return embed_segments(self.recipe, segments)

    def prepare(
        self, embeddings: Embeddings, members: Sequence[ArrayLike] | None = None
    ) -> Parties:
        """One party for each row, or for each list of rows in `members`, which are pooled."""
        self.check_scale(embeddings)
        return prepare_parties(self.recipe.backend, self.support, embeddings, members)

    def score(
        self, enrol: Parties, test: Parties, enrol_rows: ArrayLike, test_rows: ArrayLike
    ) -> Array:
        """The LLR of `enrol_rows[i]` against `test_rows[i]` for each trial i.

        A model that is not calibrated gives its back end's raw scores.
        """
        left, right = np.asarray(enrol_rows), np.asarray(test_rows)
        scores, support = score_trials(enrol.side, test.side, left, right), self.support
        if support is None:
            return scores

        to_llrs = self.recipe.calibrator.among(enrol.qualities, test.qualities)

        def calibrate(part: slice) -> None:
            i, j = left[part], right[part]
            llrs = to_llrs(scores[part], i, j)
            scores[part] = support.temper(llrs, enrol.familiarity[i] * test.familiarity[j])

        list(parallel_map(calibrate, blocks(len(scores), _CALIBRATION_BLOCK)))
        return scores

    def compare(self, enrol: Embeddings, test: Embeddings) -> Comparison:
        """One test embedding against the pooled embeddings of one speaker."""
        return compare(self, prepare_speaker(self, enrol), test)

    def verify(
        self,
        enrol: Source | list[Source],
        test: Source,
        *,
        prior: float = 0.5,
        max_error: float = 0.01,
        max_false_accept: float | None = None,
        channel: int | None = None,
        enrol_channel: int | None = None,
    ) -> Verification:
        """Compare `test` with one recording of a known speaker, or with a list of them.

        `channel` picks one channel of `test`, and `enrol_channel` one of each known recording.
        """
        policy, support = Policy(prior, max_error, max_false_accept), self.require_support()
        trial = self._embed_trial(enrol, test, channel, enrol_channel)
        return decide(self.compare(*trial), support, policy, self.name)

    def similarity(
        self,
        enrol: Source | list[Source],
        test: Source,
        *,
        channel: int | None = None,
        enrol_channel: int | None = None,
    ) -> Similarity:
        """The plain cosine of the embeddings, which needs no back end and is not calibrated."""
        return similarity(*self._embed_trial(enrol, test, channel, enrol_channel), self.name)

    def check_scale(self, embeddings: Embeddings) -> None:
        """Only users' own embeddings can fail this, since no fingerprint vouches for them."""
        if self.support and self.extractor_fingerprint is None:
            self.support.check_scale(embeddings.vectors)

    def require_support(self) -> Support:
        if self.support is None:
            raise InputError(
                f"the model {self.name} is not calibrated; run `{self.calibration_command}`"
            )
        return self.support

    def _embed_trial(
        self,
        enrol: Source | list[Source],
        test: Source,
        channel: int | None,
        enrol_channel: int | None,
    ) -> tuple[Embeddings, Embeddings]:
        known = enrol if isinstance(enrol, list) else [enrol]
        if channel != enrol_channel:
            return self.embed(*known, channel=enrol_channel), self.embed(test, channel=channel)
        # One batch is quicker than two.
        both = self.embed(*known, test, channel=channel)
        return both[:-1], both[-1:]


def _lists_paths(source: object) -> bool:
    return isinstance(source, list | tuple) and any(
        isinstance(s, str | os.PathLike) for s in source[:1]
    )
