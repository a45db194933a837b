from dataclasses import replace

import numpy as np
import pytest
from audio.recordings import RATE, chord, likeness
from numpy.testing import assert_array_equal

from brevox.audio.degrade import Channel, change_speed

CLEAN = Channel(RATE, None, None, None, None, None, None)
SOUND = chord()


def drawn(part, count=5):
    """The first few random channels' values of one field."""
    rng = np.random.default_rng(1)
    values = (getattr(Channel.draw(RATE, rng), part) for _ in range(40))
    return [value for value in values if value is not None][:count]


def power_share(samples, low_hz, high_hz):
    power = abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    return power[(low_hz <= hertz) & (hertz < high_hz)].sum() / power.sum()


@pytest.mark.parametrize("speed", [0.9, 1, 1.1])
def test_speed_scales_pitch_up_and_length_down(speed):
    changed = change_speed(SOUND, speed)
    assert len(changed) == pytest.approx(RATE / speed, abs=1)
    assert likeness(changed, chord(1 / speed, pitch=220 * speed)) > 0.999


@pytest.mark.parametrize("seed", range(12))
def test_a_random_channel_is_repeatable_and_changes_all_but_level_and_length(seed):
    def degraded():
        rng = np.random.default_rng(seed)
        return Channel.draw(RATE, rng).apply(SOUND, rng, [chord(pitch=150)])

    result = degraded()
    assert (result.dtype, result.shape) == (np.float32, SOUND.shape)
    assert np.linalg.norm(result) == pytest.approx(np.linalg.norm(SOUND), rel=1e-4)
    assert abs(result - SOUND).max() > 1e-3
    assert_array_equal(result, degraded())


@pytest.mark.parametrize("kind", ["white", "coloured", "babble"])
@pytest.mark.parametrize("snr_db", [5, 20])
def test_noise_comes_at_the_stated_ratio(kind, snr_db, rng):
    colour = drawn("noise_colour")[0] if kind == "coloured" else None
    voices = [chord(0.7, pitch=pitch) for pitch in (130, 170)] if kind == "babble" else []
    noisy = replace(CLEAN, snr_db=snr_db, noise_colour=colour).apply(SOUND, rng, voices)
    signal = SOUND * (noisy @ SOUND) / (SOUND @ SOUND)
    assert 10 * np.log10(signal.var() / (noisy - signal).var()) == pytest.approx(snr_db, abs=0.5)
    assert (power_share(noisy - signal, 1500, 8000) < 1e-4) == (kind == "babble")


def test_a_room_keeps_the_direct_sound_in_place_and_adds_a_dying_tail(rng):
    click = np.eye(1, 2 * RATE, 1000, np.float32)[0]
    for room in drawn("room"):
        echoed = replace(CLEAN, room=room).apply(click, rng, [])
        assert abs(echoed[:1000]).max() < 1e-5
        early, *_, late = np.array_split(echoed[1001 : 1000 + len(room)] ** 2, 4)
        assert -6.1 < 10 * np.log10(echoed[1000] ** 2 / (echoed[1001:] ** 2).sum()) < 12.1
        assert late.sum() < 1e-3 * early.sum()


def test_a_microphone_colours_without_delay(rng):
    click = np.eye(1, RATE, 1000, np.float32)[0]
    for microphone in drawn("microphone"):
        heard = replace(CLEAN, microphone=microphone).apply(click, rng, [])
        assert heard.argmax() == 1000
        assert np.std(20 * np.log10(abs(np.fft.rfft(heard))[100:])) > 1


@pytest.mark.parametrize("codec", [None, "pcm_mulaw", "pcm_alaw", "g726"])
def test_a_line_passes_only_the_telephone_band(codec, rng):
    channel = replace(CLEAN, line=drawn("line")[0], codec=codec)
    hiss = channel.apply(rng.normal(0, 0.1, RATE).astype(np.float32), rng, [])
    assert power_share(hiss, 4100, 8000) < 1e-6
    in_band = chord(pitch=500)
    assert likeness(channel.apply(in_band, rng, []), in_band) > 0.97


@pytest.mark.parametrize("length", [0, 1, 101, RATE + 1])
def test_silence_of_any_length_stays_silent_and_as_long(length, rng):
    parts = {part: drawn(part)[0] for part in ("room", "microphone", "line", "noise_colour")}
    channel = replace(CLEAN, snr_db=10, codec="g726", **parts)
    result = channel.apply(np.zeros(length, np.float32), rng, [])
    assert len(result) == pytest.approx(length, abs=1)
    assert (abs(result) < 1e-9).all()
