import copy
import json

import numpy as np
import pytest
from click.testing import CliRunner
from extractors.networks import THREE_D_SPEAKER, weights, write_network

import brevox
from brevox import InputError
from brevox.cli import main
from brevox.features import Fbank, fbank
from brevox.formats.manifest import read_segments
from brevox.recipe import read_recipe
from brevox.training.corpus import analyse_corpus
from brevox.training.workspace import Workspace

RECIPE = """
extends = "neural"
speech_check.sounds = 12
pretrained.training_seconds = 4

[training]
folds = 2
shrinkages = [0.85]
copies = { degraded = 1, shared = 0, excerpt_seconds = 2 }
cuts = { seconds = [0.5, 1.5] }
"""


def run(*words):
    return CliRunner().invoke(main, ["-q", *map(str, words)])


def spectrum(samples):
    energies = fbank(samples, 16000, Fbank(bins=16))
    return energies.mean(axis=0) - energies.mean()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    (folder / "recipe.toml").write_text(RECIPE)
    write_network(folder / "net.onnx")
    write_network(folder / "other.onnx", layer=weights(seed=1))
    write_network(folder / "export.onnx", THREE_D_SPEAKER, weights() * np.float32(1.003))
    return folder


@pytest.fixture(scope="module")
def trained(folder, voices):
    network, path = write_network(folder / "gone.onnx"), folder / "net.brevox"
    result = run(
        "train", voices, "--extractor", network, "--recipe", folder / "recipe.toml", "-o", path
    )
    assert result.exit_code == 0, result.output
    network.unlink()
    return path


def test_a_trained_model_needs_no_onnx_file(trained, voices):
    enrol, test = voices / "000" / "0.wav", voices / "000" / "1.wav"
    answer = json.loads(run("verify", enrol, test, "--model", trained, "--json").stdout)
    strangers = [voices / f"{speaker:03}" / "1.wav" for speaker in range(1, 6)]
    model = brevox.load(trained)
    assert answer["llr"] > np.mean([model.verify(enrol, other).llr for other in strangers])
    assert answer["decision"] in ("same", "inconclusive")


def test_without_a_back_end_there_is_only_a_cosine(folder, voices):
    network, enrol, test = folder / "net.onnx", voices / "000" / "0.wav", voices / "001" / "0.wav"
    remedy = f"brevox train DATA --extractor {network} -o MODEL"
    words = ["verify", enrol, test, "--model", network]
    answer, text = json.loads(run(*words, "--json").stdout), run(*words)
    first, second = brevox.load(network).embed(enrol, test).vectors
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    assert answer["cosine"] == pytest.approx(cosine, abs=1e-5)
    assert (answer["llr"], answer["decision"], answer["calibrated"]) == (None, None, False)
    assert "uncalibrated" in text.stdout
    assert "LLR" not in text.stdout
    for output in (answer["warnings"][0], text.stderr, run(*words, "--report", "a.html").stderr):
        assert remedy in output
    with pytest.raises(InputError, match="brevox train DATA --extractor"):
        brevox.load(network).verify(enrol, test)


def test_only_embeddings_of_the_same_network_are_scored(folder, trained, voices, tmp_path):
    first, second = (segment.id for segment in read_segments(voices)[:2])
    (tmp_path / "trials").write_text(f"{first} {second}\n")

    def score(network, model):
        stored, scores = tmp_path / "vectors.npz", tmp_path / "scores"
        run("embed", voices, "--model", folder / network, "-o", stored)
        return run("score", stored, "--trials", tmp_path / "trials", "--model", model, "-o", scores)

    assert score("export.onnx", trained).exit_code == 0
    assert "does not come from this model's extractor" in score("other.onnx", trained).stderr
    assert "`brevox train DATA --extractor" in score("net.onnx", folder / "net.onnx").stderr


def test_a_back_end_takes_another_export_but_no_other_network(folder, trained):
    assert brevox.load(trained, extractor=folder / "export.onnx").support is not None
    with pytest.raises(InputError, match=r"trained for gone\.onnx, and other\.onnx"):
        brevox.load(trained, extractor=folder / "other.onnx")


def test_changed_weights_in_a_model_file_are_noticed(folder, trained, voices, tmp_path):
    model = brevox.load(trained)
    model.recipe.pretrained.onnx_ = np.fromfile(folder / "other.onnx", np.uint8)
    model.save(tmp_path / "changed.brevox")
    with pytest.raises(InputError, match="no longer embeds"):
        brevox.load(tmp_path / "changed.brevox").embed(voices / "000" / "0.wav")


def test_a_function_trains_and_is_given_again_on_loading(folder, voices, stranger, tmp_path):
    model = brevox.train(voices, folder / "recipe.toml", extractor=spectrum)
    enrol, same, other = stranger(1), stranger(1), stranger(2)
    llr = copy.deepcopy(model).verify(enrol, same).llr
    assert llr > model.verify(enrol, other).llr
    path = tmp_path / "function.brevox"
    model.save(path)
    assert brevox.load(path, extractor=spectrum).verify(enrol, same).llr == pytest.approx(llr)
    with pytest.raises(InputError, match="the Python function spectrum"):
        brevox.load(path).verify(enrol, same)
    with pytest.raises(InputError, match="embeds differently"):
        brevox.load(path, extractor=lambda samples: -spectrum(samples))


def test_training_reads_only_the_start_of_each_recording(folder, voices, tmp_path):
    recipe = read_recipe(folder / "recipe.toml").with_extractor(spectrum)
    settings = read_segments(voices)[:3], recipe.analyser, recipe.training, Workspace(tmp_path), 0.1
    whole, capped = analyse_corpus(*settings), analyse_corpus(*settings, 3)
    assert max(take.stop - take.start for take in capped.takes) == 298
    np.testing.assert_allclose(
        capped.frames(capped.takes[0]), whole.frames(whole.takes[0])[:298], atol=0.1
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--recipe neural", "name one with --extractor"),
        ("--features wespeaker", "name that with --extractor"),
        ("--extractor camplus", "campplus or wespeaker-resnet34"),
        ("--extractor net.onnx --features mfcc", "3d-speaker or wespeaker"),
        ("--extractor net.onnx -o net.onnx", "also an input"),
        ("--extractor net.onnx -o new.onnx", "name it new.brevox"),
    ],
)
def test_mistaken_options_are_named(folder, voices, monkeypatch, options, cause):
    monkeypatch.chdir(folder)
    result = run("train", voices, "-o", "new.brevox", *options.split())
    assert result.exit_code == 1
    assert cause in result.stderr
