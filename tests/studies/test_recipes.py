import numpy as np
import pytest
from studies.corpora import write_manifest

import brevox
from brevox.audio import read
from brevox.recipe import Cuts, read_recipe
from brevox.studies.design import Design, mapping_of
from brevox.training import train


@pytest.mark.parametrize(
    ("name", "width", "components", "plda_rank"),
    [("ben-kheder", 50, 512, 100), ("hong", 32, 1024, 120)],
)
def test_recipes_hold_the_published_sizes(rng, name, width, components, plda_rank):
    recipe = read_recipe(name)
    (extractor,), analyser = recipe.extractors, recipe.analyser
    frames = analyser.analyse(rng.normal(size=8000) * (np.arange(8000) > 4000) + 1e-3)
    assert recipe.framing.sample_rate == 8000
    assert analyser.speech(frames).features(extractor.front_end).shape[1] == width
    assert (extractor.ubm.components, extractor.total_variability.rank) == (components, 400)
    assert recipe.backend.scorer.rank == plda_rank


def test_the_study_can_analyse_audio_once_for_both():
    first, second = Design.of().ben_kheder, Design.of().hong
    assert (first.framing, first.vad) == (second.framing, second.vad)
    assert first.training.folds == second.training.folds


@pytest.mark.parametrize("name", ["ben-kheder", "hong"])
def test_recipes_train_save_load_and_verify(shared, tmp_path, name):
    recipe = read_recipe(name)
    recipe.extractors[0].ubm.components = 16
    recipe.extractors[0].total_variability.rank = 10
    recipe.training = type(recipe.training)(
        cuts=Cuts(seconds=(2, 5), count=3), piece_seconds=3, folds=3
    )
    if name == "ben-kheder":
        mapping_of(recipe).durations, mapping_of(recipe).min_long_seconds = [2, 5], 10
    manifest = write_manifest(tmp_path / "train.csv", shared / "speech/train", 30, 15)
    model = train(manifest, recipe)
    model.save(tmp_path / "model")
    loaded = brevox.load(tmp_path / "model")

    def clip(file, start):
        return read(shared / "speech/eval" / file, 8000)[start * 8000 :][:48000], 8000

    enrol, same = clip("121/121-121726.opus", 0), clip("121/121-121726.opus", 20)
    other = clip(next((shared / "speech/eval/1089").iterdir()), 0)
    assert loaded.verify(enrol, same).llr == model.verify(enrol, same).llr
    assert loaded.verify(enrol, same).llr > loaded.verify(enrol, other).llr
