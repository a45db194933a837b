import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brevox.formats.manifest import read_segments
from brevox.recipe import read_recipe
from brevox.training.corpus import analyse_corpus
from brevox.training.cuts import pieces, random_cut
from brevox.training.examples import embed_cuts
from brevox.training.extractor import train_extractor
from brevox.training.folds import assign_folds
from brevox.training.trials import draw_trials
from brevox.training.workspace import Workspace

speech_flags = st.lists(st.booleans(), min_size=1, max_size=400).filter(any).map(np.array)


@given(speech_flags, st.integers(1, 300), st.integers(0, 99))
def test_a_random_cut_holds_the_speech_asked_for(is_speech, frames, seed):
    cut = random_cut(is_speech, frames / 100, np.random.default_rng(seed))
    assert is_speech[cut].sum() == min(frames, is_speech.sum())


@given(speech_flags, st.floats(0.05, 3))
def test_pieces_tile_a_recording_evenly(is_speech, seconds):
    tiles = pieces(seconds)(is_speech, None)
    frames = np.arange(len(is_speech))
    assert np.array_equal(np.concatenate([frames[tile] for tile in tiles]), frames)
    assert np.ptp([is_speech[tile].sum() for tile in tiles]) <= 1


def test_folds_keep_speakers_whole_and_share_out_those_with_several_sessions():
    speakers = np.r_[np.repeat(np.arange(8), 2), np.arange(8, 40)]
    folds = assign_folds(speakers, np.arange(len(speakers)), speakers % 2, 4, seed=0)
    assert np.array_equal(folds[:16:2], folds[1:16:2])
    for group in (0, 1):
        assert sorted(folds[:16:2][group::2]) == [0, 1, 2, 3]


@pytest.fixture(scope="module")
def trained(voices, small_recipe, tmp_path_factory):
    recipe, workspace = read_recipe(small_recipe), Workspace(tmp_path_factory.mktemp("steps"))
    corpus = analyse_corpus(read_segments(voices), recipe.analyser, recipe.training, workspace, 0.1)
    return corpus, train_extractor(recipe.extractors[0], corpus, recipe.training), recipe.training


def test_trials_span_two_sessions_and_stay_inside_a_fold_and_a_speed(trained):
    corpus, extractor, plan = trained
    examples = embed_cuts(corpus, [extractor], plan.cuts, 0)
    trials = draw_trials(examples, 0, 5000)
    enrol, test = examples[trials.enrol], examples[trials.test]
    assert np.array_equal(enrol.folds, test.folds)
    assert np.array_equal(enrol.speeds, test.speeds)
    assert (enrol.occasions != test.occasions).all()
    assert np.array_equal(trials.is_target, enrol.people == test.people)
    assert 0 < trials.is_target.mean() < 1
    assert len(set(examples.embeddings.speakers)) == 24


def test_held_out_extractors_differ_from_the_final_one_but_share_its_coordinates(trained):
    corpus, extractor, plan = trained
    seen, unseen = (
        embed_cuts(corpus, [extractor], plan.cuts, 0, held_out=flag).embeddings
        for flag in (False, True)
    )
    first, second = (
        one.vectors[np.lexsort([one.qualities.snr_db, one.ids])] for one in (seen, unseen)
    )
    assert 0.7 < np.corrcoef(first.ravel(), second.ravel())[0, 1] < 0.9999
