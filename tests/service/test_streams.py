import json
from pathlib import Path

import numpy as np
import pytest
from audio.recordings import wav_of
from service.serving import EXAMPLES, RATE, SAME, alike, eventually, pcm, receive, until_closed
from websockets.sync.client import connect

from brevox.store import open_store
from brevox.streaming import Stream


@pytest.mark.parametrize(("encoding", "size"), [("s16le", 641), ("f32le", 50_001)])
def test_the_last_llr_is_the_whole_files_however_the_samples_are_cut(server, encoding, size):
    server.enrol("ann")
    samples = np.frombuffer(pcm(SAME), "<i2")
    wanted = server.post("verify", speaker="ann", test=SAME).json()
    content = (samples if encoding == "s16le" else (samples / 32768).astype("<f4")).tobytes()
    messages = [content[start : start + size] for start in range(0, len(content), size)]
    ready, *updates = server.stream(
        {"speaker": "ann", "encoding": encoding, "stop_early": False}, *messages
    )
    assert ready == {"type": "ready"}
    assert [update["done"] for update in updates] == [False] * (len(updates) - 1) + [True]
    assert len(updates) > 2
    assert updates[-1]["decision"] == wanted["decision"]
    assert updates[-1]["llr"] == pytest.approx(wanted["llr"], abs=0.01)


def test_the_service_ends_the_stream_unasked_where_the_library_does(server):
    server.enrol("ann")
    store = open_store(server.store)
    direct = Stream(store.model, store.enrolment("ann"), rate=RATE, max_seconds=2)
    wanted = direct.feed(np.frombuffer(pcm(SAME), "<i2")).as_dict()
    with server.socket() as stream:
        stream.send(json.dumps({"speaker": "ann", "rate": RATE, "max_seconds": 2}))
        stream.send(pcm(SAME))
        assert alike(until_closed(stream)[-1], {"type": "update"} | wanted)
        assert wanted["done"]
        assert stream.close_code == 1000


def test_the_manuals_client_runs_to_a_verdict(server, monkeypatch, capsys):
    server.enrol("ann")
    monkeypatch.chdir(EXAMPLES.parent)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    manual = Path("docs/service.md").read_text("utf-8")
    exec(manual.split("```python")[1].split("```")[0].replace(":8000", f":{server.port}"), {})
    assert "'done': True" in capsys.readouterr().out.splitlines()[-1]


def test_a_speaker_removed_meanwhile_gets_no_verdict(server):
    server.enrol("ann")
    with server.socket() as stream:
        stream.send(json.dumps({"speaker": "ann", "rate": RATE, "max_seconds": 2}))
        assert receive(stream) == {"type": "ready"}
        server.http.delete("/v1/speakers", params={"name": "ann"})
        stream.send(pcm(SAME))
        assert until_closed(stream)[-1]["error"] == "unknown_speaker"


@pytest.mark.parametrize(
    ("opening", "messages", "error"),
    [
        ({"speaker": "nobody"}, [], "unknown_speaker"),
        ({"speaker": "\ud800"}, [], "bad_input"),
        ({"rate": 0}, [], "bad_input"),
        ({"rate": 10**30}, [], "bad_input"),
        ({"prior": float("nan")}, [], "bad_input"),
        ({"max_seconds": float("inf")}, [], "audio_too_long"),
        ({"max_eror": 0.1}, [], "bad_input"),
        ({}, ["{"], "bad_input"),
        ({"encoding": "f32le"}, [b"\xff" * 80_000], "unreadable_audio"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_bad_streams_get_their_cause(server, opening, messages, error):
    server.enrol("ann", SAME)
    assert server.stream({"speaker": "ann"} | opening, *messages)[-1]["error"] == error


def test_audio_before_the_settings_is_refused(server):
    with server.socket() as stream:
        stream.send(bytes(100))
        assert "JSON" in until_closed(stream)[-1]["detail"]
        assert stream.close_code == 1008


def test_a_client_that_vanishes_frees_its_place(server):
    server.enrol("ann")
    with server.socket() as stream:
        stream.send(json.dumps({"speaker": "ann", "rate": RATE}))
        assert receive(stream) == {"type": "ready"}
        stream.send(pcm(SAME))
        stream.close_socket()
    eventually(lambda: server.metric("brevox_streams") == 0)


def test_a_file_is_not_taken_for_samples(server):
    server.enrol("ann")
    for content in (wav_of(np.zeros(RATE)), SAME.read_bytes()):
        last = server.stream({"speaker": "ann"}, content[:2], content[2:])[-1]
        assert (last["error"], "bare samples" in last["detail"]) == ("unreadable_audio", True)


def test_a_setting_in_the_address_is_refused(server):
    with connect(f"ws://127.0.0.1:{server.port}/v1/stream?max_error=0.001", proxy=None) as stream:
        assert "max_error: this route takes no query" in receive(stream)["detail"]
