import io
import json
import wave

import av
import numpy as np
import pytest
from click.testing import CliRunner
from streaming.voices import EXAMPLES, RATE, SAME, TALK, model

from brevox import BrevoxError
from brevox.cli.listen import command
from brevox.store import open_store
from brevox.streaming import RawPcm, read_chunks

ENROL_FILE, SAME_FILE = str(EXAMPLES / "enrol.flac"), str(EXAMPLES / "same.flac")
PCM = np.round(SAME * 32768).astype("<i2")


class Pipe(io.RawIOBase):
    """Hands over a little at a time, and cannot seek."""

    def __init__(self, content):
        self.content, self.position = content, 0

    def readable(self):
        return True

    def readinto(self, buffer):
        part = self.content[self.position : self.position + min(len(buffer), 333)]
        buffer[: len(part)] = part
        self.position += len(part)
        return len(part)


def listen(*arguments, piped=b""):
    return CliRunner().invoke(command, arguments, input=io.BufferedReader(Pipe(piped)))


def answer(*arguments, piped=b""):
    result = listen(*arguments, "--json", piped=piped)
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)


def encoded(samples, container, codec):
    content = io.BytesIO()
    with av.open(content, "w", container) as file:
        track = file.add_stream(codec, RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = RATE
        file.mux([*track.encode(frame), *track.encode()])
    return content.getvalue()


def test_files_pipes_and_raw_samples_agree():
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(PCM.tobytes())
    wanted = answer(ENROL_FILE, SAME_FILE)
    assert wanted["done"]
    assert answer(ENROL_FILE, "-", piped=content.getvalue()) == wanted
    assert answer(ENROL_FILE, "-", "--rate", "16000", piped=PCM.tobytes()) == wanted
    stereo = np.column_stack([0 * SAME, SAME]).astype("<f4").tobytes()
    layout = ["--rate", "16000", "--encoding", "f32le", "--channels", "2", "--channel", "1"]
    assert answer(ENROL_FILE, "-", *layout, piped=stereo) == wanted


def test_to_the_end_it_is_verify():
    *looks, last = map(
        json.loads, listen(ENROL_FILE, SAME_FILE, "--to-end", "--updates").stdout.splitlines()
    )
    whole = model().verify(ENROL_FILE, SAME_FILE)
    assert {look["decision"] for look in looks} == {"listening"}
    assert (last["llr"], last["decision"]) == (pytest.approx(whole.llr, abs=1e-3), whole.decision)


@pytest.mark.parametrize(
    "kind", [("wav", "pcm_s16le"), ("flac", "flac"), ("ogg", "libopus"), ("s16le", "pcm_s16le")]
)
def test_audio_is_handed_on_as_it_arrives(kind):
    pipe = Pipe(encoded(TALK, *kind))
    raw, heard, total = RawPcm(RATE) if kind[0] == "s16le" else None, 0, len(TALK) / RATE
    for chunk in read_chunks(model(), io.BufferedReader(pipe), raw=raw):
        assert total * pipe.position / len(pipe.content) - heard < (0.3 if raw else 2.5)
        heard += len(chunk) / RATE
    assert heard == pytest.approx(total, abs=0.05)


def test_an_enrolled_speaker_is_heard_on_standard_input(tmp_path):
    path = tmp_path / "speakers.db"
    with open_store(path) as store:
        store.enrol("ann", ENROL_FILE)
    found = answer("--speaker", "ann", "--store", str(path), "--rate", "16000", piped=PCM.tobytes())
    assert found["llr"] == pytest.approx(answer(ENROL_FILE, SAME_FILE)["llr"], abs=0.02)


def test_silence_is_explained_in_words():
    result = listen(ENROL_FILE, "-", "--rate", "8000", "--max-pause", "2", piped=bytes(10**5))
    assert result.stdout.startswith("Inconclusive. Nobody spoke for 2 s.")


@pytest.mark.parametrize(
    ("arguments", "piped", "cause"),
    [
        (["-"], PCM.tobytes(), "state their rate"),
        (["-"], b"", "empty"),
        (["-"], b"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nsame.flac\n", "not audio"),
        (["-", "--rate", "5"], b"", "sample rate"),
        (["-", "--rate", "8000", "--channel", "1"], bytes(9000), "no channel 1"),
        (["missing.wav"], b"", "missing.wav"),
    ],
    ids=range(6),
)
def test_bad_audio_is_refused(arguments, piped, cause):
    error = listen(ENROL_FILE, *arguments, piped=piped).exception
    assert isinstance(error, BrevoxError)
    assert cause in str(error)


@pytest.mark.parametrize(
    "line", ["", "a", "a b --speaker ann", "a b --store s", "a b --encoding alaw"]
)
def test_bad_usage_is_refused(line):
    assert listen(*line.split()).exit_code == 2


def test_a_header_outranks_a_stated_rate():
    wanted = answer(ENROL_FILE, SAME_FILE, "--to-end")["llr"]
    for test, piped in [(SAME_FILE, b""), ("-", encoded(SAME, "wav", "pcm_f32le"))]:
        found = answer(ENROL_FILE, test, "--to-end", "--rate", "8000", piped=piped)
        assert found["llr"] == pytest.approx(wanted, abs=0.01)


def test_a_rate_alone_does_not_overrule_the_coding_in_a_name(tmp_path):
    (call := tmp_path / "call.ulaw").write_bytes(encoded(SAME, "mulaw", "pcm_mulaw"))
    words = ENROL_FILE, str(call), "--rate", str(RATE)
    assert "drop --rate, or add --encoding" in listen(*words).stderr
    assert answer(*words, "--encoding", "mulaw")["llr"] > 0
