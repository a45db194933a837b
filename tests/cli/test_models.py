"""Real downloads through huggingface_hub, from a stand-in for the hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from extractors.networks import write_network

from brevox.extractors.hub import HUB_MODELS

CLIP = Path(__file__).parents[2] / "examples" / "enrol.flac"
MODEL = HUB_MODELS["wespeaker-resnet34"]
# huggingface_hub reads its address on import, so each command needs a process of its own.
WITH_OTHER_CHECKSUM = """
import dataclasses, sys
from brevox.cli import main
from brevox.extractors.hub import HUB_MODELS
name, checksum, *words = sys.argv[1:]
HUB_MODELS[name] = dataclasses.replace(HUB_MODELS[name], sha256=checksum)
main(words)
"""


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.paths.append(self.path)
        is_pinned = self.path == f"/{MODEL.repository}/resolve/{MODEL.revision}/{MODEL.file}"
        status = self.server.status if is_pinned else 404
        body = self.server.content if status == 200 else b""
        self.send_response(status)
        self.send_header("X-Repo-Commit", MODEL.revision)
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content = write_network(tmp_path / "net.onnx", {}).read_bytes()
        server.status, server.paths = 200, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(hub, tmp_path):
    checksum = hashlib.sha256(hub.content).hexdigest()
    environment = {name: text for name, text in os.environ.items() if not name.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "no_proxy": "127.0.0.1",
    }

    def run(*words):
        command = [sys.executable, "-c", WITH_OTHER_CHECKSUM, MODEL.name, checksum, *words]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def is_listed_as_downloaded(run):
    (line,) = (line for line in run("models").stdout.splitlines() if line.startswith(MODEL.name))
    return "not downloaded" not in line


def test_a_download_works_offline_until_it_is_removed(hub, run, tmp_path):
    path = Path(run("models", "download", MODEL.name).stdout.strip())
    assert path.read_bytes() == hub.content
    hub.paths.clear()
    assert is_listed_as_downloaded(run)
    answer = json.loads(run("verify", CLIP, CLIP, "--model", MODEL.name, "--json").stdout)
    assert answer["cosine"] == pytest.approx(1)
    assert f"--extractor {MODEL.name} " in answer["warnings"][0]
    assert "Removed" in run("models", "remove", MODEL.name).stderr
    assert not is_listed_as_downloaded(run)
    files = [file for file in (tmp_path / "hub").rglob("*") if file.is_file()]
    assert hub.content not in map(Path.read_bytes, files)
    assert hub.paths == []


def test_other_content_is_refused_and_not_kept(hub, run):
    hub.content += b"changed"
    result = run("models", "download", MODEL.name)
    assert (result.returncode, result.stdout) == (1, "")
    assert "SHA-256" in result.stderr
    assert not is_listed_as_downloaded(run)


def test_a_refusal_names_the_cause_and_the_other_way(hub, run):
    hub.status = 403
    result = run("-q", "verify", CLIP, CLIP, "--model", MODEL.name)
    (line,) = result.stderr.splitlines()
    assert "403" in line
    assert "give its path" in line
