"""The embeddings that a back end and its calibration learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities, Rows
from brevox.core.parallel import parallel_map
from brevox.core.progress import track
from brevox.extractors import IvectorExtractor
from brevox.extractors.pretrained import Pretrained
from brevox.model.embedding import extract, measure
from brevox.recipe import Cuts, Plan
from brevox.training.copies import CLEAN
from brevox.training.corpus import Corpus, Take
from brevox.training.cuts import batches, cut_takes, whole_and_cuts
from brevox.training.extractor import TrainedExtractor
from brevox.training.folds import assign_folds
from brevox.training.workspace import fingerprint


@dataclass(frozen=True)
class Examples(Rows):
    """Labelled embeddings, with what cross-validation must know of each."""

    embeddings: Embeddings
    """Each speed-changed voice counts as a speaker of its own."""
    people: Array
    occasions: Array
    """The real speaker, empty if unknown, and the real session."""
    folds: Array
    groups: Array
    """The impostor group, such as the sex."""
    speeds: Array
    channels: Array

    @classmethod
    def of(cls, embeddings: Embeddings, plan: Plan) -> "Examples":
        """From users' own embeddings. Without sessions, each is a recording of its own."""
        count = len(embeddings)
        speakers = np.full(count, "") if embeddings.speakers is None else embeddings.speakers
        sessions = embeddings.ids if embeddings.sessions is None else embeddings.sessions
        groups, voices = np.full(count, ""), np.where(speakers == "", sessions, speakers)
        return cls(
            replace(embeddings, speakers=speakers, sessions=sessions),
            speakers,
            sessions,
            assign_folds(voices, sessions, groups, plan.folds, plan.seed),
            groups,
            np.ones(count),
            np.full(count, CLEAN),
        )


@dataclass(frozen=True)
class _Batch(Rows):
    vectors: Array
    qualities: Qualities
    origins: Array
    """(n, 4): segment, speed, channel, and the cut's number within its take."""


def embed_cuts(
    corpus: Corpus,
    extractors: Sequence[TrainedExtractor],
    cuts: Cuts,
    seed: int,
    *,
    held_out: bool = True,
) -> Examples:
    """Every take, whole and cut. `held_out` says that the extractors were trained on `corpus`,
    so each speaker must go through the ones that were made without them."""
    key = fingerprint(corpus.key, [trained.key for trained in extractors], cuts, seed, held_out)

    def embed_fold(fold: int, takes: list[Take]) -> _Batch:
        models = [one.for_fold(fold) if held_out else one.extractor for one in extractors]
        embed = partial(_embed, corpus, models, cuts, seed)
        return _Batch.concatenate(list(parallel_map(embed, batches(takes))))

    by_fold = corpus.takes_by_fold() if held_out else {0: corpus.takes}
    parts = [
        corpus.workspace.remember(f"cuts-{key}-{fold}", _Batch, partial(embed_fold, fold, takes))
        for fold, takes in track(by_fold.items(), "Embedding cuts", len(by_fold))
    ]
    return _label(corpus, _Batch.concatenate(parts))


def embed_cuts_pretrained(corpus: Corpus, extractor: Pretrained, cuts: Cuts, seed: int) -> Examples:
    """Every take, whole and cut. Networks are slow, so each batch is kept as it is finished."""
    key = fingerprint(corpus.key, extractor.fingerprint_, extractor.chunk_seconds, cuts, seed)
    tasks = batches(corpus.takes)

    def embed(number: int) -> _Batch:
        compute = partial(_embed, corpus, [extractor], cuts, seed, tasks[number])
        return corpus.workspace.remember(f"cuts-{key}-{number}", _Batch, compute)

    parts = track(parallel_map(embed, range(len(tasks))), "Embedding cuts", len(tasks))
    return _label(corpus, _Batch.concatenate(list(parts)))


def _embed(
    corpus: Corpus,
    extractors: Sequence[IvectorExtractor | Pretrained],
    cuts: Cuts,
    seed: int,
    takes: list[Take],
) -> _Batch:
    cut = list(cut_takes(corpus, takes, whole_and_cuts(cuts), seed))
    speeches = [speech for *_, speech in cut]
    origins = [(take.segment, take.speed, take.channel, number) for take, number, _ in cut]
    return _Batch(extract(extractors, speeches), measure(speeches), np.array(origins))


def _label(corpus: Corpus, batch: _Batch) -> Examples:
    """Ids are the segment's id, `#`, and the cut's number, which is 0 for the whole take."""
    rows, channels, numbers = batch.origins[:, [0, 2, 3]].astype(int).T
    speeds = batch.origins[:, 1]

    def column(name: str) -> Array:
        values = np.array([getattr(segment, name) or "" for segment in corpus.segments])
        return np.asarray(values[rows])

    voice = np.where(speeds == 1, "", np.strings.add("@", speeds.astype("U8")))
    ids = np.strings.add(column("id"), voice) + "#" + numbers.astype("U8")
    people, occasions = column("speaker"), column("session")
    speakers = np.where(people == "", "", people + voice)
    embeddings = Embeddings(batch.vectors, batch.qualities, ids, speakers, occasions + voice)
    examples = Examples(
        embeddings, people, occasions, corpus.folds[rows], corpus.groups[rows], speeds, channels
    )
    # Echo and babble can pass for speech, and a degraded copy must not pass for a long version.
    versions = np.unique(np.c_[rows, speeds], axis=0, return_inverse=True)[1].ravel()
    seconds, clean_seconds = batch.qualities.seconds, np.zeros(len(versions))
    np.maximum.at(clean_seconds, versions[channels == CLEAN], seconds[channels == CLEAN])
    return examples[(channels == CLEAN) | (seconds < clean_seconds[versions])]
