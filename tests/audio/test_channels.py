import io
from pathlib import Path

import numpy as np
import pytest
from audio.recordings import RATE, Pipe, likeness, pcm16, tracks, wav_of
from numpy.testing import assert_allclose
from scipy.signal import fftconvolve

from brevox.audio import Span, read, read_spans
from brevox.audio.headers import Headerless
from brevox.audio.live import read_live
from brevox.core.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
ANN, BOB = (
    np.resize(read(EXAMPLES / f"{name}.flac", RATE), 3 * RATE) for name in ("same", "other")
)
QUIET = 0 * ANN
HISS = np.random.default_rng(0).normal(0, 1e-3, (2, len(ANN)))
CALL = np.array([np.r_[ANN, QUIET], np.r_[QUIET, BOB]])
AT_ONCE = [ANN, BOB * np.diff(ANN).std() / np.diff(BOB).std()]


def in_a_room(seed):
    echoes = np.random.default_rng(seed).normal(size=4000) * np.exp(-np.arange(4000) / 800) / 20
    return fftconvolve(ANN, np.r_[np.zeros(20 * seed), 1, echoes])[: len(ANN)] / 2


@pytest.mark.parametrize(
    "channels",
    [
        [ANN, QUIET],
        [HISS[0], ANN + HISS[1]],
        [ANN, ANN / 30 + HISS[0]],
        [ANN, 0.3 * np.sin(np.arange(len(ANN)) / 50)],
        [ANN + 0.2, 0.2 - ANN],
        [in_a_room(1), in_a_room(2)],
    ],
    ids=["silent", "hiss", "panned", "hum", "opposite phase with DC", "two microphones"],
)
def test_one_talker_in_stereo_needs_no_option(channels):
    mix = read((np.array(channels), RATE), RATE)
    assert np.std(mix) > np.std(ANN) / 5


@pytest.mark.parametrize(
    "channels",
    [CALL, CALL + CALL[::-1] / 8, CALL * [[1], [0.03]], AT_ONCE, CALL[[0, 0, 1, 1]]],
    ids=["turns", "echo", "one faint", "at once", "four channels"],
)
def test_different_talkers_are_not_mixed(channels):
    with pytest.raises(InputError, match=r"channels 0 and \d hold different talkers.*--channel"):
        read((np.array(channels), RATE), RATE)


def test_a_refused_span_does_not_take_the_others_with_it():
    spans = [Span(2, 4.5), Span(0, 3), Span(0, 99, 0), Span(3), Span(channel=1)]
    finished = set()
    with pytest.raises(InputError, match="different talkers"):
        finished.update(p.span for p in read_spans((CALL, RATE), RATE, spans) if p.is_last)
    assert finished == {1, 3, 4}


def test_a_span_is_judged_by_its_own_stretch_of_a_long_call():
    call = np.tile(CALL, 4), RATE
    assert list(read_spans(call, RATE, [Span(15, 18)]))[-1].is_last
    with pytest.raises(InputError, match="different talkers"):
        list(read_spans(call, RATE, [Span(13, 17)]))


def test_the_tracks_of_a_file_are_its_channels():
    file = io.BytesIO(tracks((ANN, RATE), (read((CALL[1], RATE), 48000), 48000)))
    assert likeness(read(file, RATE, channel=0), ANN) > 0.99
    assert likeness(read(file, RATE, channel=1), BOB) > 0.99
    with pytest.raises(InputError, match="different talkers"):
        read(file, RATE)


def test_an_empty_first_track_does_not_hide_a_long_second():
    speech = np.tile(ANN, 15)
    file = io.BytesIO(tracks((QUIET, RATE), (speech, RATE)))
    assert_allclose(read(file, RATE), speech / 2, atol=1e-4)


def test_a_track_that_starts_late_does_not_echo():
    early = np.pad(ANN, (1600, 0))
    file = io.BytesIO(tracks((early, RATE), (ANN, RATE), second_late_by=1600))
    assert_allclose(read(file, RATE), early, atol=1e-4)


def test_a_listener_hears_nothing_of_a_file_with_two_talkers():
    with pytest.raises(InputError, match="different talkers"):
        next(read_live(io.BytesIO(wav_of(np.repeat(CALL, 4, axis=1))), RATE))


@pytest.mark.parametrize("raw", [None, Headerless("s16le", RATE, 2)])
def test_a_pipe_is_refused_soon_after_the_second_talker_starts(raw):
    content, heard = pcm16(CALL).T.tobytes() if raw else wav_of(CALL), []
    with pytest.raises(InputError, match="different talkers"):
        heard.extend(map(len, read_live(Pipe(content), RATE, raw=raw)))
    assert 3 < sum(heard) / RATE < 4.5
    side = np.concatenate(list(read_live(Pipe(content), RATE, channel=1, raw=raw)))
    assert_allclose(side, CALL[1], atol=1e-4)
