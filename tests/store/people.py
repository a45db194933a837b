"""Synthetic speakers, as audio and as embeddings, for the tiny model in the sample store."""

import gzip
from functools import cache
from pathlib import Path

import numpy as np
from training.conftest import RATE, speak

from brevox.core.embeddings import Embeddings
from brevox.formats.embeddings import write_embeddings

SAMPLES = Path(__file__).with_name("samples")


@cache
def voice(person, take):
    return speak(100 + person, np.random.default_rng([person, take])), RATE


def unpacked(sample, folder):
    path = folder / sample.stem
    path.write_bytes(gzip.decompress(sample.read_bytes()))
    return path


def crowd(model, path, size, seed=0):
    """An embeddings file of `size` speakers with one recording each."""
    rng, usual = np.random.default_rng([seed, size]), model.support.familiarity
    vectors = rng.normal(usual.mean_, np.sqrt(usual.variances_), (size, len(usual.mean_)))
    qualities = model.embed(voice(0, 0)).qualities[np.zeros(size, int)]
    qualities.seconds[:] = rng.uniform(1, 4, size)
    names = np.array([f"person-{seed}-{number:05}" for number in range(size)])
    people = Embeddings(vectors.astype(np.float32), qualities, names, names)
    write_embeddings(path, people, model.extractor_fingerprint)
    return people
