"""The real `brevox serve` in a process of its own, on a port that it picks."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from audio.recordings import pcm16
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from brevox import audio

EXAMPLES = Path(__file__).parents[2] / "examples"
ENROL, SAME, OTHER = (EXAMPLES / f"{name}.flac" for name in ("enrol", "same", "other"))
RATE = 16000
TOKEN = "correct/horse+battery=staple"
PATIENCE_SECONDS = 60


def pcm(path):
    return pcm16(audio.read(path, RATE)).tobytes()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def alike(found, wanted):
    """Equal but for rounding: BLAS adds in another order on another number of threads."""
    if isinstance(wanted, dict):
        return found.keys() == wanted.keys() and all(alike(found[k], wanted[k]) for k in wanted)
    if isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(alike, found, wanted))
    return found == (pytest.approx(wanted, abs=1e-3) if isinstance(wanted, float) else wanted)


def cause(response):
    return response.status_code, response.json()["error"]


class Server:
    def __init__(self, process, url, folder, token):
        self.process, self.url, self.folder = process, url, folder
        self.port = httpx.URL(url).port
        self.store = folder / "speakers.db"
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(
            base_url=url, headers=self.headers, timeout=PATIENCE_SECONDS, trust_env=False
        )

    def post(self, route, **fields):
        """Paths and bytes go as files, and so do lists of them."""
        files, data = [], {}
        for name, value in fields.items():
            for one in value if isinstance(value, list) else [value]:
                if isinstance(one, Path):
                    files.append((name, (one.name, one.read_bytes())))
                elif isinstance(one, bytes):
                    files.append((name, ("clip.wav", one)))
                else:
                    data[name] = one
        return self.http.post(f"/v1/{route}", data=data, files=files)

    def enrol(self, name, clip=ENROL):
        assert self.post("speakers", name=name, audio=clip).status_code == 201
        return name

    def names(self):
        listing = self.http.get("/v1/speakers", params={"limit": 10_000}).json()
        return [speaker["name"] for speaker in listing["speakers"]]

    def socket(self, **options):
        options = {"additional_headers": self.headers} | options
        url = f"ws://127.0.0.1:{self.port}/v1/stream"
        return connect(url, proxy=None, open_timeout=PATIENCE_SECONDS, **options)

    def stream(self, opening, *messages):
        """All that the service says to a stream that sends this and then finishes."""
        with self.socket() as stream:
            stream.send(json.dumps({"rate": RATE} | opening))
            said = [receive(stream)]
            if said[0]["type"] == "ready":
                with suppress(ConnectionClosed):
                    for message in (*messages, '{"type": "finish"}'):
                        stream.send(message)
                said += until_closed(stream)
        eventually(lambda: self.metric("brevox_streams") == 0)
        return said

    def raw(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and s.labels.items() >= labels.items()
        )

    def workers(self):
        return psutil.Process(self.process.pid).children()

    @contextmanager
    def paused_workers(self):
        workers = self.workers()
        for worker in workers:
            worker.suspend()
        try:
            yield workers
        finally:
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.resume()

    def log(self):
        return (self.folder / "log").read_text("utf-8")


def receive(stream):
    return json.loads(stream.recv(PATIENCE_SECONDS))


def until_closed(stream):
    said = []
    with suppress(ConnectionClosed):
        while True:
            said.append(receive(stream))
    return said


@contextmanager
def serving(folder, options="", token=None):
    (folder / "temporary").mkdir(exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name != "BREVOX_TOKEN"}
    environment |= {"TMPDIR": str(folder / "temporary")} | (
        {"BREVOX_TOKEN": token} if token else {}
    )
    command = [sys.executable, "-m", "brevox", "serve", "--port", "0", "--workers", "1"]
    command += ["--store", str(folder / "speakers.db"), *options.split()]
    with (
        (folder / "log").open("ab") as log,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, env=environment, text=True
        ) as process,
    ):
        try:
            line = process.stdout.readline()
            assert line.startswith("Listening on "), (folder / "log").read_text("utf-8")
            server = Server(process, line.split()[-1], folder, token)
            with server.http:
                yield server
        finally:
            process.terminate()
