"""The user's audio or embeddings, as a given model sees them."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import msgspec

from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.segment import Segment
from brevox.formats.data import read_data
from brevox.formats.embeddings import embeddings_extractor, holds_embeddings
from brevox.model import Model
from brevox.model.durations import needs_durations_to_score
from brevox.model.embedding import check_has_extractor
from brevox.model.trial_lists import check_extractor
from brevox.recipe.plan import Copies, Cuts
from brevox.training.budget import dimensions_of, most_examples
from brevox.training.corpus import analyse_corpus
from brevox.training.examples import Examples, embed_cuts, embed_cuts_pretrained, thinned
from brevox.training.extractor import TrainedExtractor
from brevox.training.workspace import Workspace

Data: TypeAlias = PathLike | Sequence[Segment] | Embeddings | Examples

_CUTS = Cuts(seconds=(1, 2, 4, 9, 22), count=3, spread=1.5)


def _bind(model: Model, path: PathLike) -> Model:
    """Refuse another extractor's embeddings. An imported back end adopts those it first meets."""
    if not holds_embeddings(path):
        return model
    fingerprint = embeddings_extractor(path)
    check_extractor(model, fingerprint, path)
    if model.extractor_fingerprint is None:
        return msgspec.structs.replace(model, embeddings_from=fingerprint)
    return model


def load_data(
    path: PathLike,
    model: Model,
    where: Mapping[str, str] | None = None,
    *,
    allow_pipes: bool = False,
    utt2dur: Path | None = None,
    utt2spk: Path | None = None,
) -> tuple[list[Segment] | Embeddings, Model]:
    """What `read_data` finds, and the model bound to its extractor."""
    items = read_data(
        path,
        where,
        allow_pipes=allow_pipes,
        utt2dur=utt2dur,
        utt2spk=utt2spk,
        needs_durations=needs_durations_to_score(model),
    )
    return items, _bind(model, path)


def gather(data: Data, model: Model) -> tuple[Examples, Model]:
    """Embeddings as they are, or each recording whole and in cuts; and the model bound to them."""
    if isinstance(data, str | os.PathLike):
        data, model = load_data(data, model)
    if not len(data):
        raise InputError("no audio or embeddings were given")
    if isinstance(data, Embeddings):
        data = Examples.of(data, model.recipe.training)
    examples = data if isinstance(data, Examples) else _embed(data, model)
    examples = replace(examples, embeddings=model.recipe.backend.split(examples.embeddings))
    # Refuses the wrong dimension, or a missing quality, before any arithmetic meets it.
    model.recipe.backend.prepare(examples.embeddings[:1])
    model.check_scale(examples.embeddings)
    if model.support:
        examples = replace(examples, embeddings=model.support.measure(examples.embeddings))
    return examples, model


def _embed(segments: Sequence[Segment], model: Model) -> Examples:
    recipe, pretrained = model.recipe, model.recipe.pretrained
    check_has_extractor(recipe)
    plan = msgspec.structs.replace(recipe.training, copies=Copies())
    least, most = recipe.min_speech_seconds, pretrained.training_seconds if pretrained else None
    with tempfile.TemporaryDirectory(prefix="brevox-", ignore_cleanup_errors=True) as folder:
        corpus = analyse_corpus(segments, recipe.analyser, plan, Workspace(folder), least, most)
        corpus = thinned(corpus, _CUTS, most_examples(dimensions_of(recipe)), plan.seed)
        if pretrained:
            return embed_cuts_pretrained(corpus, pretrained, _CUTS, plan.seed)
        fitted = [TrainedExtractor(extractor=one, held_out={}, key="") for one in recipe.extractors]
        return embed_cuts(corpus, fitted, _CUTS, plan.seed, held_out=False)
