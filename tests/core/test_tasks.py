import logging
import os
import subprocess
import sys
import time

import pytest

from brevox.core import tasks
from brevox.core.errors import BrevoxError
from brevox.core.parallel import parallel_map
from brevox.core.tasks import keeping_processes, spread


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.setenv("BREVOX_THREADS", "2")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(tasks, "_TRIAL_SECONDS", -1)
    monkeypatch.setattr(tasks, "_WORTH_PROCESSES_SECONDS", -1)


def test_a_small_job_starts_no_process():
    assert set(spread(lambda _: os.getpid(), range(9))) == {os.getpid()}


def test_a_slow_job_moves_to_processes_and_keeps_its_order_and_warnings(monkeypatch, caplog):
    monkeypatch.setattr(tasks, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr(tasks, "_WORTH_PROCESSES_SECONDS", 0.01)

    def task(number):
        time.sleep(0.01)
        logging.getLogger("brevox.test").warning("%d%%", number)
        return number, os.getpid(), set(parallel_map(lambda _: os.getpid(), range(3)))

    with keeping_processes():
        numbers, pids, inner = zip(*spread(task, range(20)), strict=True)
        assert os.getpid() not in set(spread(lambda _: os.getpid(), range(2)))
    assert numbers == tuple(range(20))
    assert pids[0] == os.getpid() != pids[-1]
    assert inner[-1] == {pids[-1]}
    assert sorted(caplog.messages) == sorted(f"{number}%" for number in numbers)


def test_a_killed_process_is_named(impatient):
    with pytest.raises(BrevoxError, match="worker process was killed"):
        list(spread(os._exit, [1, 1]))


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os\n"
        "from brevox.core import tasks\n"
        "tasks._TRIAL_SECONDS = tasks._WORTH_PROCESSES_SECONDS = -1\n"
        "print('ran')\n"
        "print(os.getpid() in tasks.spread(lambda _: os.getpid(), range(4)))\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["ran", "False"], "")
