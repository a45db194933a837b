"""`--device` on whole commands."""

import numpy as np
import pytest
from click.testing import CliRunner
from training.conftest import SMALL_RECIPE, speak, write_wav

from brevox.cli import main
from brevox.core.devices import CPU, Device
from brevox.formats.embeddings import read_embeddings


def run(*arguments):
    done = CliRunner().invoke(main, ["-q", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def test_train_embed_and_score_agree_with_the_cpu(device_name, tmp_path, monkeypatch, rng):
    voices, recipe, trials = tmp_path / "voices", tmp_path / "small.toml", tmp_path / "trials"
    for speaker, take in np.ndindex(12, 3):
        write_wav(voices / f"{speaker:03}" / f"{take}.wav", speak(speaker, rng))
    recipe.write_text(SMALL_RECIPE)
    # A model file is tried out on the CPU as it loads.
    monkeypatch.setattr("brevox.model.loading.check_sound", lambda *_: None)
    used, put = set(), Device.put
    monkeypatch.setattr(Device, "put", lambda self, *given: used.add(self) or put(self, *given))

    def outputs(device):
        model, vectors, scores = (tmp_path / f"{device}.{end}" for end in ("brevox", "npz", "txt"))
        run("train", voices, "--recipe", recipe, "-o", model, "--device", device)
        run("embed", voices, "--model", model, "-o", vectors, "--device", device)
        embedded = read_embeddings(vectors)
        trials.write_text("".join(f"{a} {b}\n" for a in embedded.ids[:9] for b in embedded.ids[9:]))
        run(
            "score", vectors, "--trials", trials, "--model", model, "-o", scores, "--device", device
        )
        return embedded.vectors, np.loadtxt(scores, usecols=2)

    vectors, scores = outputs(device_name)
    assert used
    assert CPU not in used
    wanted_vectors, wanted_scores = outputs("cpu")
    assert vectors == pytest.approx(wanted_vectors, abs=0.02)
    assert scores == pytest.approx(wanted_scores, abs=0.1)


@pytest.mark.parametrize("command", [["train"], ["embed"], ["score", "--trials", "trials"]])
def test_an_unknown_device_is_refused_before_any_work(command, tmp_path):
    done = CliRunner().invoke(main, [*command, "data", "-o", tmp_path / "out", "--device", "gpu"])
    assert done.exit_code == 1
    assert done.output == "Error: no device is called 'gpu'; choose cpu, cuda or cuda:N\n"
