import io
import json
import re
import unicodedata

import numpy as np
import pytest
from audio.recordings import wav_of
from click.testing import CliRunner
from scipy.io import wavfile
from service.serving import ENROL, OTHER, RATE, SAME, alike, cause

from brevox import audio
from brevox.cli import main
from brevox.store import open_store


def test_verify_returns_what_the_command_prints(server):
    line = ["verify", str(ENROL), str(SAME), str(OTHER), "--prior", "0.2", "--max-error", "0.1"]
    printed = json.loads(CliRunner().invoke(main, [*line, "--json"]).stdout)
    answer = server.post("verify", enrol=[ENROL, SAME], test=OTHER, prior=0.2, max_error=0.1)
    assert alike(answer.json(), printed)


def test_the_store_routes_agree_with_the_library(server):
    server.enrol("ann"), server.enrol("bob", OTHER)
    store = open_store(server.store)
    verified = server.post("verify", speaker="ann", test=SAME, max_false_accept=0.2).json()
    assert alike(verified, store.verify("ann", SAME, max_false_accept=0.2).as_dict())
    identified = server.post("identify", audio=SAME, prior=0.7).json()
    assert alike(identified, store.identify(SAME, prior=0.7).as_dict())
    assert identified["candidates"][0]["name"] == "ann"
    listing = server.http.get("/v1/speakers", params={"limit": 1, "offset": 1}).json()
    assert listing == {"speakers": [store.speaker("bob").as_dict()], "total": 2}
    assert server.http.get("/v1/info").json()["speakers"] == 2


def test_adding_and_replacing_are_explicit(server):
    server.enrol("ann")
    taken = server.post("speakers", name="ann", audio=SAME)
    assert cause(taken) == (409, "speaker_exists")
    assert "mode=add" in taken.json()["detail"]
    assert server.post("speakers", name="ann", audio=SAME, mode="add").json()["recordings"] == 2
    assert (
        server.post("speakers", name="ann", audio=OTHER, mode="replace").json()["recordings"] == 1
    )
    assert cause(server.post("speakers", name="bob", audio=SAME, mode="add"))[0] == 404


def test_every_worker_forgets_a_removed_speaker(server):
    server.enrol("ann")
    assert {server.post("verify", speaker="ann", test=SAME).status_code for _ in range(2)} == {200}
    assert server.http.delete("/v1/speakers", params={"name": "ann"}).status_code == 204
    for _ in range(2):
        assert cause(server.post("verify", speaker="ann", test=SAME)) == (404, "unknown_speaker")


@pytest.mark.parametrize(
    "name", ["..", "a/b/../c?d#e&f=%2F+", "<img src=x>'\";--", "שלום 👩‍👩‍👧 Zoë", "--add"]
)
def test_any_line_of_text_is_a_name(server, name):
    server.enrol(name, SAME)
    assert server.names() == [name]
    decomposed = unicodedata.normalize("NFD", name)
    assert server.http.get("/v1/speakers", params={"name": decomposed}).json()["total"] == 1
    assert server.http.delete("/v1/speakers", params={"name": name}).status_code == 204
    assert server.http.get("/v1/speakers", params={"name": name}).json()["total"] == 0


@pytest.mark.parametrize(
    ("fields", "error", "words"),
    [
        ({"test": b""}, "unreadable_audio", "test: empty, damaged or not audio"),
        ({"enrol": [ENROL, b"words"]}, "unreadable_audio", "enrol 2: "),
        ({"test": wav_of(np.zeros(32000))}, "too_little_speech", "test: no speech"),
        ({"test": wav_of(np.zeros(0))}, "too_little_speech", "test: found 0.00 s"),
        ({"test": "clip.wav"}, "bad_input", "test: send a file"),
        ({"test": []}, "bad_input", "test: this field is required"),
        ({"enrol": []}, "bad_input", "either"),
        ({"speaker": "ann"}, "bad_input", "either"),
        ({"enrol": [], "speaker": "a\x1b[2J"}, "bad_input", "control character"),
        ({"prior": "nan"}, "bad_input", "prior: "),
        ({"max_error": "5"}, "bad_input", "max_error: "),
        ({"max_eror": "0.001"}, "bad_input", "max_eror: there is no such field"),
        ({"channel": 1}, "bad_input", "channel"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_its_cause(server, fields, error, words):
    answer = server.post("verify", **{"enrol": ENROL, "test": SAME} | fields)
    assert cause(answer) == (422, error)
    assert words in answer.json()["detail"]


def test_a_broken_form_is_a_bad_request(server):
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    answer = server.http.post("/v1/verify", content=b"\xff" * 100, headers=headers)
    assert cause(answer) == (400, "bad_request")


def test_a_playlist_opens_no_file_and_no_url(server):
    """It points at a real clip and at this service, so following it would score or be counted."""
    before = server.metric("brevox_requests_total", route="GET /health")
    for target in (SAME.as_uri(), f"{server.url}health"):
        hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{target}\n#EXT-X-ENDLIST\n"
        for name, text in {
            "a.m3u8": hls,
            "a.ffcat": f"ffconcat version 1.0\nfile {target}\n",
        }.items():
            files = {"enrol": ("e", ENROL.read_bytes()), "test": (name, text.encode())}
            assert cause(server.http.post("/v1/verify", files=files)) == (422, "unreadable_audio")
    assert server.metric("brevox_requests_total", route="GET /health") == before


def test_logs_and_metrics_hold_nothing_that_a_client_sent(server):
    before = server.metric("brevox_decisions_total", task="verify")
    name = server.enrol("Secret Agent")
    repeated = {"audio": ("secret.flac", ENROL.read_bytes())}
    server.http.post("/v1/speakers", data={"name": name, "mode": "add"}, files=repeated)
    for _ in range(3):
        server.post("verify", speaker=name, test=SAME)
    server.post("verify", speaker="secret stranger", test=SAME)
    server.stream({"speaker": name}, bytes(RATE))
    server.http.delete("/v1/attempts", params={"name": name})
    server.http.get("/secret"), server.http.get("/static/secret")
    assert server.metric("brevox_decisions_total", task="verify") == before + 3
    assert "secret" not in (server.log() + server.http.get("/metrics").text).lower()
    assert "POST /v1/verify 404" in server.log()
    plain = re.compile(r"(other|[A-Z]+ /[\w/.]*) \d{3} \d+ ms \w*")
    assert all(plain.fullmatch(line) for line in server.log().splitlines()[-8:])


@pytest.mark.parametrize(
    ("route", "fields", "words"),
    [
        ("verify?max_false_accept=0.01", {"enrol": ENROL, "test": SAME}, "max_false_accept: this"),
        ("identify?prior=0.1", {"audio": SAME}, "prior: this route takes no query"),
        ("speakers?channel=1", {"name": "ann", "audio": SAME}, "channel: this route takes no"),
        ("verify", {"enrol": ENROL, "test": [OTHER, SAME]}, "test: got 2"),
        ("identify", {"audio": [OTHER, SAME]}, "audio: got 2"),
        ("verify", {"speaker": "ann", "test": "clip.wav"}, "multipart/form-data"),
    ],
)
def test_no_part_of_a_form_is_dropped_in_silence(server, route, fields, words):
    answer = server.post(route, **fields)
    assert cause(answer) == (422, "bad_input")
    assert words in answer.json()["detail"]


@pytest.mark.parametrize("query", ["name=bob&name=ann", "name=ann&recording=2"])
def test_a_removal_that_is_half_understood_removes_nobody(server, query):
    server.enrol("ann")
    assert cause(server.http.delete(f"/v1/speakers?{query}")) == (422, "bad_input")
    assert server.names() == ["ann"]


def test_an_enrolment_warns_of_its_audio(server):
    loud = io.BytesIO()
    wavfile.write(loud, RATE, 32768 * audio.read(ENROL, RATE))
    [warning] = server.post("speakers", name="ann", audio=loud.getvalue()).json()["warnings"]
    assert warning.startswith("audio: samples reach")
