import io
import json
import os
import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest
from audio.recordings import encoded, wav_of
from hypothesis import given
from hypothesis import strategies as st
from service.serving import (
    ENROL,
    OTHER,
    RATE,
    SAME,
    TOKEN,
    cause,
    eventually,
    pcm,
    receive,
    serving,
    until_closed,
)
from websockets.exceptions import ConnectionClosed

from brevox import audio
from brevox.service import recordings
from brevox.service.attempts import Attempts
from brevox.service.recordings import Upload, open_uploads
from brevox.service.refusals import Refusal

FORM = "multipart/form-data; boundary=x"
PART = b'--x\r\nContent-Disposition: form-data; name="test"; filename="a"\r\n\r\n'


def head(length):
    return (
        f"POST /v1/verify HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        f"Content-Type: {FORM}\r\nContent-Length: {length}\r\n\r\n"
    ).encode()


def test_a_large_upload_is_refused_before_any_of_it_is_sent(strict):
    with strict.raw() as connection:
        connection.sendall(head(10**10))
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_chunked_upload_is_counted_as_it_comes(strict):
    chunks = iter([PART, *[bytes(100_000)] * 6])
    answer = strict.http.post("/v1/verify", content=chunks, headers={"Content-Type": FORM})
    assert cause(answer) == (413, "upload_too_large")
    assert "0.5 MB" in answer.json()["detail"]
    assert strict.metric("brevox_upload_bytes") == 0


def test_endless_headers_are_cut_off(strict):
    with strict.raw() as connection, pytest.raises(ConnectionError):  # noqa: PT012
        connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nX: ")
        for _ in range(5000):
            connection.sendall(b"a" * 10_000)


def test_an_upload_is_held_in_memory_and_released_when_its_client_leaves(server):
    with server.raw() as connection:
        connection.sendall(head(9_000_000) + PART + bytes(3_000_000))
        eventually(lambda: server.metric("brevox_upload_bytes") > 3_000_000)
        if psutil.LINUX:
            # Temporary files have no name, so only the descriptors would show one.
            descriptors = os.scandir(f"/proc/{server.process.pid}/fd")
            assert not any("temporary" in os.path.realpath(one) for one in descriptors)
    eventually(lambda: server.metric("brevox_upload_bytes") == 0)


def test_decoded_length_is_limited_over_all_the_files(strict):
    silence = encoded(np.zeros(120 * 8000, np.float32), "flac", "flac", rate=8000)
    assert len(silence) < 50_000
    assert cause(strict.post("identify", audio=silence)) == (413, "audio_too_long")
    assert cause(strict.post("verify", enrol=[ENROL] * 3, test=ENROL)) == (413, "audio_too_long")
    assert strict.post("verify", enrol=[ENROL] * 2, test=ENROL).status_code == 200


def test_decoding_stops_at_the_limit(monkeypatch):
    def endless(_):
        while True:
            yield recordings.Block(np.zeros((64, 1000), np.float32), 768_000)

    monkeypatch.setattr(recordings, "decode", endless)
    with pytest.raises(Refusal, match="8 channels at 48 kHz"):
        open_uploads([Upload("test", b"")], 10)


@pytest.mark.parametrize("seconds", [0.001, 3, 20, 140])
def test_an_opened_upload_reads_as_its_file_does(rng, seconds):
    content = wav_of(0.1 * rng.standard_normal(int(seconds * RATE)))
    [source] = open_uploads([Upload("test", content)], 600).sources
    assert audio.describe(source) == "test"
    np.testing.assert_array_equal(audio.read(source, 8000), audio.read(io.BytesIO(content), 8000))


def test_a_full_queue_is_refused_by_name_and_health_still_answers(strict):
    with ThreadPoolExecutor(9) as threads:
        with strict.paused_workers():
            waiting = [threads.submit(strict.http.get, "/v1/info") for _ in range(9)]
            eventually(lambda: strict.metric("brevox_queue") == 8)
            refused = strict.http.get("/v1/info")
            assert strict.http.get("/health").status_code == 200
        assert [one.result().status_code for one in waiting] == [200] * 9
    assert cause(refused) == (503, "overloaded")
    assert "queue is full" in refused.json()["detail"]
    assert refused.headers["retry-after"] == "1"


def test_streams_are_limited(strict):
    with strict.socket(), strict.socket():
        eventually(lambda: strict.metric("brevox_streams") == 2)
        with strict.socket() as third:
            assert receive(third)["error"] == "overloaded"


def test_racing_requests_share_the_attempts_whatever_their_spelling_and_outcome(strict):
    name = strict.enrol("Zoë")
    spellings = [name, unicodedata.normalize("NFD", name)] * 4
    easy = {"test": SAME, "prior": 0.99, "max_error": 0.5}
    with ThreadPoolExecutor(8) as threads:
        answers = list(
            threads.map(lambda one: strict.post("verify", speaker=one, **easy), spellings)
        )
    assert Counter(a.json().get("decision") or a.json()["error"] for a in answers) == {
        "same": 3,
        "too_many_attempts": 5,
    }
    assert all(int(a.headers["retry-after"]) <= 600 for a in answers if a.status_code == 429)
    assert strict.http.delete("/v1/attempts", params={"name": name}).status_code == 204
    assert strict.post("verify", speaker=name, test=SAME).status_code == 200


def test_no_route_is_a_way_round_the_attempts(strict):
    strict.enrol("ann"), strict.enrol("bob", OTHER)
    ways = [
        lambda: strict.stream({"speaker": "ann"}, pcm(SAME))[-1],
        lambda: strict.post("identify", audio=SAME).json(),
        lambda: strict.post("speakers", name="ann", audio=SAME, mode="add").json(),
        lambda: strict.post("verify", speaker="ann", test=SAME).json(),
    ]
    assert [way().get("error") for way in ways[:3]] == [None] * 3
    assert [way().get("error") for way in ways] == ["too_many_attempts"] * 4
    others = strict.post("identify", audio=OTHER).json()
    assert [candidate["name"] for candidate in others["candidates"]] == ["bob"]


def test_a_contradicting_recording_costs_an_attempt_and_can_be_forced(strict, shared):
    woman, man = (
        wav_of(audio.read(shared / "speech/train" / chapter, RATE)[: 15 * RATE])
        for chapter in ("1462/1462-170145.opus", "1272/1272-135031.opus")
    )
    addition = {"name": strict.enrol("ann", woman), "audio": man, "mode": "add"}
    answers = [strict.post("speakers", **addition) for _ in range(4)]
    assert [cause(one)[1] for one in answers] == [
        *["contradicting_recording"] * 3,
        "too_many_attempts",
    ]
    assert "force=true" in answers[0].json()["detail"]
    assert strict.post("speakers", **addition, force=True).json()["recordings"] == 2


def test_what_tells_nothing_of_the_voice_costs_no_attempt(strict):
    strict.enrol("ann")
    for _ in range(3):
        assert strict.post("verify", speaker="ann", test=b"junk").status_code == 422
        assert strict.stream({"speaker": "ann"}, bytes(RATE))[-1]["llr"] is None
    assert strict.post("verify", speaker="ann", test=SAME).status_code == 200


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["spend", "refund", "clear"]), st.sampled_from("ab"), st.integers(0, 4)
        ),
        min_size=20,
    )
)
def test_attempts_follow_a_plain_list(steps):
    now, counted = 0, []
    attempts = Attempts(2, 10, lambda: now)
    for step, speaker, pause in steps:
        now += pause
        own = [(at, one) for at, one in counted if one.speaker == speaker and now - at < 10]
        assert attempts.is_locked(speaker) == (len(own) == 2)
        if step == "clear":
            attempts.clear(speaker)
            counted = [entry for entry in counted if entry[1].speaker != speaker]
        elif step == "refund" and counted:
            attempts.refund(counted.pop(len(counted) // 2)[1])
        elif len(own) < 2:
            counted.append((now, attempts.spend(speaker)))
        else:
            with pytest.raises(Refusal) as refused:
                attempts.spend(speaker)
            assert refused.value.retry_seconds == own[0][0] + 10 - now


def test_clients_that_keep_the_service_waiting_are_let_go(tmp_path):
    with serving(tmp_path, "--idle-timeout 1") as server:
        server.enrol("ann")
        with server.raw() as mute, server.raw() as stalled, server.socket() as silent:
            stalled.sendall(head(100_000) + PART)
            with server.socket() as trickle:
                trickle.send(json.dumps({"speaker": "ann", "rate": RATE}))
                assert receive(trickle) == {"type": "ready"}
                refusal = None
                while refusal is None:
                    with suppress(TimeoutError):
                        refusal = json.loads(trickle.recv(0.1))
                    with suppress(ConnectionClosed):
                        trickle.send(bytes(2))
            assert refusal["error"] == "too_slow"
            assert mute.recv(4096) == b""
            assert stalled.recv(4096).startswith(b"HTTP/1.1 408")
            assert [message["error"] for message in until_closed(silent)] == ["too_slow"]
