"""Recognising an extractor by what it makes of a fixed signal.

Exports of one network differ in their bytes, and machines in their rounding, so no hash will
do. A fingerprint spells out a few projections of the probe's embedding instead, and two
fingerprints match if those are close. Changing anything here disowns every trained model.
"""

import re

import numpy as np

from brevox.core.arrays import Array

_SECONDS = 2
_PROJECTIONS = 16
_PREFIX = "probe-"
_FORM = re.compile(f"{_PREFIX}[0-9a-f]{{{4 * _PROJECTIONS}}}")
_TOLERANCE = 0.01


def probe_signal(rate: int) -> Array:
    """Syllables of a gliding voice. Hiss fills every band, so that rounding noise fills none.

    The end is faint, because only there does the scale of the samples outlast normalisation.
    """
    time = np.arange(_SECONDS * rate) / rate
    phase = 2 * np.pi * 140 * time + 30 * np.sin(5 * time)
    formant = 6 + 4 * np.sin(9 * time)
    voice = sum(np.sin(k * phase) / (1 + (k - formant) ** 2 / 4) for k in range(1, 21))
    loud = 0.05 * voice * np.sin(11 * time) ** 2 + 0.004 * _noise(len(time))
    return np.asarray(loud * np.where(time < 0.8 * _SECONDS, 1, 1e-3), np.float32)


def fingerprint_of(embedding: Array) -> str:
    directions = _noise(_PROJECTIONS * len(embedding)).reshape(_PROJECTIONS, -1)
    projections = (directions @ embedding).astype(np.float32)
    # The upper half of a float32 keeps its whole range, and is within 0.4 % when rounded.
    upper = (projections.view(np.uint32) + 0x8000) >> 16
    return _PREFIX + upper.astype(">u2").tobytes().hex()


def same_extractor(first: str | None, second: str | None) -> bool:
    """For fingerprints of any kind. Those that are not of a probe must be equal."""
    if not (first and second and _FORM.fullmatch(first) and _FORM.fullmatch(second)):
        return first == second
    one, other = _projections(first), _projections(second)
    return bool(np.linalg.norm(one - other) <= _TOLERANCE * np.linalg.norm(one))


def _projections(fingerprint: str) -> Array:
    upper = np.frombuffer(bytes.fromhex(fingerprint.removeprefix(_PREFIX)), ">u2")
    return (upper.astype(np.uint32) << 16).view(np.float32).astype(np.float64)


def _noise(count: int) -> Array:
    """Within ±1. NumPy promises a fixed stream only for the raw bits."""
    return np.asarray(np.random.PCG64(0).random_raw(count) / 2.0**63 - 1)
