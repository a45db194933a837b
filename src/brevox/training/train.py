"""From labelled audio or embeddings to a calibrated model."""

import copy
import logging
import math
import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack

from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.parallel import one_blas_thread
from brevox.core.segment import Segment
from brevox.core.tasks import keeping_processes
from brevox.extractors import IvectorExtractor
from brevox.extractors.pretrained import ExtractorSource
from brevox.formats.data import read_data
from brevox.formats.embeddings import embeddings_extractor, holds_embeddings
from brevox.model import Model
from brevox.model.durations import needs_durations_to_train
from brevox.recipe import Cuts, Recipe, read_recipe
from brevox.recipe.limits import MOST
from brevox.recipe.schema import NEURAL_RECIPE
from brevox.training.back_end import fit_back_end
from brevox.training.budget import dimensions_of, most_examples
from brevox.training.corpus import analyse_corpus
from brevox.training.examples import (
    Examples,
    embed_cuts,
    embed_cuts_pretrained,
    embed_pieces,
    thinned,
)
from brevox.training.extractor import train_extractor
from brevox.training.speech_check import train_speech_check
from brevox.training.trials import NO_SECOND_SESSION
from brevox.training.workspace import Workspace

log = logging.getLogger(__name__)

MIN_SPEAKERS = 4


def train(
    data: PathLike | Sequence[Segment] | Embeddings,
    recipe: PathLike | Recipe | None = None,
    *,
    extractor: ExtractorSource | None = None,
    features: str | None = None,
    name: str = "unnamed",
    cache: PathLike | None = None,
) -> Model:
    """Fit a copy of `recipe`. Steps already finished in the folder `cache` are not repeated.

    `extractor` takes the place of the recipe's i-vectors: a hub name, an ONNX file, or a
    function from samples to a vector. `features` names those of a file that does not.
    """
    fitted = choose_recipe(recipe, extractor)
    items, made_by = data, None
    if isinstance(items, str | os.PathLike):
        made_by = embeddings_extractor(items) if holds_embeddings(items) else None
        items = read_data(items, needs_durations=needs_durations_to_train(fitted))
    if extractor is not None:
        if isinstance(items, Embeddings):
            raise InputError("--extractor goes with audio, and these are embeddings; drop it")
        fitted = fitted.with_extractor(extractor, features)
    elif features:
        raise InputError("--features describes an ONNX file; name that with --extractor")
    # Steps that are not shared out would otherwise round differently on more cores.
    with one_blas_thread:
        support = fit_back_end(_examples(items, fitted, cache), fitted)
    if isinstance(items, Embeddings):
        fitted.extractors, fitted.pretrained, fitted.speech_check = [], None, None
    return Model(name=name, recipe=fitted, support=support, embeddings_from=made_by)


def _examples(
    items: Sequence[Segment] | Embeddings, recipe: Recipe, cache: PathLike | None
) -> Examples:
    if isinstance(items, Embeddings):
        examples = Examples.of(items, recipe.training)
        _check_speakers(examples.people.tolist())
        return examples
    with ExitStack() as stack:
        folder = cache or stack.enter_context(
            tempfile.TemporaryDirectory(prefix="brevox-", ignore_cleanup_errors=True)
        )
        return train_extractors(items, recipe, Workspace(folder))


def choose_recipe(recipe: PathLike | Recipe | None, extractor: ExtractorSource | None) -> Recipe:
    """A copy of `recipe`, or else the built-in one that suits the extractor."""
    if isinstance(recipe, Recipe):
        return copy.deepcopy(recipe)
    return read_recipe(recipe or ("default" if extractor is None else NEURAL_RECIPE))


@keeping_processes()
def train_extractors(segments: Sequence[Segment], recipe: Recipe, workspace: Workspace) -> Examples:
    plan, pretrained = recipe.training, recipe.pretrained
    if pretrained and not pretrained.fingerprint_:
        raise InputError("the recipe is for a pretrained extractor; name one with --extractor")
    if not recipe.all_extractors:
        raise InputError("the recipe names no extractor, so it can train only on embeddings")
    are_ivectors = all(isinstance(one, IvectorExtractor) for one in recipe.all_extractors)
    if plan.examples == "pieces" and not are_ivectors:
        raise InputError('only i-vector extractors keep their pieces; set `examples = "cuts"`')
    _check_speakers([segment.speaker for segment in segments])
    occasions = {(segment.speaker, segment.session) for segment in segments if segment.speaker}
    if len(occasions) == len({speaker for speaker, _ in occasions}):
        raise InputError(NO_SECOND_SESSION)
    shortest = recipe.min_speech_seconds
    longest = pretrained.training_seconds if pretrained else None
    corpus = analyse_corpus(segments, recipe.analyser, plan, workspace, shortest, longest)
    trained = [train_extractor(extractor, corpus, plan) for extractor in recipe.extractors]
    recipe.extractors = [one.extractor for one in trained]
    if recipe.speech_check:
        recipe.speech_check = train_speech_check(recipe.speech_check, corpus, plan.seed)
    most = most_examples(dimensions_of(recipe))
    if plan.examples == "pieces":
        as_many = Cuts(seconds=(plan.piece_seconds or math.inf,), count=MOST["count"])
        return embed_pieces(thinned(corpus, as_many, most, plan.seed), trained, plan)
    corpus = thinned(corpus, plan.cuts, most, plan.seed)
    if pretrained:
        return embed_cuts_pretrained(corpus, pretrained, plan.cuts, plan.seed)
    return embed_cuts(corpus, trained, plan.cuts, plan.seed)


def _check_speakers(speakers: Sequence[str | None]) -> None:
    if (count := len(set(filter(None, speakers)))) < MIN_SPEAKERS:
        raise InputError(
            f"training needs at least {MIN_SPEAKERS} labelled speakers, and found {count}; "
            "use a folder for each speaker, or a `speaker` column or array"
        )
    if unlabelled := sum(not speaker for speaker in speakers):
        log.warning("%d items have no speaker, so they train only what needs none", unlabelled)
