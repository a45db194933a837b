from dataclasses import replace

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose

import brevox
from brevox.extractors import IvectorExtractor
from brevox.formats.manifest import read_segments
from brevox.recipe import read_recipe
from brevox.recipe.plan import Copies
from brevox.training.corpus import analyse_corpus
from brevox.training.cuts import cut_takes, pieces
from brevox.training.examples import embed_pieces
from brevox.training.extractor import train_extractor
from brevox.training.workspace import Workspace


@pytest.fixture
def recipe(small_recipe):
    recipe = read_recipe(small_recipe)
    recipe.speech_check = None
    recipe.training = msgspec.structs.replace(
        recipe.training, examples="pieces", copies=Copies(), shrinkages=()
    )
    return recipe


def test_stored_pieces_embed_as_fresh_ones_do(recipe, voices, tmp_path, monkeypatch):
    plan, segments = recipe.training, read_segments(voices)
    segments[0] = replace(segments[0], end=1.2)
    corpus = analyse_corpus(segments, recipe.analyser, plan, Workspace(tmp_path), 0.1)
    trained = [train_extractor(recipe.extractors[0], corpus, plan)]
    with monkeypatch.context() as patch:
        patch.setattr(IvectorExtractor, "statistics", lambda *_: pytest.fail("aligned twice"))
        found = embed_pieces(corpus, trained, plan).embeddings

    for take in corpus.takes[:2] + corpus.takes[-1:]:
        extractor = trained[0].for_fold(corpus.folds[take.segment])
        cut = [one for *_, one in cut_takes(corpus.bundle([take]), pieces(1), plan.seed)]
        own = found[np.strings.startswith(found.ids, f"{segments[take.segment].id}#")]
        assert own.qualities.seconds[0] == pytest.approx(take.speech_seconds)
        each = extractor.statistics(cut)
        total = type(each)(each.counts.sum(axis=0)[None], each.sums.sum(axis=0)[None])
        assert_allclose(own.vectors[:1], extractor.transform(total), atol=1e-4)
        if take.segment == 0:
            assert len(own) == len(cut) == 1
        else:
            assert_allclose(own.vectors[1:], extractor.embed(cut), atol=1e-4)
            assert_allclose(own.qualities.seconds[1:], [one.seconds for one in cut])


def test_pieces_train_a_model_also_where_an_extractor_skips_the_copies(recipe, voices, stranger):
    recipe.training = msgspec.structs.replace(recipe.training, copies=Copies(degraded=1))
    model = brevox.train(voices, recipe)
    assert model.support.population.recordings == 36
    assert model.verify(stranger(0), stranger(0)).llr > model.verify(stranger(0), stranger(1)).llr


def test_a_pretrained_extractor_has_no_pieces(recipe, voices):
    with pytest.raises(brevox.InputError, match='examples = "cuts"'):
        brevox.train(voices, recipe, extractor=lambda samples: [1, samples.std()])
