from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from training.conftest import RATE, speak

import brevox
from brevox.core import tasks
from brevox.core.segment import Segment
from brevox.formats.manifest import read_segments
from brevox.model import hearing
from brevox.recipe import Cuts, read_recipe
from brevox.training import budget, corpus
from brevox.training.cuts import most_stretches, whole_and_cuts
from brevox.training.examples import thinned
from brevox.training.workspace import Workspace


def analyse(segments, recipe, folder):
    return corpus.analyse_corpus(segments, recipe.analyser, recipe.training, Workspace(folder), 0.1)


def test_speakers_take_turns_with_several_sessions_each():
    labels = [(str(speaker), str(take // 10)) for speaker in range(5) for take in range(40)]
    labels += [("once", "0")] * 4 + [(None, str(take)) for take in range(4)]
    segments = [Segment("", Path(), session, speaker) for speaker, session in labels]
    queue = [labels[row] for row in np.argsort(budget.precedence(segments, 0))]
    assert len(set(queue[:20])) == 20
    assert len({speaker for speaker, _ in queue[:8]}) == 2
    assert queue[20:24] == [("once", "0")] * 4
    assert {speaker for speaker, _ in queue[-4:]} == {None}


@given(st.integers(1, 3000), st.integers(1, 5), st.integers(0, 99))
def test_cuts_never_outnumber_their_estimate(frames, count, seed):
    cuts = Cuts(seconds=(0.4, 2, 9), count=count, spread=1.5)
    made = whole_and_cuts(cuts)(np.ones(frames, bool), np.random.default_rng(seed))
    assert len(made) <= most_stretches(cuts, frames * 0.01)


def test_a_large_corpus_gets_fewer_copies_and_cuts(voices, small_recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "MOST_COPIES", 18)
    recipe = read_recipe(small_recipe)
    cuts, whole = recipe.training.cuts, analyse(read_segments(voices)[:12], recipe, tmp_path)
    assert Counter(Counter(take.segment for take in whole.takes).values()) == {4: 6, 1: 6}
    assert thinned(whole, cuts, 1000, 0) is whole
    some = thinned(whole, cuts, 30, 0)
    assert 30 <= sum(most_stretches(cuts, take.speech_seconds) for take in some.takes) < 36
    assert {take.speed for take in some.takes} == {1}
    assert {take.segment for take in some.takes if not take.channel} == {
        take.segment for take in some.takes
    }
    assert some.key != whole.key


def test_a_long_recording_becomes_takes_and_a_lost_file_is_named(
    small_recipe, tmp_path, wav_writer, rng, monkeypatch, caplog
):
    monkeypatch.setattr(corpus, "_TAKE_SECONDS", 10)
    wav_writer(tmp_path / "long.wav", np.tile(speak(0, rng), 9))
    segments = [Segment(name, tmp_path / name, name, "ann") for name in ("gone.wav", "long.wav")]
    takes = analyse(segments, read_recipe(small_recipe), tmp_path / "steps").takes
    clean = [take.stop - take.start for take in takes if (take.speed, take.channel) == (1, 0)]
    assert len(clean) == len(takes) - 3 > 1
    assert sum(clean) == pytest.approx(9 * 480, abs=10)
    assert "gone.wav" in caplog.text


def test_a_long_recording_is_summed_to_the_embedding_of_the_whole(monkeypatch, rng):
    model, source = brevox.load(), (np.concatenate([speak(0, rng) for _ in range(6)]), RATE)
    short = speak(1, rng, 8), RATE
    whole = model.embed(source, short)
    monkeypatch.setattr(hearing, "LONG_FRAMES", 500)
    monkeypatch.setattr(hearing, "_STRETCH_FRAMES", 500)
    summed = model.embed(source, short)
    assert_allclose(summed.vectors, whole.vectors, atol=5e-3)
    assert_allclose(summed.qualities.seconds, whole.qualities.seconds)
    assert_allclose(summed.qualities.snr_db, whole.qualities.snr_db, atol=0.2)
    with pytest.raises(brevox.TooLittleSpeech, match=r"no speech in 20\.0 s"):
        model.embed((np.zeros(20 * RATE), RATE))


def test_one_segment_that_the_extractor_fails_on_does_not_lose_the_others(voices):
    def extractor(samples):
        return np.array([1, np.nan if 0.9 < len(samples) / RATE < 1.1 else samples.std()])

    segments = [Segment(str(end), voices / "000" / "0.wav", "", end=end) for end in (3, 1, 4)]
    done = brevox.load(extractor).embed_segments(segments)
    assert list(done.embeddings.ids) == ["3", "4"]
    assert "not finite" in done.refusals["1"]


def test_processes_give_the_same_bits_as_one_thread(voices, monkeypatch):
    monkeypatch.setattr("brevox.core.file_tasks._TASK_BYTES", 300_000)
    monkeypatch.setattr(tasks, "_TRIAL_SECONDS", -1)
    monkeypatch.setattr(tasks, "_WORTH_PROCESSES_SECONDS", -1)
    model, vectors = brevox.load(), []
    for workers in "12":
        monkeypatch.setenv("BREVOX_THREADS", workers)
        vectors.append(model.embed_segments(read_segments(voices)[:6]).embeddings.vectors)
    assert_array_equal(*vectors)
