from pathlib import Path

import numpy as np
import pytest
from scipy.signal import firwin, oaconvolve

from brevox import audio
from brevox.features import Analyser, Framing, FrontEnd, Mfcc, RelativeVad

RATE = 16000
SPEECH = audio.read(Path(__file__).parents[2] / "examples" / "enrol.flac", RATE)
FRONT_END = FrontEnd(static=Mfcc(bins=40, cepstra=20, first="c0", range_db=60))


def speech(samples, vad=None, *, standard=True):
    analyser = Analyser(Framing(), vad or RelativeVad(), [FRONT_END], standard)
    return analyser.speech(analyser.analyse(samples))


def through_line(low_hz, high_hz):
    taps = firwin(1001, [low_hz, high_hz], pass_zero=False, window=("kaiser", 14), fs=RATE)
    return oaconvolve(SPEECH, taps, "same")


def test_lines_with_different_edges_give_nearly_the_same_features():
    def gap(standard):
        first, second = (
            speech(through_line(*e), standard=standard) for e in [(50, 3900), (200, 3450)]
        )
        both = first.is_speech & second.is_speech
        one, other = (s.features(FRONT_END)[both[s.is_speech]] for s in (first, second))
        return np.abs(one - other).mean()

    assert gap(standard=True) < 0.25 * gap(standard=False)


def test_wide_band_speech_is_left_alone():
    plain = speech(SPEECH, standard=False).features(FRONT_END)
    assert np.array_equal(speech(SPEECH).features(FRONT_END), plain)


def test_the_voice_band_finds_more_speech_in_hiss_and_none_in_hiss_alone(rng):
    hiss, vad = rng.normal(0, SPEECH.std(), len(SPEECH)), RelativeVad(voice_above_floor_db=6)
    assert speech(SPEECH + hiss, vad).seconds > 1.2 * speech(SPEECH + hiss).seconds
    assert speech(hiss, vad).seconds == 0


def test_fewer_cepstra_share_the_columns_of_more():
    few = FrontEnd(static=Mfcc(bins=40, cepstra=7, first="c0", range_db=60))
    together, alone = (Analyser(Framing(), RelativeVad(), f) for f in ([few, FRONT_END], [few]))
    assert together.static_width == 20
    first, second = (one.speech(one.analyse(SPEECH)).features(few) for one in (together, alone))
    assert first == pytest.approx(second, abs=1e-3)


def test_texture_ignores_gain():
    assert speech(SPEECH / 30).texture() == pytest.approx(speech(SPEECH).texture(), abs=1e-3)
