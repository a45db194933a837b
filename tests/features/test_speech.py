"""Finding, measuring and normalising the speech of a segment."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from brevox.audio import Piece, read
from brevox.features import Analyser, Fbank, Framing, FrontEnd, Mfcc, Normalisation, RelativeVad
from brevox.features.windows import sliding_max, sliding_mean

RATE = 16000
EXAMPLES = Path(__file__).parents[2] / "examples"
WINDOWED = Normalisation(window_seconds=(3.0, 1.5))
CEPSTRA = FrontEnd(static=Mfcc(first="c0", range_db=60), deltas=(13, 5), normalisation=WINDOWED)
FILTERS = FrontEnd(static=Fbank(bins=30))
ANALYSER = Analyser(Framing(), RelativeVad(), [CEPSTRA, FILTERS])
TIME = np.arange(3 * RATE) / RATE
HISS = np.random.default_rng(0).normal(0, 1, len(TIME))


@pytest.fixture(scope="module")
def voice():
    return np.concatenate([read(EXAMPLES / f"{name}.flac", RATE) for name in ("enrol", "same")])


def speech_of(samples):
    return ANALYSER.speech(ANALYSER.analyse(samples))


def band_limited(samples, low_hz, high_hz):
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    return np.fft.irfft(np.fft.rfft(samples) * (low_hz <= hertz) * (hertz <= high_hz))


def syllables(sound):
    """`sound` switched on and off smoothly, three times a second."""
    return sound * np.clip(8 * np.sin(2 * np.pi * 3 * TIME), 0, 1)


@given(st.lists(st.integers(0, RATE), max_size=6))
def test_interleaved_streams_are_analysed_as_their_wholes(voice, cuts):
    wholes = voice[:RATE], voice[-RATE:]
    edges = list(pairwise([0, *sorted(cuts), None]))
    pieces = [Piece(span, wholes[span][a:b], b is None) for a, b in edges for span in (0, 1)]
    found = dict(ANALYSER.analyse_pieces(pieces))
    for span, whole in enumerate(wholes):
        assert_allclose(found[span], ANALYSER.analyse(whole), atol=1e-3)


def test_front_ends_do_not_depend_on_their_company(voice):
    alone = Analyser(Framing(), RelativeVad(), [FILTERS])
    frames = alone.analyse(voice)
    assert frames.shape[1] == alone.width
    assert_array_equal(alone.speech(frames).features(FILTERS), speech_of(voice).features(FILTERS))


def test_speech_is_found_and_the_pause_is_not(voice):
    pause = np.resize(voice[:2400], 2 * RATE)
    speech = speech_of(np.r_[voice, pause, voice])
    assert 0.6 < speech.seconds / (2 * len(voice) / RATE) < 0.95
    assert speech.is_speech[len(voice) // 160 + 10 :][:180].mean() < 0.1


def test_padding_with_digital_silence_adds_no_speech(voice):
    padded = speech_of(np.pad(voice, 2 * RATE))
    assert padded.seconds == pytest.approx(speech_of(voice).seconds, abs=0.1)
    assert padded.qualities().snr_db == pytest.approx(speech_of(voice).qualities().snr_db, abs=1)


@pytest.mark.parametrize("gain", [0.01, 0.3, 30])
def test_gain_changes_nothing(voice, gain):
    usual, scaled = speech_of(voice), speech_of(voice * gain)
    assert_array_equal(scaled.is_speech, usual.is_speech)
    assert_allclose(scaled.features(CEPSTRA), usual.features(CEPSTRA), atol=2e-3)
    for name, column in usual.qualities().columns().items():
        assert_allclose(getattr(scaled.qualities(), name), column, rtol=1e-3)


def test_the_detector_looks_a_bounded_time_ahead(voice):
    usual = speech_of(voice[: 5 * RATE]).is_speech
    interrupted = speech_of(np.r_[voice[: 5 * RATE], 100 * syllables(HISS)]).is_speech
    settled = len(usual) - 150 - 5
    assert_array_equal(interrupted[:settled], usual[:settled])
    assert (interrupted[: len(usual)] != usual).any()


@pytest.mark.parametrize(
    "samples",
    [
        pytest.param(np.zeros(0), id="nothing"),
        pytest.param(0.1 * HISS[:400], id="one frame"),
        pytest.param(0 * TIME, id="silence"),
        pytest.param(0 * TIME + 0.3, id="DC"),
        pytest.param(0.1 * HISS, id="white noise"),
        pytest.param(np.round(0.5 * HISS) / 32768, id="dither"),
        pytest.param(np.pad(0.1 * HISS, RATE), id="noise amid silence"),
        *(
            pytest.param(0.5 * np.sin(2 * np.pi * hertz * TIME), id=f"{hertz} Hz")
            for hertz in (50, 60, 120, 440, 1000, 3333, 7000)
        ),
    ],
)
def test_steady_sounds_hold_no_speech(samples):
    speech = speech_of(samples)
    assert speech.seconds == 0
    assert speech.features(CEPSTRA).shape == (0, 31)


@pytest.mark.parametrize("high_hz", [2000, 3400, 5500, 8000])
def test_bandwidth_follows_a_known_cutoff(high_hz):
    samples = 0.1 * syllables(band_limited(HISS, 0, high_hz)) + 1e-5 * HISS[::-1]
    assert speech_of(samples).qualities().bandwidth_hz == pytest.approx(high_hz, abs=350)


def test_telephone_speech_measures_narrow(voice):
    assert speech_of(voice).qualities().bandwidth_hz > 6000
    assert 3000 < speech_of(band_limited(voice, 300, 3400)).qualities().bandwidth_hz < 3800


@pytest.mark.parametrize("snr_db", [10, 20, 30, 40])
def test_snr_follows_a_known_ratio(snr_db):
    samples = 0.1 * (syllables(HISS) + HISS[::-1] * 10 ** (-snr_db / 20))
    # The quietest tenth of a band's frames lies about 3 dB under its mean noise.
    assert speech_of(samples).qualities().snr_db == pytest.approx(snr_db + 3, abs=2)


@given(st.integers(1, 40), st.integers(0, 50), st.integers(0, 50))
def test_sliding_statistics_match_a_loop(count, behind, ahead):
    values = np.random.default_rng(count).normal(size=count)
    windows = [values[max(0, frame - behind) : frame + ahead + 1] for frame in range(count)]
    assert_allclose(sliding_mean(values, behind, ahead), [window.mean() for window in windows])
    assert_array_equal(sliding_max(values, behind, ahead), [window.max() for window in windows])


@pytest.mark.parametrize("reach", [(300, 150), (0, 2500), (10**9, 3)])
def test_a_long_sliding_mean_keeps_single_precision(reach, rng):
    values = rng.normal(50, 3, (5000, 2)).astype(np.float32)
    behind, ahead = reach
    wanted = [values[max(0, at - behind) : at + ahead + 1].mean(0, float) for at in range(5000)]
    assert_allclose(sliding_mean(values, behind, ahead), wanted, rtol=5e-7)


def test_each_kind_of_normalisation(rng):
    frames = rng.normal(20, 3, (200, 4)).astype(np.float32)
    frames.flags.writeable = False
    centred = frames - frames.mean(axis=0, dtype=float)
    wanted = {
        "none": frames,
        "gain": np.c_[centred[:, 0], frames[:, 1:]],
        "mean": centred,
        "mean_variance": centred / centred.std(axis=0),
    }
    for kind, result in wanted.items():
        assert_allclose(Normalisation(kind=kind).transform(frames), result, atol=1e-5)


def test_windowed_normalisation_sees_only_its_window(rng):
    frames = rng.normal(20, 3, (900, 4))
    found = Normalisation(kind="mean_variance", window_seconds=(3.0, 1.5)).transform(frames)
    for frame in (0, 400, 899):
        window = frames[max(0, frame - 300) : frame + 151]
        assert_allclose(found[frame], (frames[frame] - window.mean(0)) / window.std(0), atol=1e-5)


def test_constant_frames_normalise_to_zero():
    assert not Normalisation(kind="mean_variance").transform(np.full((50, 3), 7.0)).any()
