"""A stream's features and measures against those of the whole recording."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from brevox.audio import read
from brevox.features import (
    Analyser,
    EnergyVad,
    Fbank,
    Framing,
    FrontEnd,
    Mfcc,
    Normalisation,
    RelativeVad,
    add_deltas,
)
from brevox.features.histogram import STEP_DB, LevelHistogram
from brevox.features.running import RunningSpeech, looks_a_bounded_way

RATE = 16000
VOICE = read(Path(__file__).parents[2] / "examples" / "enrol.flac", RATE)
FRONT_ENDS = [
    FrontEnd(static=Mfcc(cepstra=n), deltas=deltas, normalisation=Normalisation(**settings))
    for n, deltas, settings in [
        (13, (13, 5), {"kind": "mean", "window_seconds": (3.0, 1.5), "statics_only": True}),
        (8, (3, 8, 2), {"kind": "mean_variance", "window_seconds": (1.0, 2.0)}),
        (20, (20,), {"kind": "gain", "window_seconds": (3.0, 1.5)}),
    ]
] + [FrontEnd(static=Fbank(), normalisation=Normalisation(kind="none"))]
ANALYSER = Analyser(
    Framing(), RelativeVad(voice_above_floor_db=6, fringe_seconds=0.08), FRONT_ENDS, True
)
PARTS = {
    name: ANALYSER.analyse(samples)
    for name, samples in {
        "voice": VOICE,
        "quiet": VOICE[RATE:] / 50,
        "word": VOICE[RATE : RATE + 5000],
        "telephone": read((read((VOICE, RATE), 8000), 8000), RATE),
        "silence": np.zeros(8 * RATE),
        "hiss": np.random.default_rng(0).normal(0, 1e-3, 8 * RATE),
    }.items()
}


@given(st.lists(st.sampled_from(list(PARTS)), max_size=4), st.integers(0, 4), st.integers(20, 700))
def test_a_stream_ends_as_its_whole(names, place, size):
    frames = np.concatenate([PARTS[n] for n in [*names[:place], "voice", *names[place:]]])
    running, handed = RunningSpeech(ANALYSER), []
    for start in range(0, len(frames), size):
        running.push(frames[start : start + size])
        handed.append(running.settle())
        if running.speech_frames and start % 3 == 0:
            running.rest()
    (rest, measures), whole = running.rest(), ANALYSER.speech(frames)
    for front_end in FRONT_ENDS:
        found = np.concatenate([part[front_end] for part in [*handed, rest]])
        assert_allclose(found, whole.features(front_end), atol=1e-4)
    assert_allclose(measures.texture(), whole.texture(), atol=1e-6)
    found, wanted = measures.qualities(), whole.qualities()
    assert found.seconds == wanted.seconds
    assert_allclose(found.bandwidth_hz, wanted.bandwidth_hz, rtol=1e-6)
    assert_allclose(found.snr_db, wanted.snr_db, atol=0.51 * STEP_DB)


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_shared_columns_equal_a_front_end_worked_out_alone(front_end):
    speech = ANALYSER.speech(PARTS["voice"])
    for other in FRONT_ENDS:
        speech.features(other)[:] = 0
    static = speech.frames[:, ANALYSER.static_columns[front_end.static]]
    wanted = add_deltas(static, front_end.deltas)[speech.is_described].astype(float)
    settings, plain = front_end.normalisation, wanted.copy()
    statics = static.shape[1] if settings.statics_only else None
    columns = slice({"none": 0, "gain": 1}.get(settings.kind, statics))
    behind, ahead = settings.reach
    for frame, row in enumerate(wanted):
        window = plain[max(0, frame - behind) : frame + ahead + 1, columns]
        row[columns] -= window.mean(axis=0)
        row[columns] /= window.std(axis=0) if settings.kind == "mean_variance" else 1
    assert_allclose(speech.features(front_end), wanted, atol=1e-4)


@given(st.integers(0, 300), st.integers(1, 300))
def test_the_histogram_finds_the_quietest_tenth(settled, recent):
    levels = np.random.default_rng(settled).uniform(-50, 150, (settled + recent, 13))
    histogram = LevelHistogram()
    histogram.add(levels[:settled])
    histogram.noise_db(np.full((50, 13), -50.0))
    wanted = np.sort(levels, axis=0)[len(levels) // 10]
    assert_allclose(histogram.noise_db(levels[settled:]), wanted, atol=0.501 * STEP_DB)


def test_features_of_the_whole_recording_cannot_run():
    assert not looks_a_bounded_way(Analyser(Framing(), EnergyVad(), FRONT_ENDS))
    assert not looks_a_bounded_way(Analyser(Framing(), RelativeVad(), [FrontEnd()]))
