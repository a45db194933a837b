"""What the shipped model promises, on real speech."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr
from click.testing import CliRunner
from scipy.signal import firwin, oaconvolve

import brevox
from brevox import audio
from brevox.cli import main
from brevox.formats import model_file
from brevox.model.loading import BUILT_IN
from brevox.recipe import read_recipe

EXAMPLES = Path(__file__).parents[2] / "examples"
RATE = 16000
TIME = np.arange(5 * RATE) / RATE


@pytest.fixture(scope="module")
def model():
    return brevox.load()


def clip(name):
    return audio.read(EXAMPLES / f"{name}.flac", RATE)


def test_it_is_small_credited_and_made_from_the_default_recipe(model):
    assert BUILT_IN["default"].stat().st_size <= 20_000_000
    assert "LibriSpeech" in model.support.population.description
    recipe = read_recipe("default")
    assert model_file.to_bytes(model.recipe.analyser.settings) == model_file.to_bytes(
        recipe.analyser.settings
    )
    assert model.recipe.training.copies == recipe.training.copies


def test_the_example_speakers_are_told_apart(model):
    assert model.verify(EXAMPLES / "enrol.flac", EXAMPLES / "same.flac").decision == "same"
    assert model.verify(EXAMPLES / "enrol.flac", EXAMPLES / "other.flac").llr < 0


def test_a_repeated_enrolment_adds_nothing(model):
    enrol, test = clip("enrol"), (clip("same"), RATE)
    repeats = [(enrol[: 4 * RATE], RATE), (enrol, RATE), (enrol, RATE)]
    once = model.verify((enrol, RATE), test).llr
    assert model.verify(repeats, test).llr == pytest.approx(once, abs=1e-4)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.sin(2000 * TIME), "no speech"),
        (np.random.default_rng(0).normal(size=3 * RATE) / 9, "no speech"),
    ],
)
def test_steady_sounds_are_refused(model, samples, cause):
    with pytest.raises(brevox.TooLittleSpeech, match=cause):
        model.verify((clip("enrol"), RATE), (samples, RATE))


def beeps(rng):
    return np.sin(2 * np.pi * rng.uniform(430, 450) * TIME) * (TIME % 0.5 < 0.3) + rng.normal(
        0, 1e-3, len(TIME)
    )


def noise_bursts(rng):
    return rng.normal(size=len(TIME)) * (0.02 + np.sin(9 * TIME) ** 2)


def tune(rng):
    pitch = 220 * 2 ** (rng.choice([0, 2, 4, 7, 9], 20).repeat(RATE // 4) / 12)
    return sum(np.sin(2 * np.pi * k * pitch * TIME) / k for k in range(1, 9)) * np.exp(
        -9 * (TIME % 0.25)
    )


@pytest.mark.parametrize("sound", [beeps, noise_bursts, tune])
def test_tones_noise_and_music_never_match_each_other(model, sound, rng):
    result = model.verify((sound(rng) / 9, RATE), (sound(rng) / 9, RATE))
    assert abs(result.llr) < 0.5
    assert result.decision == "inconclusive"
    assert result.warnings


def test_strangers_on_one_kind_of_telephone_line_do_not_sound_alike(model, shared):
    line = firwin(1001, [300, 3400], pass_zero=False, window=("kaiser", 14), fs=RATE)
    folders = sorted(path for path in (shared / "speech/eval").iterdir() if path.is_dir())[:12]
    voices = (audio.read(min(folder.iterdir()), RATE)[: 10 * RATE] for folder in folders)
    calls = [(soxr.resample(oaconvolve(voice, line), RATE, 8000), 8000) for voice in voices]
    parties = model.prepare(model.embed(*calls))
    llrs = model.score(parties, parties, *np.triu_indices(len(calls), 1))
    assert np.median(llrs) < -1
    assert llrs.max() < 4.6


def test_accuracy_and_calibration_on_the_protocol(shared, tmp_path):
    """Scored by the protocol's own script, which shares no code with brevox."""
    speech, trials, scores = shared / "speech", tmp_path / "trials", tmp_path / "scores"

    def protocol(*arguments):
        return subprocess.check_output([sys.executable, speech / "protocol.py", *arguments])

    trials.write_bytes(protocol("trials", speech / "eval"))
    command = ["score", speech / "eval/segments.csv", "--trials", trials, "-o", scores]
    assert CliRunner().invoke(main, list(map(str, command))).exit_code == 0
    report = json.loads(protocol("report", speech / "eval", scores))
    for role, eer in {"1s": 6.5, "2s": 3.9, "3s": 3.2, "pooled": 3.1}.items():
        assert report[role]["eer"] <= eer
    assert report["pooled"]["cllr"] <= 0.15
    for role, found in report.items():
        assert found["cllr"] - found["min_cllr"] <= (0.03 if role == "pooled" else 0.05)


def test_a_sliver_of_speech_is_told_to_be_longer(model):
    result = model.verify(EXAMPLES / "enrol.flac", (clip("same")[RATE : RATE + 4000], RATE))
    assert result.advice.obstacle == "duration"


def test_a_list_in_place_of_one_recording_is_named(model):
    with pytest.raises(brevox.InputError, match="give one recording here"):
        model.verify(EXAMPLES / "enrol.flac", [EXAMPLES / "same.flac"])


@pytest.mark.parametrize("seconds", [1.3, 1.9, 2.4])
def test_zeros_after_a_cut_word_leave_it_speech(model, seconds):
    cut = clip("same")[: int(seconds * RATE)]
    both = model.embed((cut, RATE), (np.r_[cut, np.zeros(RATE, np.float32)], RATE))
    assert np.ptp(both.qualities.speechlikeness) < 0.05


def test_an_adapted_model_is_calibrated_without_standing(model, rng):
    members = model.recipe.backend.cohort.members[:200]
    shift = 2 * members.vectors.std(axis=0) * rng.normal(size=members.vectors.shape[1])
    adapted = brevox.adapt(replace(members, vectors=members.vectors + shift), model).model
    assert model.recipe.calibrator.standing
    assert not adapted.recipe.calibrator.base_.standing
