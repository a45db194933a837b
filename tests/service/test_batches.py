from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from audio.recordings import wav_of
from service.serving import OTHER, RATE, SAME, alike, eventually

GOOD = [
    {"speaker": "ann", "test": SAME},
    {"speaker": "ann", "test": OTHER, "prior": 0.9},
    {"speaker": "bob", "test": SAME, "max_error": 0.2},
    {"speaker": "bob", "test": OTHER, "channel": 0},
]
BAD = [
    {"speaker": "nobody", "test": SAME},
    {"speaker": "ann", "test": b"not audio"},
    {"speaker": "ann", "test": SAME, "channel": 1},
    {"speaker": "bob", "test": SAME, "max_false_accept": 1e-9},
]


@pytest.mark.parametrize("has_bad", [False, True])
def test_requests_that_wait_together_are_answered_as_if_alone(server, has_bad):
    server.enrol("ann")
    server.enrol("bob", OTHER)
    silence = {"speaker": "bob", "test": wav_of(np.zeros(RATE), RATE)}
    requests = [*GOOD, *BAD, silence] if has_bad else GOOD
    alone = [server.post("verify", **one) for one in requests]
    assert [one.status_code == 200 for one in alone] == [one in GOOD for one in requests]
    with ThreadPoolExecutor(len(requests) + len(server.workers()) + 1) as threads:
        with server.paused_workers() as workers:
            for _ in range(len(workers) + 1):
                threads.submit(server.http.get, "/v1/info")
            eventually(lambda: server.metric("brevox_queue") == 1)
            calls = [threads.submit(server.post, "verify", **one) for one in requests]
            eventually(lambda: server.metric("brevox_queue") == 1 + len(requests))
        for call, wanted in zip(calls, alone, strict=True):
            assert call.result().status_code == wanted.status_code
            assert alike(call.result().json(), wanted.json())
