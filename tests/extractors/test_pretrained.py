import csv
import subprocess
import sys
from pathlib import Path

import kaldi_native_fbank as knf
import numpy as np
import pytest
from extractors.networks import THREE_D_SPEAKER, forward, weights, write_network
from scipy.signal import resample

import brevox
from brevox import InputError, TooLittleSpeech, audio
from brevox.core.segment import Segment
from brevox.extractors.probe import same_extractor

RATE = 16000
CLIP = Path(__file__).parents[2] / "examples" / "enrol.flac"


@pytest.fixture(scope="module")
def clip():
    return audio.read(CLIP, RATE)


@pytest.fixture
def network(tmp_path):
    return write_network(tmp_path / "net.onnx")


def kaldi_features(samples, window):
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, window
    options.mel_opts.num_bins = 80
    bank = knf.OnlineFbank(options)
    bank.accept_waveform(RATE, samples.tolist())
    bank.input_finished()
    frames = np.array([bank.get_frame(i) for i in range(bank.num_frames_ready)])
    return frames - frames.mean(axis=0)


def lengths_given(samples):
    """The seconds of audio in each call that embedding `samples` makes."""
    calls = []
    model = brevox.load(lambda given: calls.append(len(given) / RATE) or [1, 2])
    calls.clear()
    model.embed((samples, RATE))
    return calls


@pytest.mark.parametrize(
    ("metadata", "stated", "window", "scale"),
    [
        (THREE_D_SPEAKER, None, "povey", 1),
        (THREE_D_SPEAKER | {"normalize_samples": "0"}, None, "povey", 32768),
        ({"framework": "wespeaker", "normalize_samples": "0"}, None, "hamming", 32768),
        ({}, "wespeaker", "hamming", 32768),
        ({}, "3d-speaker", "povey", 1),
    ],
)
def test_a_network_gets_its_own_features(tmp_path, clip, metadata, stated, window, scale):
    model = brevox.load(write_network(tmp_path / "net.onnx", metadata), features=stated)
    faint = clip / 100  # So that the scale of the samples tells.
    expected = forward(kaldi_features(faint * scale, window))
    np.testing.assert_allclose(model.embed((faint, RATE)).vectors[0], expected, rtol=1e-3)


@pytest.mark.parametrize(
    "metadata",
    [
        {},
        {"framework": "nemo"},
        THREE_D_SPEAKER | {"feature_normalize_type": "other"},
        THREE_D_SPEAKER | {"sample_rate": "16k"},
        THREE_D_SPEAKER | {"sample_rate": "7"},
    ],
)
def test_features_are_never_guessed(tmp_path, metadata):
    with pytest.raises(InputError, match="--features 3d-speaker or wespeaker"):
        brevox.load(write_network(tmp_path / "net.onnx", metadata))


def test_stated_features_win_with_a_warning(network, caplog):
    model = brevox.load(network, features="wespeaker")
    assert model.recipe.framing.window == "hamming"
    assert "names others" in caplog.text


def test_unusable_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("junk.onnx").write_text("not a network")
    write_network("parts.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    write_network("two.onnx", outputs=("frames", "embedding"))
    write_network("frames.onnx", outputs=("frames",))
    write_network("narrow.onnx", layer=weights(bins=40))
    write_network("nan.onnx", layer=weights() * np.inf)
    causes = {
        "absent": "no extractor",
        "junk": "cannot be loaded",
        "parts": "holds its own weights",
        "two": "one input",
        "frames": "return one vector",
        "narrow": "80 bins",
        "nan": "zero or not finite",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            brevox.load(f"{name}.onnx")


def test_an_embedding_does_not_depend_on_its_batch(network, clip):
    model, sources = brevox.load(network), [(clip[:RATE], RATE), (np.tile(clip, 8), RATE), CLIP]
    alone = np.vstack([model.embed(source).vectors for source in sources])
    np.testing.assert_array_equal(model.embed(*sources).vectors, alone)


def test_long_audio_goes_in_equal_chunks(clip):
    assert lengths_given(np.resize(clip, 30 * RATE)) == [29.98]
    assert lengths_given(np.resize(clip, round(60.04 * RATE))) == pytest.approx([20] * 3, abs=0.02)


def test_long_silence_is_left_out(clip):
    (seconds,) = lengths_given(np.r_[clip, np.zeros(60 * RATE, np.float32)])
    assert 0 < seconds - len(clip) / RATE < 2.1


def test_very_short_audio_is_repeated_or_refused(network, clip):
    loudest = abs(clip).argmax()
    assert lengths_given(np.r_[clip[loudest - 1200 : loudest + 1200], clip[:1000] / 100]) == [0.25]
    for length in (0, 32, 399, 800):
        with pytest.raises(TooLittleSpeech):
            brevox.load(network).embed((clip[loudest:][:length], RATE))


def test_a_function_gets_the_samples(clip):
    vector = brevox.load(lambda samples: samples[None, :5000]).embed(CLIP).vectors[0]
    np.testing.assert_array_equal(vector, clip[:5000])


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda _: "words", "return a NumPy vector"),
        (lambda _: None, "return one vector"),
        (lambda _: [0, 0], "zero or not finite"),
        (lambda samples: samples, "varying length"),
    ],
)
def test_a_function_must_return_one_vector(clip, function, cause):
    with pytest.raises(InputError, match=cause):
        brevox.load(function).embed(CLIP, (clip[: 2 * RATE], RATE))


def test_a_higher_sample_rate_keeps_the_top_of_the_band(clip, rng):
    hissing = clip[: 4 * RATE] + rng.normal(0, 1e-3, 4 * RATE).astype(np.float32)
    model = brevox.load(lambda samples: np.abs(np.fft.rfft(samples, 4 * RATE))[4 * 7600 : 4 * 7700])
    low, high = model.embed((hissing, RATE), (resample(hissing, 12 * RATE), 3 * RATE)).vectors
    assert high.sum() / low.sum() > 0.9


def test_fingerprints_tell_extractors_apart_but_not_exports(tmp_path):
    def fingerprint(*settings):
        return brevox.load(write_network(tmp_path / "net.onnx", *settings)).extractor_fingerprint

    original = fingerprint()
    rounded = fingerprint(THREE_D_SPEAKER, weights() * np.float32(1.003))
    assert rounded != original
    assert same_extractor(original, rounded)
    for other in (
        fingerprint(THREE_D_SPEAKER, weights(seed=1)),
        fingerprint(THREE_D_SPEAKER | {"normalize_samples": "0"}),
        fingerprint(THREE_D_SPEAKER | {"feature_normalize_type": "per_feature"}),
        "0123456789abcdef",
        "probe-zz",
        None,
    ):
        assert not same_extractor(original, other)


def test_the_probe_is_the_one_that_trained_models_remember(network):
    stored = "probe-425dc20c422540e1c23cc14f427242e8425dc180c1b84260c1a1beb842cd40f7"
    assert same_extractor(stored, brevox.load(network).extractor_fingerprint)


def test_a_missing_extra_is_named(network, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"needs onnxruntime; .*pip install '\.\[neural\]'"):
        brevox.load(network)


def test_the_commands_import_no_neural_package_until_it_is_needed():
    code = (
        "import sys, brevox.cli.verify, brevox.cli.train, brevox.cli.models;"
        "print({'onnxruntime', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_campplus_matches_its_reference_embeddings(shared):
    model = brevox.load(shared / "models" / "campplus-test-copy.onnx")
    reference = np.load(shared / "embeddings" / "campplus-eval.npz")
    folder, names = shared / "speech" / "eval", ["121-121726-3s-0", "121-121726-3s-3"]
    with (folder / "segments.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["id"] in names]
    segments = [
        Segment(r["id"], folder / r["path"], "", start=float(r["start"]), end=float(r["end"]))
        for r in rows
    ]
    found = model.embed_segments(segments).embeddings.vectors
    expected = reference["embeddings"][np.isin(reference["id"], names)]
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
    assert (np.vecdot(found, expected) / lengths).min() > 0.999
