"""Faults that users of other toolkits met in fitting a back end to their own vectors."""

from pathlib import Path

import numpy as np
import pytest
from backend.synthetic import Population, never_falls
from cli.clips import run
from extractors.networks import weights, write_network
from numpy.testing import assert_allclose
from service.serving import serving
from training.conftest import speak, write_wav
from user_reports.doors import Service

import brevox
from brevox.backend import Lda, Plda
from brevox.core.errors import InputError

LDA_RECIPE = """
extends = "plda"
backend.transforms = [{ kind = "centre" }, { kind = "lda", dimensions = 150 }]
"""
NETWORK_RECIPE = """
extends = "neural"
backend.transforms = [{ kind = "centre" }, { kind = "lda", dimensions = 150 }]
backend.scorer = { kind = "plda" }
speech_check.sounds = 12

[training]
folds = 2
copies = { degraded = 0, shared = 0 }
cuts = { seconds = [1.5] }
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    def train_on(vectors, speakers, recipe="plda"):
        ids, seconds = np.arange(len(vectors)).astype(str), np.full(len(vectors), 5.0)
        np.savez("v.npz", embeddings=vectors, id=ids, speaker=speakers, seconds=seconds)
        return run(f"train v.npz --recipe {recipe} -o model")

    monkeypatch.chdir(tmp_path)
    return train_on


def test_row_14_constant_and_duplicated_columns_leave_the_scores_alone(rng):
    vectors, speakers = Population.random(rng).draw(rng, rng.integers(1, 6, 60))
    padded = np.column_stack([vectors, vectors[:, 0], np.full(len(vectors), 7.1)])
    plain, plda = Plda(rank=3).fit(vectors, speakers), Plda(rank=3).fit(padded, speakers)
    assert plda.within_rank_ == 6
    assert never_falls(plda.log_likelihoods_)
    assert_allclose(plda.score(padded, padded), plain.score(vectors, vectors), atol=1e-6)


@pytest.mark.parametrize("recipe", ["plda", "default"])
def test_row_14_such_columns_train_a_whole_model(train, rng, recipe):
    vectors, speakers = Population.random(rng).draw(rng, [4] * 30)
    padded = np.column_stack([vectors, vectors[:, 0], np.full(len(vectors), 7.1)])
    assert train(padded, speakers, recipe).exit_code == 0
    assert brevox.load("model").support.bounds.highest > 0


def test_row_15_speakers_with_one_vector_each_are_refused(rng):
    with pytest.raises(InputError, match="two or more recordings"):
        Plda().fit(rng.normal(size=(5, 896)), list("abcde"))


def test_row_15_the_command_asks_for_repeats_and_accepts_some_singletons(train, rng):
    refused = train(rng.normal(size=(5, 896)), list("abcde"))
    assert refused.exit_code == 1
    assert "session" in refused.stderr
    assert train(*Population.random(rng).draw(rng, [1, 3] * 10)).exit_code == 0


def test_row_16_lda_is_capped_by_the_speakers_and_says_so(rng, caplog):
    vectors, speakers = Population.random(rng, 192, 20).draw(rng, [3] * 10)
    lda = Lda(dimensions=150).fit(vectors, speakers)
    assert lda.transform(vectors).shape == (30, 9)
    assert lda.rank_ == 20
    assert "keeps 9 dimensions, not 150" in caplog.text


def test_row_16_so_does_the_command(train, rng, tmp_path):
    (tmp_path / "lda.toml").write_text(LDA_RECIPE)
    done = train(*Population.random(rng, 192, 20).draw(rng, [3] * 10), "lda.toml")
    assert done.exit_code == 0
    assert "keeps 9 dimensions, not 150" in done.stderr


def test_rows_14_to_16_the_service_serves_a_model_of_such_data(tmp_path, monkeypatch, rng):
    """It trains nothing itself. The network has a constant and a duplicated column."""
    monkeypatch.chdir(tmp_path)
    layer = weights()
    layer[:, 0], layer[:, 1] = 0, layer[:, 2]
    write_network("network.onnx", layer=layer)
    Path("recipe.toml").write_text(NETWORK_RECIPE)
    for speaker, count in enumerate([3] * 8 + [1] * 2):
        for take in range(count):
            write_wav(Path(f"data/{speaker}/{take}.wav"), speak(speaker, rng))
    done = run("train data --recipe recipe.toml --extractor network.onnx -o model.brevox")
    assert "not 150" in done.stderr
    known, *tests = map(Path, ["data/0/0.wav", "data/0/1.wav", "data/1/0.wav"])
    with serving(tmp_path, "--model model.brevox") as server:
        same, other = (Service(server).verify(known, test)["llr"] for test in tests)
    assert np.isfinite([same, other]).all()
    assert same > other
