"""Training an i-vector extractor on a corpus that need not fit in memory.

An extractor describes its own training speakers better than it does strangers, so a back end
or a calibration fitted on their i-vectors would expect too much. The last M-step is therefore
repeated without each fold's moments. That gives, at little cost, extractors in one coordinate
system, each of which meets its fold's speakers as strangers.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.parallel import parallel_map
from brevox.core.progress import track
from brevox.core.stage import Stage
from brevox.extractors import BaumWelch, IvectorExtractor, Observation, TotalVariability, Ubm
from brevox.features.spectral import FRAME_SECONDS
from brevox.formats import model_file
from brevox.recipe.plan import Plan
from brevox.training.copies import CLEAN, seeded
from brevox.training.corpus import Corpus, Take
from brevox.training.cuts import batches, cut_takes, pieces
from brevox.training.workspace import fingerprint


class TrainedExtractor(Stage, kw_only=True):
    extractor: IvectorExtractor
    held_out: dict[int, TotalVariability]
    """For each fold, the model made without its speakers."""
    key: str

    def for_fold(self, fold: int) -> IvectorExtractor:
        return msgspec.structs.replace(self.extractor, total_variability=self.held_out[fold])


def train_extractor(extractor: IvectorExtractor, corpus: Corpus, plan: Plan) -> TrainedExtractor:
    """A fitted copy of `extractor`. Every step is kept in the corpus's workspace."""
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
        statistics = _Statistics(aligned, corpus, plan, aligned_key)
        model = msgspec.structs.replace(extractor.total_variability)
        model.seed += plan.seed
        model.initialise(next(statistics.load()))
        for done in track(range(model.iterations), "Training the extractor", model.iterations):
            if done < model.iterations - 1:
                step = partial(_iterate, model, statistics)
                model = remember(f"loadings-{key}-{done}", TotalVariability, step)
            else:
                model, held_out = _iterate_holding_out(model, statistics)
        fitted = msgspec.structs.replace(aligned, total_variability=model)
        return TrainedExtractor(extractor=fitted, held_out=held_out, key=key)

    return remember(f"extractor-{key}", TrainedExtractor, train)


class _Statistics:
    """The Baum-Welch statistics of every piece of the corpus, in files of one fold each."""

    def __init__(self, extractor: IvectorExtractor, corpus: Corpus, plan: Plan, key: str) -> None:
        self.names: dict[int, list[str]] = {}
        self._folder = corpus.workspace.folder
        tasks = [
            (fold, f"statistics-{key}-{fold}-{number}", batch)
            for fold, takes in corpus.takes_by_fold().items()
            for number, batch in enumerate(batches(takes))
        ]

        def write(task: tuple[int, str, list[Take]]) -> tuple[int, str]:
            fold, name, takes = task
            if not (self._folder / name).exists():
                cut = cut_takes(corpus, takes, pieces(plan.piece_seconds), plan.seed)
                model_file.save(self._folder / name, extractor.statistics([s for *_, s in cut]))
            return fold, name

        for fold, name in track(parallel_map(write, tasks), "Aligning frames", len(tasks)):
            self.names.setdefault(fold, []).append(name)

    def load(self, fold: int | None = None) -> Iterator[BaumWelch]:
        names = chain(*self.names.values()) if fold is None else self.names[fold]
        return (model_file.load(self._folder / name, BaumWelch) for name in names)


def _iterate(model: TotalVariability, statistics: _Statistics) -> TotalVariability:
    return _compact(model.reestimated(model.accumulate(statistics.load())))


def _iterate_holding_out(
    model: TotalVariability, statistics: _Statistics
) -> tuple[TotalVariability, dict[int, TotalVariability]]:
    parts = {}
    total = model.accumulate([])
    for fold in statistics.names:
        moments = model.accumulate(statistics.load(fold))
        total += moments
        parts[fold] = moments.single_precision()
    final = _compact(model.reestimated(total))
    if len(parts) == 1:
        return final, dict.fromkeys(parts, final)
    return final, {
        fold: _compact(model.reestimated(total - part, prior_from=total))
        for fold, part in parts.items()
    }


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

    def sample(takes: list[Take]) -> list[Array]:
        cut = list(cut_takes(corpus, takes, pieces(plan.piece_seconds), plan.seed))
        views = [
            np.concatenate([speech.features(front_end) for *_, speech in cut])
            for front_end in extractor.front_ends
        ]
        kept = seeded(plan.seed, "frames", len(views[0])).random(len(views[0])) < share / take_share
        return [frames[kept] for frames in views]

    tasks = batches([take for take, wanted in zip(corpus.takes, chosen, strict=True) if wanted])
    samples = track(parallel_map(sample, tasks), "Sampling frames", len(tasks))
    return [np.concatenate(parts) for parts in zip(*samples, strict=True)]
