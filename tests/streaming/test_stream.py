"""Streams of real speech, against `verify` on the same audio."""

import json
import math
import tracemalloc
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose
from streaming.voices import ENROL, EXAMPLES, OTHER, RATE, SAME, TALK, chunks, enrolment, model

from brevox import InputError, audio
from brevox.features import EnergyVad
from brevox.model import accumulator
from brevox.streaming import Stream
from brevox.streaming.looks import Looks

SAME_AUDIO = "The test holds the same audio"


def stream(**settings):
    return Stream(model(), enrolment(), **{"rate": RATE} | settings)


def verdict(samples, **settings):
    return list(stream(**settings).follow(chunks(samples, 3000)))[-1]


@pytest.mark.parametrize(("rate", "size"), [(16000, 777), (8000, 160), (44100, 10**6)])
def test_the_last_llr_is_the_whole_files(rate, size):
    samples = audio.read((np.r_[TALK, np.zeros(7 * RATE), SAME], RATE), rate)
    samples = np.round(samples * 30000).astype(np.int16)
    listener = stream(rate=rate, stop_early=False)
    for chunk in chunks(samples, size):
        assert not getattr(listener.feed(chunk), "done", False)
    last, whole = listener.finish(), model().verify((ENROL, RATE), (samples, rate))
    assert last.llr == pytest.approx(whole.llr, abs=1e-3)
    assert (last.decision, last.speech_seconds) == (whole.decision, whole.test_seconds)
    assert last.same_above == whole.threshold.same_above
    assert last.audio_seconds == pytest.approx(len(samples) / rate, abs=1e-3)


def test_each_look_is_verify_on_the_audio_so_far():
    for update in list(stream(stop_early=False).follow([SAME]))[::3]:
        heard = SAME[: round(update.audio_seconds * RATE)], RATE
        assert update.llr == pytest.approx(model().verify((ENROL, RATE), heard).llr, abs=1e-3)


@pytest.mark.parametrize("rate", [16000, 22050])
def test_chunking_changes_no_look(rate, rng):
    samples = audio.read((ENROL, RATE), rate)
    ragged = np.split(samples, np.sort(rng.integers(len(samples), size=200)))
    ways = [samples], ragged, [samples[:0], samples[:1], samples[1:, None]]
    first, *others = (list(stream(rate=rate).follow(way)) for way in ways)
    assert len(first) > 2
    assert all(other == first for other in others)


def test_costs_do_not_grow_with_the_stream(monkeypatch):
    aligned, statistics = [], accumulator._statistics

    def counting(extractor, features):
        aligned.append(len(features[extractor.front_end]))
        return statistics(extractor, features)

    monkeypatch.setattr(accumulator, "_statistics", counting)
    looks = Looks(model().recipe, RATE, math.inf, math.inf)
    held, work = [], []
    tracemalloc.start()
    for _ in range(4):
        aligned.clear()
        assert all(look.test for look in looks.feed(np.r_[TALK, np.zeros(8 * RATE)]))
        held.append(tracemalloc.get_traced_memory()[0])
        work.append(max(aligned))
    tracemalloc.stop()
    assert work[-1] < 1.3 * work[1]
    # One round's frames alone would take over a megabyte.
    assert held[-1] < held[1] + 400_000


@pytest.mark.parametrize("kind", ["energy detector", "function"])
def test_other_recipes_are_embedded_afresh(kind):
    def spectrum(samples):
        return np.log(abs(np.fft.rfft(samples[: len(samples) // 32 * 32].reshape(-1, 32))).mean(0))

    recipe = msgspec.structs.replace(model().recipe, vad=EnergyVad())
    if kind == "function":
        recipe = model().recipe.with_extractor(spectrum)
    samples, looks = audio.read((SAME, RATE), 44100), Looks(recipe, 44100, 60, 60)
    seen = [look for chunk in chunks(samples, 999) for look in looks.feed(chunk)]
    last = list(looks.finish())[-1].test
    whole = msgspec.structs.replace(model(), recipe=recipe).embed((samples, 44100))
    assert len(seen) > 3
    assert_allclose(last.vectors, whole.vectors, atol=1e-3)
    assert_allclose(last.qualities.snr_db, whole.qualities.snr_db, atol=1e-3)


def test_an_impostor_is_ended_early_and_nothing_more_is_read():
    source, listener = chunks(np.tile(OTHER, 8), 1600), stream()
    last = list(listener.follow(source))[-1]
    assert last.decision in ("different", "inconclusive")
    assert len(list(source)) / 10 > last.audio_seconds
    assert listener.feed(ENROL) is None
    assert listener.finish() == last
    assert json.loads(json.dumps(last.as_dict(), allow_nan=False))["done"] is True


def test_a_replay_carries_the_warning_of_verify():
    last = list(Stream(model(), [EXAMPLES / "enrol.flac"], rate=RATE).follow([ENROL]))[-1]
    assert any(warning.startswith(SAME_AUDIO) for warning in last.warnings)


def test_a_long_enrolment_tells_its_replay_from_another_recording(shared):
    paths = sorted((shared / "speech" / "train" / "84").glob("*.opus"))
    first, second = (audio.read(path, RATE)[: 30 * RATE] for path in paths[:2])
    known = model().embed((first, RATE))
    replay, other = (
        list(Stream(model(), known, rate=RATE, max_error=0.1).follow([samples]))[-1]
        for samples in (first, second)
    )
    assert any(warning.startswith(SAME_AUDIO) for warning in replay.warnings)
    assert (other.decision, other.warnings) == ("same", [])
    assert other.speech_seconds < 10


def test_unfamiliar_audio_is_never_the_same_speaker():
    time = np.arange(20 * RATE) / RATE
    beeps = 0.3 * np.sin(2 * np.pi * 440 * time) * (1.05 + np.sin(2 * np.pi * 3 * time))
    last = verdict(beeps, prior=0.9999)
    assert last.same_above < 0
    assert last.decision == "inconclusive"
    assert last.audio_seconds < 15
    odd = replace(enrolment().qualities, speechlikeness=np.zeros(1))
    listener = Stream(model(), replace(enrolment(), qualities=odd), rate=RATE, prior=0.9999)
    assert listener.feed(ENROL).decision == "inconclusive"


@pytest.mark.parametrize("level", [0, 0.01])
def test_silence_ends(level, rng):
    last = verdict(level * rng.normal(size=20 * RATE))
    assert (last.decision, last.audio_seconds) == ("inconclusive", 10)
    assert last.reason.startswith("Nobody spoke")


def test_the_limit_and_an_empty_stream_end_too():
    last = verdict(TALK, max_seconds=1.5, stop_early=False)
    assert (last.done, last.audio_seconds) == (True, 1.5)
    assert stream(rate=48000).finish().decision == "inconclusive"


@pytest.mark.parametrize(
    ("chunk", "cause"),
    [
        (b"\0\0", "frombuffer"),
        (np.zeros((100, 2)), "mono"),
        (0.5, "mono"),
        (np.array([np.nan, 0]), "NaN"),
        (np.array([np.inf, 0]), "infinite"),
        (np.array([3000.0]), "within ±1"),
        ([1, 2], "int16"),
        (["a"], "numbers"),
    ],
)
def test_a_bad_chunk_is_refused_and_spoils_nothing(chunk, cause):
    listener = stream()
    with pytest.raises(InputError, match=cause):
        listener.feed(chunk)
    listener.feed(SAME[:RATE])
    assert listener.finish() == verdict(SAME[:RATE])


@pytest.mark.parametrize(
    "settings",
    [{"rate": 0}, {"max_seconds": 0}, {"max_pause_seconds": math.nan}, {"max_error": 0.9}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        stream(**settings)
