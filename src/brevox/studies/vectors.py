"""The i-vectors that the experiments work on. Every step is kept in the cache."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Rows
from brevox.core.errors import InputError
from brevox.core.segment import Segment
from brevox.features import Analyser
from brevox.recipe import Cuts, Plan, Recipe
from brevox.studies.design import Design, extractor_of
from brevox.studies.inputs import sessions_by_speaker
from brevox.training.corpus import Corpus, analyse_corpus
from brevox.training.examples import embed_cuts
from brevox.training.extractor import TrainedExtractor, train_extractor
from brevox.training.workspace import Workspace, fingerprint

FULL = math.inf
"""The duration of a recording that was not cut."""

_CALIBRATION_FOLDS = (0, 1)


def duration_name(seconds: float) -> str:
    return "Full" if seconds == FULL else f"{seconds:g} s"


@dataclass(frozen=True)
class Vectors(Rows):
    """Whole recordings and their cuts."""

    embeddings: Embeddings
    durations: Array
    """For a cut, the studied duration nearest to the speech found in it; or else FULL."""
    speakers: Array
    sessions: Array
    groups: Array
    """Integer codes. Impostors come from their target's group."""

    def at(self, seconds: float) -> Self:
        if not (rows := self.durations == seconds).any():
            raise InputError(f"no recording has more than {seconds:g} s of speech")
        return self[rows]

    @property
    def seconds(self) -> Array:
        return self.embeddings.qualities.seconds


@dataclass(frozen=True)
class System:
    """One paper's extractor, with the corpus that trained it."""

    design: Design
    recipe: Recipe
    corpus: Corpus
    trained: TrainedExtractor

    @classmethod
    def train(cls, design: Design, recipe: Recipe, corpus: Corpus) -> Self:
        (extractor,) = recipe.extractors
        return cls(design, recipe, corpus, train_extractor(extractor, corpus, recipe.training))

    def training_vectors(self) -> Vectors:
        return self.embed(self.corpus, self.recipe.training.cuts, held_out=self.design.held_out)

    def test_vectors(self, corpus: Corpus) -> Vectors:
        """Of speakers whom the extractor has never met."""
        return self.embed(corpus, Cuts(seconds=self.durations, count=self.design.test_cuts))

    @property
    def durations(self) -> tuple[float, ...]:
        return self.recipe.training.cuts.seconds

    def embed(self, corpus: Corpus, cuts: Cuts, *, held_out: bool = False) -> Vectors:
        examples = embed_cuts(corpus, [self.trained], cuts, self.design.seed, held_out=held_out)
        embeddings, wanted = examples.embeddings, np.array(cuts.seconds)
        nearest = abs(np.log(embeddings.qualities.seconds[:, None] / wanted)).argmin(axis=1)
        is_whole = np.strings.endswith(embeddings.ids, "#0")  # `embed_cuts` numbers cuts from 1.
        durations = np.where(is_whole, FULL, wanted[nearest])
        speakers, sessions, groups = (
            np.unique(np.asarray(labels), return_inverse=True)[1]
            for labels in (embeddings.speakers, embeddings.sessions, examples.groups)
        )
        return Vectors(embeddings, durations, speakers, sessions, groups)


def analyse(
    design: Design, segments: Sequence[Segment], workspace: Workspace, plan: Plan | None = None
) -> Corpus:
    """Both papers' features, from one pass over the audio."""
    first = design.ben_kheder
    front_ends = [*first.analyser.front_ends, *design.hong.analyser.front_ends]
    analyser = Analyser(first.framing, first.vad, front_ends)
    plan = plan or first.training
    return analyse_corpus(segments, analyser, plan, workspace, first.min_speech_seconds)


def reference_vectors(design: Design, corpus: Corpus) -> tuple[Vectors, Vectors]:
    """Training and test vectors of Hong's reference system, whose scores train the calibration.

    As in the paper it has half the Gaussians and less data: its test speakers are taken out
    of the training corpus before it sees a frame.
    """
    aside = np.isin(corpus.folds, _CALIBRATION_FOLDS)
    recipe = copy.deepcopy(design.hong)
    extractor = extractor_of(recipe)
    extractor.ubm = msgspec.structs.replace(extractor.ubm, components=extractor.ubm.components // 2)
    system = System.train(design, recipe, _part(corpus, ~aside))
    # Speakers with one session would be impostors only, so QMF would take their durations
    # for evidence.
    sessions = sessions_by_speaker(corpus.segments)
    repeated = np.array([len(sessions[one.speaker or ""]) > 1 for one in corpus.segments])
    return system.training_vectors(), system.test_vectors(_part(corpus, aside & repeated))


def _part(corpus: Corpus, segments: Array) -> Corpus:
    if not (takes := [take for take in corpus.takes if segments[take.segment]]):
        raise InputError("TRAIN has too few speakers to set some aside; add speakers")
    return replace(corpus, takes=takes, key=fingerprint(corpus.key, segments))
