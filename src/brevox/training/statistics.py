"""The Baum-Welch statistics of a corpus, kept on disk, and the E-step over them."""

from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain
from operator import iadd

import numpy as np

from brevox.core.arrays import Array
from brevox.core.cluster import current_cluster
from brevox.core.devices import to_numpy
from brevox.core.progress import track
from brevox.core.tasks import spread
from brevox.extractors import BaumWelch, IvectorExtractor, TotalVariability
from brevox.extractors.principal_axes import Scatter, scatter
from brevox.extractors.residual import residual_scatters
from brevox.extractors.total_variability import Moments
from brevox.formats import model_file
from brevox.recipe.plan import Plan
from brevox.training.corpus import Bundle, Corpus
from brevox.training.cuts import batches, cut_takes, pieces
from brevox.training.workspace import Workspace, fingerprint

# Moments weigh as much as several files, and every task sends its own.
_LEAST_FILES_IN_TASK = 16


class Statistics:
    """Of every piece of the corpus, in files of one fold each."""

    def __init__(self, extractor: IvectorExtractor, corpus: Corpus, plan: Plan) -> None:
        aligner = extractor.front_end, extractor.ubm, extractor.observation
        key = fingerprint(corpus.key, aligner, plan.piece_seconds, plan.seed)
        self.workspace = corpus.workspace
        self.names: dict[int, list[str]] = {}
        tasks = []
        for fold, takes in corpus.takes_by_fold().items():
            for number, batch in enumerate(batches(takes)):
                name = f"statistics-{key}-{fold}-{number}"
                self.names.setdefault(fold, []).append(name)
                tasks.append((name, corpus.bundle(batch)))
        if key not in self.workspace.checked:
            write = partial(_write, extractor, plan)
            list(track(spread(write, tasks), "Aligning frames", len(tasks)))
            self.workspace.checked.add(key)

    def first(self) -> BaumWelch:
        return next(_load(self.workspace, self._names(None)))

    def moments(self, model: TotalVariability, fold: int | None = None) -> Moments:
        """The E-step. It is all matrix products, so one machine's threads share one sum."""
        names = self._names(fold)
        if current_cluster() is None:
            return model.accumulate(_load(self.workspace, names))
        return reduce(iadd, spread(partial(_moments, model, self.workspace), self._shares(names)))

    def scatter(self, projection: Array) -> Scatter:
        """The rough E-step."""
        gather = partial(_scatter, projection, self.workspace)
        return reduce(iadd, spread(gather, self._shares(self._names(None))))

    def residual_scatters(self, model: TotalVariability, fold: int) -> Array:
        shares = self._shares(self.names[fold])
        return np.asarray(sum(spread(partial(_residual_scatters, model, self.workspace), shares)))

    def _shares(self, names: list[str]) -> list[list[str]]:
        cluster = current_cluster()
        count = min(cluster.slots() if cluster else 1, -(-len(names) // _LEAST_FILES_IN_TASK))
        return [names[first::count] for first in range(count)]

    def _names(self, fold: int | None) -> list[str]:
        return list(chain(*self.names.values())) if fold is None else self.names[fold]


def _write(extractor: IvectorExtractor, plan: Plan, task: tuple[str, Bundle]) -> None:
    name, bundle = task
    cut = cut_takes(bundle, pieces(plan.piece_seconds), plan.seed)
    bundle.workspace.remember(name, BaumWelch, lambda: extractor.statistics([s for *_, s in cut]))


def _load(workspace: Workspace, names: list[str]) -> Iterator[BaumWelch]:
    return (model_file.load(workspace.folder / name, BaumWelch) for name in names)


def _moments(model: TotalVariability, workspace: Workspace, names: list[str]) -> Moments:
    found = model.accumulate(_load(workspace, names))
    return Moments(to_numpy(found.weighted), to_numpy(found.cross), found.segments)


def _scatter(projection: Array, workspace: Workspace, names: list[str]) -> Scatter:
    return scatter(projection, _load(workspace, names))


def _residual_scatters(model: TotalVariability, workspace: Workspace, names: list[str]) -> Array:
    return residual_scatters(model, _load(workspace, names))
