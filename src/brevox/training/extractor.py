"""Training an extractor on a corpus that need not fit in memory.

An extractor describes its own training speakers better than it does strangers, so a back end
or a calibration fitted on their i-vectors would expect too much. The last M-step of i-vector
training is therefore repeated without each fold's moments. That gives, at little cost,
extractors in one coordinate system, each of which meets its fold's speakers as strangers.
"""

import copy
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import IO

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.devices import to_numpy
from brevox.core.progress import track
from brevox.core.stage import Stage
from brevox.core.tasks import spread
from brevox.extractors import (
    AnyExtractor,
    IvectorExtractor,
    Observation,
    Residual,
    TotalVariability,
    Ubm,
)
from brevox.extractors.total_variability import Moments
from brevox.features import FrontEnd, Speech
from brevox.features.spectral import FRAME_SECONDS
from brevox.recipe.plan import Plan
from brevox.training.copies import CLEAN, seeded
from brevox.training.corpus import Bundle, Corpus
from brevox.training.cuts import batches, cut_takes, pieces
from brevox.training.statistics import Statistics
from brevox.training.workspace import fingerprint


class TrainedExtractor(Stage, kw_only=True):
    extractor: AnyExtractor
    held_out: dict[int, TotalVariability]
    """For each fold, the model made without its speakers."""
    key: str
    held_out_residuals: dict[int, Residual] = msgspec.field(default_factory=dict)

    def for_fold(self, fold: int) -> AnyExtractor:
        if not isinstance(self.extractor, IvectorExtractor):
            return self.extractor
        # A copy, so that its derived terms are freed once the fold is done.
        model = msgspec.structs.replace(self.held_out[fold])
        residual = self.held_out_residuals.get(fold, msgspec.UNSET)
        return msgspec.structs.replace(self.extractor, total_variability=model, residual=residual)


def train_extractor(extractor: AnyExtractor, corpus: Corpus, plan: Plan) -> TrainedExtractor:
    """A fitted copy of `extractor`. Every step is kept in the corpus's workspace."""
    if isinstance(extractor, IvectorExtractor):
        return _train_ivectors(extractor, corpus, plan)
    key = fingerprint(corpus.key, extractor, plan.piece_seconds)

    def train() -> TrainedExtractor:
        fitted = copy.deepcopy(extractor).fit(_Pieces(corpus, plan))
        return TrainedExtractor(extractor=fitted, held_out={}, key=key)

    return corpus.workspace.remember(f"extractor-{key}", TrainedExtractor, train)


@dataclass(frozen=True)
class _Pieces:
    corpus: Corpus
    plan: Plan

    def __iter__(self) -> Iterator[tuple[Speech, str | None]]:
        corpus, cutter = self.corpus, pieces(self.plan.piece_seconds)
        for take, _, speech in cut_takes(corpus.bundle(corpus.takes), cutter, self.plan.seed):
            speaker = corpus.segments[take.segment].speaker or None
            yield speech, f"{speaker}@{take.speed}" if speaker and take.speed != 1 else speaker


def _train_ivectors(extractor: IvectorExtractor, corpus: Corpus, plan: Plan) -> TrainedExtractor:
    remember = corpus.workspace.remember
    if extractor.clean_only:
        clean = [take for take in corpus.takes if take.channel == CLEAN]
        corpus = replace(corpus, takes=clean, key=fingerprint(corpus.key, "clean"))
    ubm_key = fingerprint(
        corpus.key, extractor.front_end, extractor.ubm, plan.ubm_frames, plan.piece_seconds
    )
    observation = extractor.observation
    aligned_key = fingerprint(ubm_key, observation) if observation else ubm_key
    key = fingerprint(aligned_key, extractor.total_variability)
    sample = cache(lambda: _sample_frames(extractor, corpus, plan))

    def fit_ubm() -> Ubm:
        blank = msgspec.structs.replace(extractor.ubm, seed=extractor.ubm.seed + plan.seed)
        return blank.fit(sample()[0])

    def train() -> TrainedExtractor:
        aligned = msgspec.structs.replace(extractor, ubm=remember(f"ubm-{ubm_key}", Ubm, fit_ubm))
        if observation:
            aligned.observation = remember(
                f"observation-{aligned_key}",
                Observation,
                lambda: msgspec.structs.replace(observation).fit(aligned.ubm, *sample()),
            )
        sample.cache_clear()
        statistics = Statistics(aligned, corpus, plan)
        model = msgspec.structs.replace(extractor.total_variability)
        model.seed += plan.seed
        count = model.exact_iterations + 1
        for done in track(range(count), "Training the extractor", count):
            if done < count - 1:
                step = partial(_iterate if done else _start, model, statistics)
                model = remember(f"loadings-{key}-{done}", TotalVariability, step)
            else:
                model, held_out = _iterate_holding_out(model, statistics)
        fitted = msgspec.structs.replace(aligned, total_variability=model, residual=msgspec.UNSET)
        return TrainedExtractor(extractor=fitted, held_out=held_out, key=key)

    trained = remember(f"extractor-{key}", TrainedExtractor, train)
    if not extractor.residual:
        return trained
    key = fingerprint(key, extractor.residual)
    step = partial(_with_residual, trained, extractor.residual, corpus, plan, key)
    return remember(f"extractor-{key}", TrainedExtractor, step)


def _with_residual(
    trained: TrainedExtractor, blank: Residual, corpus: Corpus, plan: Plan, key: str
) -> TrainedExtractor:
    """Learns from what the held-out loadings leave, as the final ones will of a stranger."""
    assert isinstance(trained.extractor, IvectorExtractor)
    statistics, folds = Statistics(trained.extractor, corpus, plan), trained.held_out
    scatters = {
        fold: statistics.residual_scatters(msgspec.structs.replace(folds[fold]), fold)
        for fold in track(folds, "Training the residual", len(folds))
    }
    total = np.asarray(sum(scatters.values()))
    return TrainedExtractor(
        extractor=msgspec.structs.replace(trained.extractor, residual=blank.estimated(total)),
        held_out=folds,
        key=key,
        held_out_residuals={
            fold: blank.estimated(total - own if len(folds) > 1 else total)
            for fold, own in scatters.items()
        },
    )


def _start(model: TotalVariability, statistics: Statistics) -> TotalVariability:
    return model.initialise(statistics.first(), statistics.scatter)


def _iterate(model: TotalVariability, statistics: Statistics) -> TotalVariability:
    return _compact(model.reestimated(statistics.moments(model)))


def _iterate_holding_out(
    model: TotalVariability, statistics: Statistics
) -> tuple[TotalVariability, dict[int, TotalVariability]]:
    """Each fold's moments wait on disk, since those of a large model fill gigabytes."""
    total, sizes = model.accumulate([]).double_precision(), {}
    with tempfile.TemporaryFile(dir=statistics.workspace.folder) as store:
        for fold in statistics.names:
            moments = statistics.moments(model, fold)
            total += moments
            sizes[fold] = moments.segments
            _put_aside(moments, store)
            del moments
        model.forget_derived()
        final = _compact(model.reestimated(total))
        if len(sizes) == 1:
            return final, dict.fromkeys(sizes, final)
        store.seek(0)

        def without(size: int) -> TotalVariability:
            rest = total - Moments(np.load(store), np.load(store), size)
            return _compact(model.reestimated(rest, prior_from=total))

        return final, {fold: without(size) for fold, size in sizes.items()}


def _put_aside(moments: Moments, store: IO[bytes]) -> None:
    for array in (moments.weighted, moments.cross):
        np.save(store, to_numpy(array))


def _compact(model: TotalVariability) -> TotalVariability:
    """Half precision halves a model file, and is far finer than the estimate itself."""
    return msgspec.structs.replace(model, loadings_=model.loadings_.astype(np.float16))


def _sample_frames(extractor: IvectorExtractor, corpus: Corpus, plan: Plan) -> list[Array]:
    """The same random frames, as each of the extractor's front ends describes them."""
    available = sum(take.speech_seconds for take in corpus.takes) / FRAME_SECONDS
    share = min(1.0, plan.ubm_frames / available)
    # Frames of one piece are alike, but reading a piece for just a few of them is wasteful.
    take_share = min(1.0, max(8 * share, 1000 / len(corpus.takes)))
    chosen = seeded(plan.seed, "ubm").random(len(corpus.takes)) < take_share
    takes = [take for take, wanted in zip(corpus.takes, chosen, strict=True) if wanted]
    tasks = [corpus.bundle(batch) for batch in batches(takes)]
    sample = partial(_sample, extractor.front_ends, plan, share / take_share)
    samples = track(spread(sample, tasks), "Sampling frames", len(tasks))
    return [np.concatenate(parts) for parts in zip(*samples, strict=True)]


def _sample(
    front_ends: Sequence[FrontEnd], plan: Plan, share: float, bundle: Bundle
) -> list[Array]:
    cut = list(cut_takes(bundle, pieces(plan.piece_seconds), plan.seed))
    views = [
        np.concatenate([speech.features(front_end) for *_, speech in cut])
        for front_end in front_ends
    ]
    kept = seeded(plan.seed, "frames", len(views[0])).random(len(views[0])) < share
    return [frames[kept] for frames in views]
