"""A real scheduler, and worker processes with a working folder of their own, on loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from training.conftest import small_recipe, voices  # noqa: F401

distributed = pytest.importorskip("distributed")

LOOPBACK = "127.0.0.1"


class Machines:
    def __init__(self, cluster, client, folder, stack):
        self.address, self.client = cluster.scheduler_address, client
        self._folder, self._stack = folder, stack

    def add_workers(self, count, **environment):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address]
        command += ["--host", LOOPBACK, "--dashboard-address", f"{LOOPBACK}:0", "--no-dashboard"]
        command += ["--nthreads", "1", "--no-nanny", "--local-directory", self._folder]
        before = len(self.client.nthreads())
        for _ in range(count):
            worker = subprocess.Popen(
                command, cwd=self._folder, env=os.environ | environment, stderr=subprocess.DEVNULL
            )
            self._stack.callback(worker.wait)
            self._stack.callback(worker.kill)
        self.client.wait_for_workers(before + count, timeout=120)


@contextmanager
def started(folder):
    options = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(
                n_workers=0, host=LOOPBACK, scheduler_port=0, scheduler_kwargs=options
            )
        )
        client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
        yield Machines(cluster, client, folder, stack)


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    with started(tmp_path_factory.mktemp("workers")) as running:
        running.add_workers(2)
        yield running


@pytest.fixture
def bare_scheduler(tmp_path_factory):
    with started(tmp_path_factory.mktemp("workers")) as running:
        yield running
