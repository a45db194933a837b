import logging
import os
import shutil
import socket
import sys
import time
from functools import partial
from pathlib import Path

import dask
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from training.conftest import write_wav

import brevox
from brevox.cli import main
from brevox.core import cluster
from brevox.core.cluster import use_cluster
from brevox.core.jobs import pack
from brevox.core.segment import Segment
from brevox.core.tasks import spread
from brevox.formats.embeddings import read_embeddings
from brevox.formats.manifest import read_segments
from brevox.training import cuts, statistics
from brevox.training.workspace import Workspace


def run(*words):
    return CliRunner().invoke(main, ["-q", *map(str, words)], catch_exceptions=False)


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr("brevox.core.file_tasks._TASK_BYTES", 400_000)
    monkeypatch.setattr(cuts, "_BATCH_SECONDS", 40)
    monkeypatch.setattr(statistics, "_LEAST_FILES_IN_TASK", 1)
    monkeypatch.setattr("brevox.model.trial_lists.LEAST_BLOCK_TRIALS", 100)
    yield
    logging.getLogger("brevox").handlers.clear()


@pytest.fixture(scope="module")
def alone(voices, small_recipe):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cuts, "_BATCH_SECONDS", 40)
        return brevox.train(voices, small_recipe)


def all_llrs(model, voices):
    parties = model.prepare(model.embed_segments(read_segments(voices)[:9]).embeddings)
    return model.score(parties, parties, *np.triu_indices(9, 1))


def test_training_equals_one_machines_though_a_worker_is_killed_midway(
    machines, alone, voices, small_recipe, tmp_path, monkeypatch
):
    moments, fuse = statistics._moments, tmp_path / "fuse"
    fuse.touch()

    def dying_once(*arguments):
        found = moments(*arguments)
        try:
            fuse.unlink()
        except FileNotFoundError:
            return found
        os._exit(1)

    monkeypatch.setattr(statistics, "spread", spread_with(moments, dying_once))
    monkeypatch.chdir(tmp_path)
    shutil.copytree(voices, "voices")
    options = "--recipe", small_recipe, "--scheduler", machines.address
    assert run("train", "voices", "-o", "small.brevox", *options).exit_code == 0
    assert not fuse.exists()
    assert len(machines.client.nthreads()) == 1
    machines.add_workers(1)
    model = brevox.load("small.brevox")
    for ours, theirs in zip(model.recipe.extractors, alone.recipe.extractors, strict=True):
        found, wanted = ours.total_variability.loadings_, theirs.total_variability.loadings_
        assert_allclose(found, wanted, rtol=2e-3, atol=1e-4)
    assert_allclose(all_llrs(model, voices), all_llrs(alone, voices), atol=0.02)


def spread_with(function, stand_in):
    return lambda job, items: spread(
        partial(stand_in, *job.args) if job.func is function else job, items
    )


def test_embed_and_score_with_relative_paths_bad_files_and_warnings(
    machines, alone, voices, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(voices, "voices")
    alone.save("model")
    Path("voices/000/junk.wav").write_text("not audio")
    write_wav(Path("voices/001/silent.wav"), np.zeros(16000))
    rate, samples = wavfile.read("voices/002/0.wav")
    wavfile.write("voices/002/loud.wav", rate, samples.astype(np.float32))
    ids = [segment.id for segment in read_segments("voices")]
    Path("trials").write_text("".join(f"{a} {b}\n" for a in ids[:8] for b in ids[8:]))

    for name, options in {"one": [], "many": ["--scheduler", machines.address]}.items():
        options += ["--model", "model"]
        embedded = run("embed", "voices", "-o", f"{name}.npz", *options)
        scored = run("score", "voices", "--trials", "trials", "-o", name, *options)
        for done in (embedded, scored):
            assert done.exit_code == 1
            assert "junk.wav: empty, damaged or not audio" in done.stderr
            assert "silent.wav: no speech" in done.stderr
            assert done.stderr.count("loud.wav: samples reach") == 1
    one, many = read_embeddings("one.npz"), read_embeddings("many.npz")
    assert_array_equal(many.ids, one.ids)
    assert_allclose(many.vectors, one.vectors, atol=1e-4)
    assert_allclose(np.loadtxt("many", usecols=2), np.loadtxt("one", usecols=2), atol=1e-3)


def test_a_job_is_unpacked_once_on_every_worker_and_does_not_travel_with_tasks(machines):
    def task(constant, _):
        time.sleep(0.02)
        constant.append(None)
        return os.getpid(), len(constant) - 1

    def received():
        return machines.client.run(
            lambda dask_worker: sum(one["total"] for one in dask_worker.transfer_incoming_log)
        )

    before, weight = received(), 4_000_000
    with use_cluster(machines.client):
        done = list(spread(partial(task, [bytes(weight)]), range(100)))
    assert machines.client.status == "running"
    assert len(set(done)) == 100
    assert len({pid for pid, _ in done}) == 2
    assert sum(received().values()) - sum(before.values()) < 1.5 * weight


def test_commands_run_from_the_clients_folder(machines, alone, voices, monkeypatch):
    if not shutil.which("cat"):
        pytest.skip("needs cat")
    monkeypatch.chdir(voices)
    piped = Segment("a", Path("pipe"), "a", command="cat 000/0.wav")
    with use_cluster(machines.address):
        found = alone.embed_segments([piped]).embeddings
    assert_allclose(found.vectors, alone.embed("000/0.wav").vectors, atol=1e-4)


def test_a_users_function_runs_on_the_workers(machines, voices):
    def extractor(samples):
        return np.array([1, samples.std(), os.getpid()])

    model, segments = brevox.load(extractor), read_segments(voices)[:8]
    with use_cluster(machines.address):
        found = model.embed_segments(segments).embeddings.vectors
    assert_allclose(found[:, :2], model.embed_segments(segments).embeddings.vectors[:, :2])
    assert set(found[:, 2]) <= set(machines.client.run(os.getpid).values())


def test_a_function_that_cannot_travel_is_refused(machines, voices):
    scales = (1 for _ in iter(int, 1))
    model = brevox.load(lambda samples: np.array([next(scales), samples.std()]))
    with use_cluster(machines.address), pytest.raises(brevox.InputError, match="cannot be sent"):
        model.embed_segments(read_segments(voices))


@pytest.mark.parametrize("hidden", ["cache", "audio"])
def test_what_workers_cannot_see_stops_the_run(machines, tmp_path, monkeypatch, hidden):
    """It is there as the client packs it, and gone, but for the folder, when a worker looks."""
    (tmp_path / "a.wav").touch()
    item = Workspace(tmp_path) if hidden == "cache" else Segment("a", tmp_path / "a.wav", "a")

    def pack_and_hide(value, *, remote):
        packed = pack(value, remote=remote)
        for path in tmp_path.iterdir() if isinstance(value, list) else []:
            path.unlink()
        return packed

    monkeypatch.setattr("brevox.core.jobs.pack", pack_and_hide)
    remedy = "give --cache a folder" if hidden == "cache" else "the audio at the same path"
    with use_cluster(machines.address), pytest.raises(brevox.BrevoxError) as refusal:
        list(spread(repr, [item]))
    assert refusal.match(f"the worker tcp://127.0.0.1.*{remedy}")


def test_a_tasks_own_error_is_raised_as_it_is(machines, tmp_path):
    with use_cluster(machines.address), pytest.raises(FileNotFoundError):
        list(spread(os.stat, [tmp_path / "absent"]))


def test_workers_with_other_code_are_refused(machines, monkeypatch):
    monkeypatch.setattr("brevox.core.jobs.code_digest", lambda: "another")
    with use_cluster(machines.address), pytest.raises(brevox.BrevoxError, match="another version"):
        list(spread(abs, [1]))


def test_no_workers_and_then_one_without_brevox(bare_scheduler, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(cluster, "_WAIT_FOR_WORKERS_SECONDS", 0.3)
    (tmp_path / "brevox.py").write_text("raise ImportError('not installed')")
    with use_cluster(bare_scheduler.address):
        with pytest.raises(brevox.BrevoxError, match="no workers"):
            list(spread(abs, [1]))
        assert "waiting for one" in caplog.text
        bare_scheduler.add_workers(1, PYTHONPATH=str(tmp_path))
        with pytest.raises(brevox.BrevoxError, match="cannot import brevox"):
            list(spread(abs, [1]))


def test_a_scheduler_that_stops_is_named(bare_scheduler):
    bare_scheduler.add_workers(1)
    with use_cluster(bare_scheduler.address):
        results = spread(time.sleep, [0] + [0.5] * 7)
        next(results)
        bare_scheduler.client.cluster.close()
        with pytest.raises(brevox.BrevoxError, match="lost the Dask scheduler"):
            list(results)


@pytest.mark.parametrize("command", [["train"], ["embed"], ["score", "--trials", "trials"]])
def test_an_unreachable_scheduler_is_refused_before_any_work(command, tmp_path):
    with socket.socket() as own, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        done = run(*command, "data", "-o", tmp_path / "out", "--scheduler", address)
    assert done.exit_code == 1
    assert done.output.startswith(f"Error: no Dask scheduler answers at {address};")


@pytest.mark.parametrize("address", ["", "nonsense://"])
def test_what_is_no_address_is_refused(address):
    assert "such as tcp://HOST:8786" in run("embed", "a", "-o", "b", "--scheduler", address).output


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[cluster]'" in run("embed", "a", "-o", "b", "--scheduler", "").output
