"""Synthetic speakers at home and through a channel, and models trained at home."""

from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
from backend.voices import draw_voices

from brevox.backend import Backend, Centre, Cohort, Joint, KaldiPlda, LengthNorm, Plda
from brevox.calibration import Logistic, QualityAware
from brevox.metrics import evaluate
from brevox.model import Model
from brevox.recipe import Plan, Recipe
from brevox.training import train

DIM = 40


def home(speakers, seed, sessions=3):
    voices = draw_voices(np.random.default_rng(seed), speakers, sessions, dim=DIM)
    return replace(voices, sessions=voices.sessions.astype(str))


def away(speakers, seed, sessions=3):
    """The channel weakens the voice, and adds an offset and noise."""
    voices = home(speakers, seed, sessions)
    noise = 0.4 * np.random.default_rng([seed, 1]).normal(size=voices.vectors.shape)
    return replace(
        voices, vectors=2 + 0.8 * (voices.vectors - 2) + np.sin(np.arange(DIM) ** 2) + noise
    )


def unlabelled(embeddings):
    return replace(embeddings, speakers=None)


@cache
def model(kind):
    if kind == "kaldi":
        psi = np.linspace(1.5, 0.5, DIM) ** 2
        scorer = KaldiPlda(mean_=np.zeros(DIM), transform_=np.eye(DIM), psi_=psi)
        backend = Backend(transforms=[Centre(mean_=np.full(DIM, 2.0))], scorer=scorer)
        return Model(name=kind, recipe=Recipe(backend=backend, calibrator=Logistic()))
    backend, calibrator = {
        "joint": (Backend(scorer=Joint(), cohort=Cohort(size=150)), QualityAware()),
        "plda": (
            Backend(transforms=[Centre(), LengthNorm()], scorer=Plda(shrinkage=0.3)),
            Logistic(),
        ),
    }[kind]
    return train(
        home(100, 0), Recipe(backend=backend, calibrator=calibrator, training=Plan(folds=2))
    )


def trial_llrs(scorer, embeddings):
    """Of all pairs of sessions, with their labels."""
    enrol, test = np.nonzero(embeddings.sessions[:, None] < embeddings.sessions)
    parties = scorer.prepare(embeddings)
    same = embeddings.speakers[enrol] == embeddings.speakers[test]
    return scorer.score(parties, parties, enrol, test), same


def measure(scorer, embeddings):
    return evaluate(*trial_llrs(scorer, embeddings))


def raw(scorer):
    return msgspec.structs.replace(scorer, support=None)
