"""Synthetic tones, noise and music, from which a model learns what is not speech."""

import numpy as np
import scipy

from brevox.core.arrays import Array


def draw_non_speech(seconds: float, rate: int, rng: np.random.Generator) -> Array:
    """One to four parts, each a run of notes or of noise bursts on a shared beat."""
    length, beat = int(seconds * rate), rng.uniform(0.08, 0.4)
    mix = np.zeros(length, np.float32)
    for _ in range(rng.integers(1, 5)):
        part = _part(length, rate, beat * rng.choice([1, 1, 2, 4]), rng)
        mix += part * (10 ** rng.uniform(-0.7, 0) / (part.std() + 1e-9))
    return 0.05 * mix


def _part(length: int, rate: int, step_seconds: float, rng: np.random.Generator) -> Array:
    time = np.arange(int(step_seconds * rng.uniform(0.4, 2.5) * rate)) / rate
    attack, decay = 10 ** rng.uniform(-3, -0.8), 10 ** rng.uniform(-1.6, 0.3)
    envelope = np.minimum(time / attack, 1) * np.minimum(time[::-1] / attack, 1)
    envelope *= np.exp(-time / decay)
    sounds = (
        [_noise(time, rng) for _ in range(3)] if rng.random() < 0.35 else _notes(time, rate, rng)
    )
    part = np.zeros(length + len(time), np.float32)
    for start in range(0, length, int(step_seconds * rate)):
        if start == 0 or rng.random() < 0.85:
            sound = sounds[rng.integers(len(sounds))]
            part[start : start + len(time)] += rng.uniform(0.4, 1) * envelope * sound
    return part[:length]


def _noise(time: Array, rng: np.random.Generator) -> Array:
    feedback = [1, -rng.uniform(-0.5, 0.99)]
    return np.asarray(scipy.signal.lfilter([1], feedback, rng.standard_normal(len(time))))


def _notes(time: Array, rate: int, rng: np.random.Generator) -> list[Array]:
    """A few pitches of one instrument, which may glide or waver."""
    harmonics = np.arange(1, rng.choice([2, 6, 20, 40]))
    strengths = harmonics ** -rng.uniform(0.3, 2) * rng.uniform(0.2, 1, len(harmonics))
    glide, vibrato = rng.choice([0, 0, 0, rng.normal(0, 1)]), rng.choice([0, 0.01])
    warped = np.cumsum(2 ** (glide * time / time[-1]) + vibrato * np.sin(35 * time)) / rate
    cycle, notes = np.linspace(0, 2 * np.pi, 1024, endpoint=False), []
    for pitch in 2 ** (rng.uniform(6, 10.5) + rng.integers(0, 13, rng.integers(1, 7)) / 12):
        audible = harmonics * pitch < rate / 2
        wave = strengths[audible] @ np.sin(np.outer(harmonics[audible], cycle))
        notes.append(wave[(pitch * warped * len(cycle)).astype(int) % len(cycle)])
    return notes
