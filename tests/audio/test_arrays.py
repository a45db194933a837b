import numpy as np
import pytest
from audio.recordings import RATE, chord
from numpy.testing import assert_allclose, assert_array_equal

from brevox.audio import read
from brevox.audio.blocks import BLOCK_SAMPLES
from brevox.core.errors import InputError

SOUND = chord()


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">i2", "u2", "i4", "f2", "f4", ">f4", "f8"])
def test_every_dtype_comes_out_on_one_scale(dtype):
    dtype = np.dtype(dtype)
    scale = 1 if dtype.kind == "f" else 2.0 ** (8 * dtype.itemsize - 1)
    given = ((SOUND.astype(float) + (dtype.kind == "u")) * scale).astype(dtype)
    samples = read((given, RATE), RATE)
    assert samples.dtype == np.float32
    assert_allclose(samples, SOUND, atol=1e-3 if dtype.kind == "f" else 1e-7 + 1 / scale)


@pytest.mark.parametrize("orient", [np.asarray, np.transpose, np.ndarray.tolist])
def test_channels_may_be_rows_or_columns(orient):
    both = np.array([SOUND, chord(pitch=310)])
    source = orient(both), RATE
    assert_allclose(read(source, RATE), both.mean(axis=0), atol=1e-7)
    assert_array_equal(read(source, RATE, channel=1), both[1])


def test_the_result_is_not_the_callers_array():
    assert not np.shares_memory(read((SOUND, RATE), RATE), SOUND)


def test_opposite_phase_does_not_cancel():
    assert_allclose(read(([SOUND, -SOUND], RATE), RATE), SOUND, atol=1e-7)


def test_opposite_phase_keeps_its_sign_when_the_louder_side_changes(rng):
    sound = rng.uniform(-0.5, 0.5, 2 * BLOCK_SAMPLES)
    balance = np.repeat([0.9, 1.1], BLOCK_SAMPLES)
    assert_allclose(read(([sound * balance, sound * (balance - 2)], RATE), RATE), sound, atol=1e-6)


def test_resampling_removes_what_would_alias():
    above_nyquist = np.sin(2 * np.pi * 11000 * np.arange(48000) / 48000) * np.hanning(48000)
    assert abs(read((above_nyquist, 48000), RATE)).max() < 1e-4


def test_floats_on_an_integer_scale_are_flagged_once(caplog):
    read((SOUND * 2, RATE), RATE)
    assert not caplog.records
    read((np.tile(SOUND, 20) * 32768, RATE), RATE)
    assert ["±1" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (SOUND, "needs its sample rate"),
        ((RATE, SOUND), r"\(samples, rate\)"),
        ((SOUND, None), r"\(samples, rate\)"),
        ((SOUND,), r"\(samples, rate\)"),
        ((SOUND, 16), "16 Hz"),
        ((np.zeros((2, 2, 500)), RATE), "shaped"),
        ((np.zeros((100, 500)), RATE), "channels"),
        ((SOUND.astype(complex), RATE), "complex"),
        (([1000, -1000] * 500, RATE), "int16"),
        ((np.r_[SOUND, np.nan], RATE), "NaN"),
        ((np.r_[SOUND, -np.inf], RATE), "infinite"),
        ((SOUND * 1e30, RATE), "±1"),
    ],
)
def test_bad_arrays_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        read(source, RATE)


@pytest.mark.parametrize("channel", [-1, 1])
def test_a_missing_channel_is_refused(channel):
    with pytest.raises(InputError, match=f"no channel {channel}"):
        read((SOUND, RATE), RATE, channel=channel)
