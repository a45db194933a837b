"""Faults that users of other toolkits met with their audio."""

import io
import json
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
import pytest
import soxr
from audio.recordings import RATE, encoded, mu_law, pcm16, wav, wav_of
from service.serving import ENROL, OTHER, SAME, cause, eventually, serving
from user_reports.doors import Refused, Service, run

import brevox
from brevox import audio
from brevox.audio.blocks import BLOCK_SAMPLES

KNOWN, SPEECH, STRANGER = (audio.read(path, RATE) for path in (ENROL, SAME, OTHER))
LOUDEST = int(abs(SPEECH).argmax())


def floats(samples, rate=RATE):
    rows = np.atleast_2d(samples)
    return wav(rows.T.astype("<f4").tobytes(), rate=rate, channels=len(rows), bits=32, tag=3)


def call(first, second):
    """The two take turns, each on a channel."""
    return floats([np.r_[first, 0 * second], np.r_[0 * first, second]])


@pytest.fixture(scope="module")
def llr(model):
    return model.verify(ENROL, SAME).llr


@pytest.fixture
def verify(door, tmp_path):
    """Takes the bytes of files."""

    def through_door(test, enrol=None, name="test.wav", **options):
        paths = tmp_path / "enrol.wav", tmp_path / name
        for path, content in zip(paths, [enrol or ENROL.read_bytes(), test], strict=True):
            path.write_bytes(content)
        return door.verify(*paths, **options)

    return through_door


def test_row_01_a_word_is_scored_or_told_how_much_is_missing(verify):
    def word(samples):
        return wav_of(np.pad(SPEECH[LOUDEST - samples // 2 :][:samples], RATE))

    assert np.isfinite(verify(word(4800))["llr"])
    with pytest.raises(Refused, match=r"found 0\.\d\d s of speech, need|no speech in"):
        verify(word(400))


def test_row_02_a_few_samples_are_refused_and_a_tiny_remainder_is_harmless(verify):
    for count in (0, 32, 399):
        with pytest.raises(Refused, match=r"found 0\.00 s of speech"):
            verify(wav_of(SPEECH[LOUDEST:][:count]))
    long = np.tile(SPEECH, 3)
    whole, longer = (verify(wav_of(long[: BLOCK_SAMPLES + extra])) for extra in (0, 32))
    assert longer["llr"] == pytest.approx(whole["llr"], abs=0.1)


def test_row_03_silence_is_no_speech_and_matches_nothing(verify, llr):
    for level in (0, 0.25):
        steady = wav_of(np.full(3 * RATE, level))
        for enrol in (None, steady):
            with pytest.raises(Refused, match="no speech"):
                verify(steady, enrol)
    padded = wav_of(np.pad(SPEECH, (0, 10 * RATE)))
    assert verify(padded)["llr"] == pytest.approx(llr, abs=0.1)


def test_row_04_one_talker_in_stereo_scores_as_in_mono(verify, llr):
    for other in (SPEECH, -SPEECH, 0 * SPEECH):
        assert verify(floats([other, SPEECH]))["llr"] == pytest.approx(llr, abs=0.01)


@pytest.mark.parametrize("orient", [np.asarray, np.transpose])
def test_row_04_channels_are_never_a_batch(model, llr, orient):
    stereo = orient([SPEECH, SPEECH]), RATE
    assert len(model.embed(stereo)) == 1
    assert model.verify(ENROL, stereo).llr == pytest.approx(llr, abs=0.01)


def test_row_04_a_call_needs_a_channel_for_each_side(verify, model):
    enrol, test = call(KNOWN, STRANGER), call(STRANGER, SPEECH)
    for options in ({}, {"channel": 1}, {"enrol_channel": 0}):
        with pytest.raises(Refused, match=r"different talkers.*--channel.*--enrol-channel"):
            verify(test, enrol, **options)
    known = audio.read(io.BytesIO(enrol), RATE, channel=0), RATE
    heard = audio.read(io.BytesIO(test), RATE, channel=1), RATE
    found = verify(test, enrol, channel=1, enrol_channel=0)
    assert found["llr"] == pytest.approx(model.verify(known, heard).llr, abs=1e-3)


def test_row_04_every_command_takes_a_side_of_a_call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BREVOX_STORE", "speakers.db")
    Path("a.wav").write_bytes(call(KNOWN, STRANGER))
    Path("b.wav").write_bytes(call(STRANGER, SPEECH))
    Path("calls.csv").write_text("path,channel\na.wav,\na.wav,A\nb.wav,B\n")
    for line in (
        "enrol ann a.wav",
        "listen a.wav b.wav --enrol-channel=0",
        "embed calls.csv -o calls.npz",
    ):
        with pytest.raises(Refused, match="different talkers"):
            run(*line.split())
    assert np.load("calls.npz")["id"].tolist() == ["a.wav:0", "b.wav:1"]
    run("enrol", "ann", "a.wav", "--channel=0")

    def heard(line):
        return json.loads(run(*line.split(), "--channel=1", "--json"))

    llr = pytest.approx(heard("verify a.wav b.wav --enrol-channel=0")["llr"], abs=0.05)
    assert heard("verify --speaker ann b.wav")["llr"] == llr
    assert heard("identify b.wav")["candidates"][0]["llr"] == llr
    assert heard("listen a.wav b.wav --enrol-channel=0 --to-end")["llr"] == llr
    heard("verify a.wav b.wav --enrol-channel=0 --report=case.html")
    assert "b.wav, channel 1" in Path("case.html").read_text("utf-8")
    with pytest.raises(Refused, match="--enrol-channel goes with ENROL"):
        heard("verify --speaker ann b.wav --enrol-channel=0")


def test_row_04_every_route_takes_a_side_of_a_call(server):
    enrol, test = call(KNOWN, STRANGER), call(STRANGER, SPEECH)
    assert cause(server.post("speakers", name="ann", audio=enrol)) == (422, "bad_input")
    assert server.post("speakers", name="ann", audio=enrol, channel=0).status_code == 201
    files = server.post("verify", enrol=enrol, test=test, enrol_channel=0, channel=1).json()
    llr = pytest.approx(files["llr"], abs=0.01)
    assert server.post("verify", speaker="ann", test=test, channel=1).json()["llr"] == llr
    assert server.post("identify", audio=test, channel=1).json()["candidates"][0]["llr"] == llr
    misplaced = server.post("verify", speaker="ann", test=test, enrol_channel=0)
    assert "goes with `enrol`" in misplaced.json()["detail"]


def test_row_05_any_rate_gives_the_same_llr(verify, llr):
    for rate in (44100, 48000):
        file = floats(soxr.resample(SPEECH, RATE, rate), rate)
        assert verify(file)["llr"] == pytest.approx(llr, abs=0.1)


def test_row_05_an_array_needs_its_rate(model):
    with pytest.raises(brevox.InputError, match="needs its sample rate"):
        model.verify(ENROL, SPEECH)


def test_row_06_a_telephone_test_is_scored_and_flagged(verify):
    codes = mu_law(soxr.resample(SPEECH, RATE, 8000))
    result = verify(wav(codes, rate=8000, bits=8, tag=7))
    assert any("bandwidths differ" in warning for warning in result["warnings"])
    assert verify(codes, name="voicemail.ULAW")["llr"] == pytest.approx(result["llr"], abs=1e-3)


def test_row_07_sample_format_and_gain_do_not_move_the_llr(verify, llr):
    files = [encoded(SPEECH, "wav", codec) for codec in ("pcm_s16le", "pcm_s24le")]
    for file in [*files, floats(SPEECH), floats(SPEECH / 1000), floats(SPEECH + 0.3)]:
        assert verify(file)["llr"] == pytest.approx(llr, abs=0.1)


def test_row_07_arrays_share_one_scale_and_far_floats_are_flagged(model, llr, caplog):
    for samples in (pcm16(SPEECH), pcm16(SPEECH).astype("i4") << 16, SPEECH.astype(float)):
        assert model.verify(ENROL, (samples, RATE)).llr == pytest.approx(llr, abs=0.01)
    assert not caplog.messages
    assert model.verify(ENROL, (SPEECH * 32768, RATE)).llr == pytest.approx(llr, abs=0.1)
    assert "within ±1" in caplog.text


def test_row_07_far_floats_and_damage_are_flagged(door, tmp_path, rng):
    (far := tmp_path / "far.wav").write_bytes(floats(SPEECH * 32768))
    assert "within ±1" in " ".join(door.warnings(ENROL, far))
    damaged = bytearray(encoded(SPEECH, "ipod", "aac"))
    damaged[(start := damaged.index(b"mdat") + 2000) : start + 300] = rng.bytes(300)
    (path := tmp_path / "damaged.m4a").write_bytes(damaged)
    assert "damaged of" in " ".join(door.warnings(ENROL, path))


def test_row_07_every_route_that_scores_flags_far_floats(server):
    far = floats(SPEECH * 32768)
    name = server.enrol("ann")
    for answer in server.post("verify", speaker=name, test=far), server.post("identify", audio=far):
        assert "within ±1" in answer.json()["warnings"][0]


def test_row_08_unfinished_and_tagged_files_score_alike_and_vox_is_explained(verify, llr):
    tag = b"ID3\3\0\0\0\0\0\x10" + bytes(16)
    for file in (
        encoded(SPEECH, "aiff", "pcm_s16be", piped=True),
        encoded(SPEECH, "w64", "pcm_s16le", piped=True),
        tag + wav_of(SPEECH),
    ):
        assert verify(file)["llr"] == pytest.approx(llr, abs=1e-3)
    with pytest.raises(Refused, match=r"6 or 8 kHz.*sox"):
        verify(b"\x08\x80" * 8000, name="message.vox")


def test_row_08_formats_are_known_by_content_and_a_missing_decoder_is_named(verify):
    speech, seconds = soxr.resample(SPEECH, RATE, 48000), verify(wav_of(SPEECH))["test_seconds"]
    for container, codec, picture in [
        ("mp3", "libmp3lame", "cover"),
        ("ipod", "aac", None),
        ("mp4", "aac", "video"),
        ("webm", "libopus", None),
    ]:
        file = encoded(speech, container, codec, rate=48000, picture=picture)
        assert verify(file)["test_seconds"] == pytest.approx(seconds, abs=0.3)
    with pytest.raises(Refused, match=r"no decoder for the codec in this WAV.*convert"):
        verify(wav(bytes(4000), tag=0x7777))


def test_row_09_a_score_ignores_the_batch_and_the_other_trials(model, server, tmp_path):
    (tmp_path / "data").mkdir()
    clips = {"known": KNOWN, "short": SPEECH[RATE : 2 * RATE], "long": np.tile(STRANGER, 6)}
    for name, samples in clips.items():
        (tmp_path / f"data/{name}.wav").write_bytes(floats(samples))
    known, short = tmp_path / "data/known.wav", tmp_path / "data/short.wav"
    alone = pytest.approx(model.verify(known, short).llr, abs=2e-3)
    trials, scores = tmp_path / "trials", tmp_path / "scores"
    for others in ("", "long.wav short.wav\nknown.wav long.wav\n"):
        trials.write_text(others + "known.wav short.wav\n")
        run("score", tmp_path / "data", "--trials", trials, "-o", scores)
        assert float(scores.read_text().split()[-1]) == alone
    long = tmp_path / "data/long.wav"
    batch = model.embed(known, long, short)
    assert model.compare(batch[:1], batch[2:]).llr == alone
    name = server.enrol("known", known)
    with ThreadPoolExecutor(4) as threads:
        with server.paused_workers():
            calls = [
                threads.submit(Service(server).verify, name, test) for test in [long, short] * 2
            ]
            eventually(lambda: server.metric("brevox_queue") == 3)
        assert [call.result()["llr"] for call in calls[1::2]] == [alone] * 2


def test_row_10_a_model_carries_its_front_end(model, llr, tmp_path):
    """The features themselves are held to Kaldi's in tests/features/test_kaldi.py."""
    framing = msgspec.structs.replace(model.recipe.framing, preemphasis=0.5)
    recipe = msgspec.structs.replace(model.recipe, framing=framing)
    other = msgspec.structs.replace(model, recipe=recipe)
    assert other.extractor_fingerprint != model.extractor_fingerprint
    moved = other.verify(ENROL, SAME).llr
    assert moved != pytest.approx(llr, abs=1e-3)
    other.save(path := tmp_path / "other.brevox")
    printed = json.loads(run("verify", ENROL, SAME, "--json", "--model", path))
    with serving(tmp_path, f"--model {path}") as server:
        served = Service(server).verify(ENROL, SAME)
    assert [printed["llr"], served["llr"]] == pytest.approx([moved] * 2, abs=1e-3)


def test_row_17_three_hours_are_read_in_a_few_megabytes(tmp_path):
    path, size = tmp_path / "long.wav", 3 * 3600 * 8000
    with path.open("wb") as file:
        file.write(wav(b"", rate=8000, bits=8, size=size))
        file.truncate(44 + size)
    tracemalloc.start()
    try:
        count = sum(len(piece.samples) for piece in audio.read_spans(path, 8000, [audio.Span()]))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == size
    assert peak < 10e6


def test_row_17_the_command_never_holds_an_hour_whole(tmp_path):
    path, size = tmp_path / "long.wav", 2 * 3600 * RATE
    with path.open("wb") as file:
        file.write(wav(pcm16(SPEECH).tobytes(), size=size))
        file.truncate(44 + size)
    tracemalloc.start()
    try:
        run("verify", ENROL, SAME)
        usual = tracemalloc.get_traced_memory()[1]
        found = json.loads(run("verify", ENROL, path, "--json"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found["test_seconds"] > 1
    assert peak - usual < 2 * size  # The samples as floats


def test_row_17_the_service_refuses_an_hour_that_is_small_as_a_file(server):
    minute = encoded(np.zeros(60 * 8000), "adts", "aac", rate=8000)
    assert cause(server.post("verify", enrol=ENROL, test=minute * 60)) == (413, "audio_too_long")


def test_row_25_a_repeat_gives_the_same_answer(verify):
    assert verify(SAME.read_bytes()) == verify(SAME.read_bytes())


def test_row_25_so_does_another_process():
    command = [sys.executable, "-m", "brevox", "verify", ENROL, SAME, "--json"]
    assert subprocess.check_output(command) == subprocess.check_output(command)
