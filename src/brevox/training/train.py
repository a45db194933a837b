"""From labelled audio or embeddings to a calibrated model."""

import copy
import logging
import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from brevox.backend import is_long_version
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.segment import Segment
from brevox.formats.data import read_data
from brevox.metrics import evaluate
from brevox.model import Model, Population
from brevox.recipe import Recipe, read_recipe
from brevox.training.corpus import analyse_corpus
from brevox.training.examples import Examples, embed_cuts
from brevox.training.extractor import train_extractor
from brevox.training.trials import draw_trials, held_out_scores
from brevox.training.workspace import Workspace

log = logging.getLogger(__name__)

MIN_SPEAKERS = 4


def train(
    data: PathLike | Sequence[Segment] | Embeddings,
    recipe: PathLike | Recipe = "default",
    *,
    name: str = "unnamed",
    cache: PathLike | None = None,
) -> Model:
    """Fit a copy of `recipe`. Steps already finished in the folder `cache` are not repeated."""
    fitted = copy.deepcopy(recipe if isinstance(recipe, Recipe) else read_recipe(recipe))
    items = read_data(data) if isinstance(data, str | os.PathLike) else data
    if isinstance(items, Embeddings):
        examples, fitted.extractors = Examples.of(items, fitted.training), []
        _check_speakers(examples.people.tolist(), examples.embeddings.ids.tolist())
    else:
        with ExitStack() as stack:
            folder = cache or stack.enter_context(tempfile.TemporaryDirectory(prefix="brevox-"))
            examples = _train_extractors(items, fitted, Workspace(folder))
    _fit_back_end(examples, fitted)
    return Model(name=name, recipe=fitted, population=_population(examples))


def _train_extractors(
    segments: Sequence[Segment], recipe: Recipe, workspace: Workspace
) -> Examples:
    if not recipe.extractors:
        raise InputError("the recipe names no extractor, so it can train only on embeddings")
    _check_speakers([segment.speaker for segment in segments], [s.id for s in segments])
    plan = recipe.training
    corpus = analyse_corpus(segments, recipe.analyser, plan, workspace, recipe.min_speech_seconds)
    trained = [train_extractor(extractor, corpus, plan) for extractor in recipe.extractors]
    recipe.extractors = [one.extractor for one in trained]
    return embed_cuts(corpus, trained, plan.cuts, plan.seed)


def _fit_back_end(examples: Examples, recipe: Recipe) -> None:
    trials, qualities = draw_trials(examples, recipe.training.seed), examples.embeddings.qualities
    scores = held_out_scores(recipe.backend, examples, trials)
    sides = qualities[trials.enrol], qualities[trials.test]
    recipe.calibrator.fit(scores, trials.is_target, *sides)
    recipe.backend.fit(examples.embeddings)
    metrics = evaluate(recipe.calibrator.transform(scores, *sides), trials.is_target)
    log.info("Held-out speakers: EER %.2f %%, Cllr %.3f", 100 * metrics.eer, metrics.cllr)


def _check_speakers(speakers: Sequence[str | None], ids: Sequence[str]) -> None:
    if unlabelled := [name for name, speaker in zip(ids, speakers, strict=True) if not speaker]:
        raise InputError(
            f"{unlabelled[0]} has no speaker; use a folder for each speaker, "
            "or a manifest with a `speaker` column"
        )
    if len(set(speakers)) < MIN_SPEAKERS:
        raise InputError(f"training needs {MIN_SPEAKERS} speakers, not {len(set(speakers))}")


def _population(examples: Examples) -> Population:
    real = examples[examples.speeds == 1].embeddings
    assert real.sessions is not None
    seconds = real.qualities.seconds
    whole = is_long_version(real.sessions, seconds, speakers=real.speakers)
    return Population(
        speakers=len(np.unique(examples.people)),
        recordings=int(whole.sum()),
        speech_hours=round(float(seconds[whole].sum()) / 3600, 2),
    )
