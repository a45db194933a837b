import logging
import shutil
from dataclasses import replace
from itertools import count

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

import brevox
from brevox.cli import main
from brevox.core.embeddings import Embeddings, Qualities
from brevox.extractors import TotalVariability
from brevox.formats import model_file
from brevox.formats.data import read_data
from brevox.formats.embeddings import write_embeddings
from brevox.formats.manifest import read_segments
from brevox.metrics import eer
from brevox.recipe import read_recipe
from brevox.training import corpus


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def model(voices, small_recipe, cache):
    return brevox.train(voices, small_recipe, name="small", cache=cache)


def test_a_trained_model_tells_strangers_apart(model, stranger):
    speakers = np.repeat(np.arange(8), 2)
    parties = model.prepare(model.embed(*map(stranger, speakers)))
    enrol, test = np.triu_indices(len(speakers), 1)
    llrs, is_target = model.score(parties, parties, enrol, test), speakers[enrol] == speakers[test]
    assert eer(llrs, is_target) < 0.2
    assert llrs[is_target].mean() > 0 > llrs[~is_target].mean()


def test_a_back_end_trained_on_a_models_embeddings_knows_their_columns(model, voices, small_recipe):
    embeddings = model.embed_segments(read_data(voices)).embeddings
    backend = brevox.train(embeddings, small_recipe).recipe.backend
    assert backend.scorer.widths == (8, 6)
    assert (backend.residual.start_, backend.residual.stop_) == (14, 14 + 4 * 5)
    assert np.linalg.norm(embeddings.vectors[:, 14:], axis=1) == pytest.approx(1, abs=1e-5)


def test_a_saved_model_holds_its_recipe_and_gives_the_same_llr(model, stranger, tmp_path):
    model.save(tmp_path / "model")
    loaded, pair = brevox.load(tmp_path / "model"), (stranger(0), stranger(1))
    assert loaded.verify(*pair).llr == model.verify(*pair).llr
    assert loaded.recipe.training == model.recipe.training
    assert loaded.support.population.groups == {"": 12}
    assert loaded.support.population.recordings == 36


def test_an_interrupted_command_resumes_to_the_same_bytes(
    model, voices, small_recipe, tmp_path, monkeypatch
):
    output, calls, step = tmp_path / "small.brevox", count(1), TotalVariability.reestimated
    command = ["train", str(voices), "--recipe", str(small_recipe), "-o", str(output)]

    def interrupted_step(self, *args, **kwargs):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return step(self, *args, **kwargs)

    monkeypatch.setattr(TotalVariability, "reestimated", interrupted_step)
    assert CliRunner().invoke(main, command).exit_code == 1
    assert not output.exists()

    monkeypatch.setattr(corpus, "_write_shard", lambda *_: pytest.fail("analysed audio twice"))
    monkeypatch.setenv("BREVOX_THREADS", "3")
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 0, result.output
    assert "Training the extractor" in result.stderr
    assert output.read_bytes() == model_file.to_bytes(model)
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-7]),
        lambda path: path.write_bytes(path.read_bytes()[:-200] + bytes(200)),
        lambda path: path.unlink(),
    ],
    ids=["empty", "cut short", "zeros", "gone"],
)
def test_steps_that_a_power_cut_damaged_are_repeated(
    damage, model, voices, small_recipe, cache, tmp_path
):
    steps = shutil.copytree(cache, tmp_path / "steps")
    for pattern in ("frames-*.raw", "statistics-*", "extractor-*", "cuts-*"):
        paths = list(steps.glob(pattern))
        assert paths
        for path in paths:
            damage(path)
    again = brevox.train(voices, small_recipe, name="small", cache=steps)
    assert model_file.to_bytes(again) == model_file.to_bytes(model)


def test_the_seed_changes_the_model_and_the_given_recipe_stays_unfitted(
    model, voices, small_recipe, cache
):
    recipe = read_recipe(small_recipe)
    recipe.training = msgspec.structs.replace(recipe.training, seed=1, shrinkages=())
    before = model_file.to_bytes(recipe)
    assert (
        brevox.train(voices, recipe, cache=cache).extractor_fingerprint
        != model.extractor_fingerprint
    )
    assert model_file.to_bytes(recipe) == before


def test_bad_files_are_named_and_unlabelled_ones_are_used(
    voices, small_recipe, tmp_path, wav_writer, stranger, caplog
):
    data = shutil.copytree(voices, tmp_path / "data")
    (data / "000" / "broken.wav").write_text("not audio")
    wav_writer(data / "001" / "silent.wav", np.zeros(16000))
    wav_writer(data / "nobody.wav", stranger(0)[0])
    with caplog.at_level(logging.WARNING):
        population = brevox.train(data, small_recipe).support.population
    assert "broken.wav: empty, damaged or not audio" in caplog.text
    assert "silent.wav: only 0.00 s of speech" in caplog.text
    assert (population.groups, population.recordings) == ({"": 12}, 37)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: replace(s, speaker=None), "at least 4 labelled speakers, and found 0"),
        (lambda s: replace(s, session=s.speaker), "two or more sessions"),
    ],
)
def test_data_that_cannot_calibrate_is_refused(voices, small_recipe, change, cause):
    with pytest.raises(brevox.InputError, match=cause):
        brevox.train([change(segment) for segment in read_segments(voices)], small_recipe)


def drawn_embeddings(rng, speakers, dim=16):
    """Three sessions of each speaker, each whole and cut, with noise that falls with time."""
    seconds = np.tile([40, 8, 3, 1, 0.5], 3 * speakers) * rng.uniform(0.8, 1.2, 15 * speakers)
    row = np.arange(len(seconds))
    vectors = rng.normal(size=(speakers, dim))[row // 15]
    vectors += 0.4 * rng.normal(size=(3 * speakers, dim))[row // 5]
    vectors += rng.normal(size=vectors.shape) / np.sqrt(seconds)[:, None]
    labels = (column.astype(str) for column in (row, row // 15, row // 5))
    return Embeddings(vectors, Qualities(seconds), *labels)


def test_llrs_on_new_speakers_are_calibrated_at_every_duration(rng):
    model, fresh = brevox.train(drawn_embeddings(rng, 120)), drawn_embeddings(rng, 150)
    parties, seconds = model.prepare(fresh), fresh.qualities.seconds
    for test_seconds in (0.5, 1, 3):
        is_test = abs(np.log(seconds / test_seconds)) < 0.25
        enrol, test = np.nonzero(
            (seconds > 20)[:, None] & is_test & (fresh.sessions[:, None] != fresh.sessions)
        )
        llrs = model.score(parties, parties, enrol, test)
        found = brevox.metrics.evaluate(llrs, fresh.speakers[enrol] == fresh.speakers[test])
        assert found.c_mc < 0.04
    with pytest.raises(brevox.InputError, match="give it embeddings"):
        model.embed((np.zeros(16000), 16000))


def test_labels_that_mean_nothing_are_refused(rng):
    """A calibration that had seen its back end's speakers would be confident here."""
    data = drawn_embeddings(rng, 60, dim=40)
    sessions = data.sessions.astype(int)
    data = replace(data, speakers=(rng.permutation(sessions.max() + 1) // 3)[sessions].astype(str))
    with pytest.raises(brevox.InputError, match="check the speaker labels"):
        brevox.train(data, "plda")


def test_a_file_of_embeddings_keeps_its_extractor_and_needs_no_durations_for_plda(rng, tmp_path):
    data, path = drawn_embeddings(rng, 30), tmp_path / "own.npz"
    write_embeddings(path, data, extractor="0123456789abcdef")
    assert brevox.train(path, "plda").extractor_fingerprint == "0123456789abcdef"
    np.savez(path, embeddings=data.vectors, id=data.ids, speaker=data.speakers)
    assert brevox.train(path, "plda").extractor_fingerprint is None


def test_a_model_accepts_the_few_speakers_that_it_was_trained_on(rng):
    data = drawn_embeddings(rng, 10, dim=60)
    recipe = read_recipe("default")
    recipe.training = msgspec.structs.replace(recipe.training, shrinkages=())
    model = brevox.train(data, recipe)
    whole = model.prepare(data[::5])
    assert model.recipe.backend.cohort
    assert model.score(whole, whole, np.arange(0, 30, 3), np.arange(1, 30, 3)).min() > 1


def test_the_model_may_not_replace_a_recording(voices):
    recording = voices / "000" / "0.wav"
    before = recording.read_bytes()
    result = CliRunner().invoke(main, ["train", str(voices), "-o", str(recording)])
    assert "is a recording" in result.stderr
    assert recording.read_bytes() == before
