"""Memory must not follow the size of the user's data."""

import tracemalloc
from pathlib import Path

import numpy as np
from adaptation.domains import away, model

import brevox
from brevox.adaptation import data
from brevox.adaptation.held_out import without_training_speakers
from brevox.core.segment import Segment
from brevox.recipe import Plan
from brevox.training.examples import Examples

CLIP = Path(__file__).parents[2] / "examples" / "same.flac"


def test_a_large_corpus_is_thinned_and_keeps_every_speaker(monkeypatch):
    segments = [
        Segment(id=f"{name}{number}", path=CLIP, speaker=name, session=f"{name}{number}")
        for name in ("ann", "bob")
        for number in range(6)
    ]
    embedded = brevox.load()
    whole, _ = data.gather(segments, embedded)
    monkeypatch.setattr(data, "most_examples", lambda _: len(whole) // 2)
    thin, _ = data.gather(segments, embedded)
    assert len(set(thin.occasions)) <= 6 < len(set(whole.occasions))
    assert set(thin.people) == {"ann", "bob"}


def test_embeddings_meet_the_cohort_a_block_at_a_time():
    trained, few = model("joint"), Examples.of(away(10, 1), Plan())
    many = few[np.arange(100_000) % len(few)]
    tracemalloc.start()
    try:
        kept = without_training_speakers(many, trained)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(kept) == len(many)
    all_cosines = 8 * len(many) * len(trained.recipe.backend.cohort.members)
    assert peak < all_cosines
