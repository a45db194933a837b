"""Features against Kaldi's own files, and against a port of its code for other settings."""

import kaldi_native_fbank as knf
import kaldi_native_io
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from brevox.audio import read
from brevox.core.errors import InputError
from brevox.features import EnergyVad, Fbank, Framing, FrontEnd, Mfcc, add_deltas, fbank, mfcc


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "kaldi" / "features"


@pytest.fixture(scope="module")
def clip(folder):
    return read(folder / "clip.wav", 16000)


def matrix(path):
    with kaldi_native_io.SequentialFloatMatrixReader(f"ark:{path}") as reader:
        return reader.value.copy()


def ported(samples, framing, settings):
    cepstral = isinstance(settings, Mfcc)
    options = knf.MfccOptions() if cepstral else knf.FbankOptions()
    frames, filters = options.frame_opts, options.mel_opts
    frames.dither, frames.samp_freq = 0, framing.sample_rate
    frames.frame_length_ms, frames.window_type = framing.window_ms, framing.window
    frames.preemph_coeff = framing.preemphasis
    filters.num_bins, filters.low_freq = settings.bins, settings.low_hz
    filters.high_freq = settings.high_hz or 0
    if cepstral:
        options.num_ceps, options.use_energy = settings.cepstra, settings.first == "energy"
    computer = (knf.OnlineMfcc if cepstral else knf.OnlineFbank)(options)
    computer.accept_waveform(framing.sample_rate, (samples * 32768).tolist())
    rows = np.array([computer.get_frame(index) for index in range(computer.num_frames_ready)])
    return rows[:, -settings.width :]


def test_mfcc(clip, folder):
    assert_allclose(mfcc(clip, 16000), matrix(folder / "mfcc.ark"), rtol=0, atol=1e-3)


def test_deltas(clip, folder):
    assert_allclose(add_deltas(mfcc(clip, 16000)), matrix(folder / "deltas.ark"), rtol=0, atol=1e-3)


def test_fbank(clip, folder):
    found = fbank(clip, 16000, Fbank(bins=80))
    assert_allclose(found, matrix(folder / "fbank80.ark"), rtol=0, atol=1e-3)


def test_vad(clip, folder):
    flags = np.array((folder / "vad.txt").read_text().split()[2:-1]) == "1"
    assert_array_equal(EnergyVad().detect(mfcc(clip, 16000)[:, 0]), flags)


def test_vad_with_context_votes_among_the_frames_that_exist(rng):
    energy = rng.normal(11, 3, 200)
    loud = energy > 5.5 + 0.5 * energy.mean()
    votes = [loud[max(0, frame - 2) : frame + 3].mean() >= 0.6 for frame in range(200)]
    assert_array_equal(EnergyVad(threshold=5.5, context=2).detect(energy), votes)


@pytest.mark.parametrize(
    ("framing", "settings"),
    [
        (Framing(sample_rate=8000), Mfcc(cepstra=20, high_hz=3700)),
        (Framing(), Mfcc(bins=30, cepstra=30, high_hz=7600, first="c0")),
        (Framing(window_ms=20), Mfcc(low_hz=100, first="drop")),
        (Framing(window="hamming"), Fbank(bins=80)),
        (Framing(window_ms=32, preemphasis=0), Fbank(bins=40, low_hz=0)),
        (Framing(sample_rate=44100), Mfcc(bins=40)),
    ],
)
def test_other_settings(framing, settings, rng):
    samples = (rng.normal(0.01, 0.1, framing.sample_rate * 3) * rng.random()).astype(np.float32)
    samples[:2000] = 0
    found = framing.apply(samples, lambda spectra: settings.describe(spectra, framing))
    assert_allclose(found, ported(samples, framing, settings), rtol=0, atol=2e-3)


@pytest.mark.parametrize("window", ["povey", "hamming"])
@pytest.mark.parametrize("offset", [3, 30, -3000])
def test_an_offset_changes_nothing_even_in_faint_sound(offset, window, rng):
    faint, framing = rng.normal(0, 3, 8000).round(), Framing(window=window)
    plain, shifted = (
        framing.apply(samples / 32768, lambda spectra: Mfcc().describe(spectra, framing))
        for samples in (faint, faint + offset)
    )
    assert_allclose(shifted[:, 0], plain[:, 0], atol=1e-4)
    assert_allclose(shifted, plain, atol=0.02)


def test_samples_may_lie_apart_in_memory(rng):
    left = rng.normal(0, 0.1, (3000, 2)).astype(np.float32)[:, 0]
    assert_array_equal(mfcc(left, 16000), mfcc(left.copy(), 16000))


@pytest.mark.parametrize(("length", "frames"), [(0, 0), (399, 0), (400, 1), (559, 1), (560, 2)])
def test_only_whole_windows_make_frames(length, frames):
    features = add_deltas(mfcc(np.zeros(length), 16000))
    assert features.shape == (frames, 39)
    assert np.isfinite(features).all()


def test_narrow_deltas_are_leading_columns_of_full_ones(rng):
    static = rng.normal(size=(30, 5))
    assert_array_equal(add_deltas(static, [4, 2]), add_deltas(static)[:, np.r_[:9, 10:12]])


def test_linear_filters_are_evenly_spaced():
    tone = np.sin(2 * np.pi * 3000 * np.arange(1600) / 16000)
    energies = fbank(tone, 16000, Fbank(bins=15, low_hz=0, scale="linear"))
    assert set(energies.argmax(axis=1)) == {3000 // 500 - 1}


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: mfcc(np.zeros((2, 800)), 16000), "mono"),
        (lambda: mfcc(np.zeros(800), 8000, Mfcc(high_hz=7600)), "do not fit"),
        (lambda: fbank(np.zeros(800), 16000, Fbank(bins=300)), "use fewer"),
        (lambda: Mfcc(cepstra=30), "as many bins"),
        (lambda: FrontEnd(deltas=(14,)), "exceed"),
    ],
)
def test_impossible_settings_are_refused(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
