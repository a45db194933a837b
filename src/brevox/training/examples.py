"""The embeddings that a back end and its calibration learn from."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np

from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings, Qualities, Rows
from brevox.core.errors import InputError
from brevox.core.progress import track
from brevox.core.tasks import spread
from brevox.extractors import AnyExtractor, BaumWelch, IvectorExtractor
from brevox.extractors.base import join_vectors
from brevox.extractors.pretrained import Pretrained
from brevox.formats import model_file
from brevox.model.embedding import batches_of, extract_usable, measure
from brevox.recipe import Cuts, Plan
from brevox.training.budget import precedence
from brevox.training.copies import CLEAN
from brevox.training.corpus import Bundle, Corpus, Take
from brevox.training.cuts import batches, cut_takes, most_stretches, pieces, whole_and_cuts
from brevox.training.extractor import TrainedExtractor
from brevox.training.folds import assign_folds
from brevox.training.statistics import Statistics
from brevox.training.workspace import fingerprint

log = logging.getLogger(__name__)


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


def thinned(corpus: Corpus, cuts: Cuts, most_examples: int, seed: int) -> Corpus:
    """The takes whose cuts fit the budget. Real voices go before speed-changed ones, and a
    degraded copy stays with its clean version."""
    if sum(most_stretches(cuts, take.speech_seconds) for take in corpus.takes) <= most_examples:
        return corpus
    places = precedence(corpus.segments, seed).tolist()

    def version(take: Take) -> tuple[bool, int, float]:
        return take.speed != 1, places[take.segment], take.speed

    kept, room = set(), most_examples
    for one, takes in groupby(sorted(corpus.takes, key=version), version):
        if room <= 0:
            break
        room -= sum(most_stretches(cuts, take.speech_seconds) for take in takes)
        kept.add(one)
    chosen = [take for take in corpus.takes if version(take) in kept]
    log.info(
        "The corpus is large, so the back end learns from %d of its %d recordings",
        *(len({take.segment for take in takes}) for takes in (chosen, corpus.takes)),
    )
    return replace(corpus, takes=chosen, key=fingerprint(corpus.key, cuts, most_examples, seed))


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
        tasks = [corpus.bundle(batch) for batch in batches(takes)]
        return _Batch.concatenate(list(spread(partial(_embed, models, cuts, seed), tasks)))

    by_fold = corpus.takes_by_fold() if held_out else {0: corpus.takes}
    return _embed_folds(corpus, key, by_fold, embed_fold)


def embed_pieces(corpus: Corpus, extractors: Sequence[TrainedExtractor], plan: Plan) -> Examples:
    """Every take, whole and in the pieces that trained the extractors, from their statistics."""
    key = fingerprint(corpus.key, [trained.key for trained in extractors], "pieces")
    stored = [Statistics(_ivectors(one.extractor), corpus, plan) for one in extractors]

    def embed_fold(fold: int, takes: list[Take]) -> _Batch:
        models = [_ivectors(one.for_fold(fold)) for one in extractors]
        names = zip(*(one.names[fold] for one in stored), strict=True)
        tasks = list(zip(names, map(corpus.bundle, batches(takes)), strict=True))
        return _Batch.concatenate(list(spread(partial(_embed_stored, models, plan), tasks)))

    return _embed_folds(corpus, key, corpus.takes_by_fold(), embed_fold)


def _ivectors(extractor: AnyExtractor) -> IvectorExtractor:
    assert isinstance(extractor, IvectorExtractor)
    return extractor


def _embed_stored(
    models: Sequence[IvectorExtractor], plan: Plan, task: tuple[Sequence[str], Bundle]
) -> _Batch:
    """The statistics of a whole take are the sum of its pieces'."""
    (names, bundle), tile = task, pieces(plan.piece_seconds)
    every = cut_takes(bundle, lambda flags, rng: [slice(None), *tile(flags, rng)], plan.seed)
    spans, qualities, origins, first = [], [], [], 0
    for take, cuts in groupby(every, lambda cut: cut[0]):
        (*_, whole), *parts = cuts
        own = [(0, whole, slice(first, first + len(parts)))] if parts else []
        if len(parts) > 1:
            own += [(n, one, slice(at, at + 1)) for at, (_, n, one) in enumerate(parts, first)]
        for number, speech, span in own:
            spans.append(span)
            qualities.append(speech.qualities())
            origins.append((take.segment, take.speed, take.channel, number))
        first += len(parts)

    def vectors(model: IvectorExtractor, name: str) -> Array:
        found = model_file.load(bundle.workspace.folder / name, BaumWelch)
        totals = ([rows[span].sum(axis=0) for span in spans] for rows in (found.counts, found.sums))
        return model.transform(BaumWelch(*map(np.array, totals)))

    joined = join_vectors(models, list(map(vectors, models, names)))
    return _Batch(joined, Qualities.concatenate(qualities), np.array(origins))


def _embed_folds(
    corpus: Corpus,
    key: str,
    by_fold: dict[int, list[Take]],
    embed_fold: Callable[[int, list[Take]], _Batch],
) -> Examples:
    parts = (
        corpus.workspace.remember(f"cuts-{key}-{fold}", _Batch, partial(embed_fold, fold, takes))
        for fold, takes in track(by_fold.items(), "Embedding cuts", len(by_fold))
    )
    return _label(corpus, _Batch.concatenate(list(parts)))


def embed_cuts_pretrained(corpus: Corpus, extractor: Pretrained, cuts: Cuts, seed: int) -> Examples:
    """Every take, whole and cut. Networks are slow, so each batch is kept as it is finished."""
    key = fingerprint(corpus.key, extractor.fingerprint_, extractor.chunk_seconds, cuts, seed)
    tasks = [
        (f"cuts-{key}-{number}", corpus.bundle(batch))
        for number, batch in enumerate(batches(corpus.takes))
    ]
    embed = partial(_remember, partial(_embed, [extractor], cuts, seed))
    parts = track(spread(embed, tasks, threads_suffice=True), "Embedding cuts", len(tasks))
    return _label(corpus, _Batch.concatenate(list(parts)))


def _remember(embed: Callable[[Bundle], _Batch], task: tuple[str, Bundle]) -> _Batch:
    name, bundle = task
    return bundle.workspace.remember(name, _Batch, partial(embed, bundle))


def _embed(
    extractors: Sequence[AnyExtractor | Pretrained], cuts: Cuts, seed: int, bundle: Bundle
) -> _Batch:
    """A few cuts at a time, since each holds its features for every front end."""
    names, parts = dict(zip(bundle.takes, bundle.names, strict=True)), []
    every = cut_takes(bundle, whole_and_cuts(cuts), seed)
    for batch in batches_of(((take, number), speech) for take, number, speech in every):
        vectors, causes = extract_usable(extractors, batch)
        for (take, _), cause in causes.items():
            log.warning("left out a cut of %s: %s", names[take], cause)
        if vectors:
            origins = [(take.segment, take.speed, take.channel, number) for take, number in vectors]
            qualities = measure([batch[cut] for cut in vectors])
            parts.append(_Batch(np.array(list(vectors.values())), qualities, np.array(origins)))
    if not parts:
        raise InputError(f"{bundle.names[0]}: {causes.popitem()[1]}")
    return _Batch.concatenate(parts)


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
