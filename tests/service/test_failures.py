import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner
from service.serving import (
    ENROL,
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

from brevox.cli import main
from brevox.service.worker import as_refusal
from brevox.store import open_store


def test_a_dead_worker_costs_only_its_own_work(strict):
    strict.enrol("ann")
    restarts = strict.metric("brevox_worker_restarts_total")
    with strict.socket() as stream, ThreadPoolExecutor(2) as threads:
        stream.send(json.dumps({"speaker": "ann", "rate": RATE}))
        assert receive(stream) == {"type": "ready"}
        with strict.paused_workers() as [worker]:
            calls = [threads.submit(strict.post, "verify", enrol=ENROL, test=SAME) for _ in "ab"]
            eventually(lambda: strict.metric("brevox_queue") == 1)
            worker.kill()
        answers = sorted((call.result() for call in calls), key=lambda one: one.status_code)
        stream.send(pcm(SAME))
        assert until_closed(stream)[-1]["error"] == "worker_lost"
    assert answers[0].status_code == 200
    assert cause(answers[1]) == (503, "worker_lost")
    assert strict.metric("brevox_worker_restarts_total") == restarts + 1


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux limits another process's file sizes")
def test_a_full_disk_is_named_and_leaves_the_store_whole(strict):
    strict.enrol("ann")
    [worker] = strict.workers()
    usual = worker.rlimit(psutil.RLIMIT_FSIZE)
    worker.rlimit(psutil.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        refused = strict.post("speakers", name="bob", audio=SAME)
        assert strict.post("verify", speaker="ann", test=SAME).status_code == 200
    finally:
        worker.rlimit(psutil.RLIMIT_FSIZE, usual)
    assert cause(refused) == (507, "store_full")
    assert "disk is full" in refused.json()["detail"]
    assert str(strict.folder) not in refused.text
    assert strict.names() == ["ann"]


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_workers_end_with_the_service_and_enrolments_outlive_it(tmp_path, ending):
    with serving(tmp_path) as server:
        [worker] = server.workers()
        server.enrol("ann")
        getattr(server.process, ending)()
        status = server.process.wait()

    def has_ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(has_ended)
    assert [speaker.name for speaker in open_store(server.store).speakers()] == ["ann"]
    assert "Traceback" not in server.log()
    assert status == 0 or ending == "kill" or os.name == "nt"


def test_a_fault_is_logged_without_its_message(capsys):
    name = "Secret Agent"
    try:
        {}[name]
    except KeyError as error:
        refusal = as_refusal(error, Path("speakers.db"))
    logged = capsys.readouterr().err
    assert refusal.status == 500
    assert "KeyError" in logged
    assert name not in logged + refusal.detail


@pytest.fixture
def refusal_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(options, token=None):
        line = ["serve", "--store", "speakers.db", "--port", "0", *options.split()]
        result = CliRunner().invoke(main, line, env={"BREVOX_TOKEN": token})
        assert result.exit_code == 1
        [message] = result.stderr.splitlines()
        return message

    return run


@pytest.mark.parametrize(
    "options", ["--host 0.0.0.0", "--host ::", "--host=", "--allow-host a.example"]
)
def test_reach_beyond_loopback_needs_a_token(refusal_of, options):
    assert "needs a token" in refusal_of(options)


def test_an_empty_or_short_token_is_no_token(refusal_of):
    Path("token").write_text("\n")
    assert "16 to 512" in refusal_of("--token-file token", TOKEN)
    assert "16 to 512" in refusal_of("", "")
    assert "hunter2" not in refusal_of("", "hunter2")


def test_what_stops_the_start_is_named_in_one_line(refusal_of):
    Path("junk").write_text("not a store, nor a certificate")
    assert "not a brevox speaker store" in refusal_of("--store junk")
    assert "PEM" in refusal_of("--tls-cert junk")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --host or --port" in refusal_of(f"--port {taken.getsockname()[1]}")


def test_a_missing_extra_is_named(refusal_of, monkeypatch):
    monkeypatch.delitem(sys.modules, "brevox.service.server", raising=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert refusal_of("").endswith(
        "needs uvicorn; in brevox's folder, run: pip install '.[service]'"
    )
