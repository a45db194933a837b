from functools import cache
from pathlib import Path

import numpy as np

import brevox
from brevox import audio

RATE = 16000
EXAMPLES = Path(__file__).parents[2] / "examples"
ENROL, SAME, OTHER = (audio.read(EXAMPLES / f"{n}.flac", RATE) for n in ("enrol", "same", "other"))
TALK = np.concatenate([SAME, ENROL, OTHER])


@cache
def model():
    return brevox.load()


@cache
def enrolment():
    return model().embed((ENROL, RATE))


def chunks(samples, size):
    return (samples[start : start + size] for start in range(0, len(samples), size))
