"""Building a model's derived terms on another core, while the first audio is read."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import numpy as np

from brevox.core.embeddings import Embeddings
from brevox.core.parallel import on_one_core, worker_count
from brevox.extractors import IvectorExtractor
from brevox.extractors.ubm import BaumWelch
from brevox.recipe import Recipe

Result = TypeVar("Result")


def while_warming(recipe: Recipe, work: Callable[[], Result]) -> Result:
    """For `work` that uses a fresh model once. It meets any failure of the warming itself."""
    if worker_count() == 1:
        return work()
    # In this context `work` still spreads over the cores, each with a single-threaded BLAS.
    outer = copy_context()
    with on_one_core(), ThreadPoolExecutor(1, "brevox-warming") as pool:
        pool.submit(copy_context().run, _warm, recipe)
        return outer.run(work)


def _warm(recipe: Recipe) -> None:
    if (cohort := recipe.backend.cohort) and cohort.qualities_:
        vector = cohort.vectors_[:1].astype(np.float64)
        recipe.backend.prepare(Embeddings(vector, cohort.qualities_[:1], np.zeros(1)))
    # The work starts on the first extractor.
    for extractor in reversed(recipe.extractors):
        if isinstance(extractor, IvectorExtractor):
            components, dim, _ = extractor.total_variability.loadings_.shape
            nothing = BaumWelch(np.empty((0, components)), np.empty((0, components * dim)))
            extractor.total_variability.transform(nothing)
