import wave

import numpy as np
import pytest
from scipy.signal import lfilter

RATE = 16000
VOWELS = [(700, 1200, 2600), (300, 2200, 3000), (350, 800, 2400), (500, 1800, 2500)]

SMALL_RECIPE = """
extends = "default"
speech_check.sounds = 12

[[extractors]]
kind = "ivector"
ubm = { components = 4, iterations = 2 }
total_variability = { rank = 8, iterations = 3 }
residual.directions = 5
observation.front_end = { static = { kind = "mfcc", first = "c0" }, normalisation.kind = "gain" }

[[extractors]]
kind = "ivector"
clean_only = true
ubm = { components = 4, iterations = 2 }
total_variability = { rank = 6, iterations = 2 }

[training]
folds = 2
piece_seconds = 1
shrinkages = [0.5, 1.0]
copies = { speeds = [1.1], degraded = 1, shared = 0, excerpt_seconds = 2 }
cuts = { seconds = [0.5, 1.5] }
"""


def speak(speaker, rng, syllables=16):
    """Vowels from a pulse train, with a pitch and a vocal tract of the speaker's own."""
    own = np.random.default_rng(speaker)
    pitch, tract = own.uniform(100, 220), own.uniform(0.8, 1.25, 3)
    parts = []
    for vowel in rng.integers(len(VOWELS), size=syllables):
        phase = np.arange(RATE // 4) * pitch * rng.uniform(0.95, 1.05) / RATE
        sound = np.diff(np.floor(phase), prepend=0)
        for formant in VOWELS[vowel] * tract:
            sound = lfilter([1], [1, -1.94 * np.cos(2 * np.pi * formant / RATE), 0.97**2], sound)
        parts += [0.2 * sound / abs(sound).max() * np.hanning(len(sound)), np.zeros(RATE // 20)]
    samples = np.concatenate(parts)
    return samples + rng.normal(0, 2e-4, len(samples))


def write_wav(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """Twelve speaker folders of three recordings each."""
    folder, rng = tmp_path_factory.mktemp("voices"), np.random.default_rng(0)
    for speaker in range(12):
        for take in range(3):
            write_wav(folder / f"{speaker:03}" / f"{take}.wav", speak(speaker, rng))
    return folder


@pytest.fixture(scope="session")
def small_recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "small.toml"
    path.write_text(SMALL_RECIPE)
    return path


@pytest.fixture
def stranger(rng):
    return lambda speaker: (speak(100 + speaker, rng), RATE)


@pytest.fixture
def wav_writer():
    return write_wav
