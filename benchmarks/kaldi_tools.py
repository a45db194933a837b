"""Running and timing Kaldi's programs, and the result of a race."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import click
import numpy as np

from brevox.core.arrays import Array

Result = TypeVar("Result")


class Timing(NamedTuple):
    whole: float
    overhead: float

    @property
    def net(self) -> float:
        return self.whole - self.overhead


class Check(NamedTuple):
    """Whether the two sides' answers agree."""

    text: str
    passed: bool


class Race(NamedTuple):
    work: str
    peer: str
    theirs: Timing | None
    ours: float
    target: float | None
    """The least speed-up; without a peer, the most seconds."""
    check: Check


def timed(work: Callable[[], Result], runs: int = 1) -> tuple[float, Result]:
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(runs):
        # Or one side would wait while the disk takes what the other wrote.
        os.sync()
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def difference(found: Array, exact: Array) -> float:
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


class Kaldi:
    """Commands run in `folder`. Each job's files are named `{data}.{job}.*`, where the data
    are "full" for the work itself and "idle" for one segment a job."""

    def __init__(self, installation: Path, folder: Path, cores: int) -> None:
        program = shutil.which("ivector-extract", path=f"{installation}:{installation / 'bin'}")
        if program is None:
            raise click.ClickException(f"no ivector-extract in {installation}; check --kaldi")
        self._programs = Path(program).parent
        self.folder, self.cores = folder, cores

    def run(self, command: str, blas_threads: int = 1) -> None:
        program, *arguments = command.split()
        threads = dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], str(blas_threads))
        done = subprocess.run(
            [self._programs / program, *arguments],
            cwd=self.folder,
            env=os.environ | threads,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise click.ClickException(f"{command} failed:\n{done.stderr[-2000:]}")

    def jobs(self, data: str) -> list[str]:
        return [f"{data}.{job}" for job in range(self.cores)]

    def run_jobs(self, data: str, command: str) -> None:
        """`command` once a core, with JOB standing for each job's name."""
        with ThreadPoolExecutor(self.cores) as pool:
            list(pool.map(self.run, [command.replace("JOB", job) for job in self.jobs(data)]))

    def share_out(self, suffix: str, lines: Sequence[str]) -> None:
        """Deal sorted lines to the jobs. Kaldi refuses an empty list, so none gets one."""
        for job, name in enumerate(self.jobs("full")):
            share = lines[job :: self.cores] or lines[:1]
            (self.folder / f"{name}.{suffix}").write_text("".join(f"{line}\n" for line in share))

    def add_up(self, data: str, program: str, suffix: str, *, output_first: bool) -> str:
        """The name of a file with the sum of the jobs' accumulators."""
        parts, total = [f"{job}.{suffix}" for job in self.jobs(data)], f"{data}.{suffix}"
        if len(parts) == 1:
            return parts[0]
        self.run(" ".join([program, total, *parts] if output_first else [program, *parts, total]))
        return total

    def time(self, script: Callable[[str], object]) -> Timing:
        # The first run reads Kaldi's libraries from disk, which can take longer than the work.
        script("idle")
        overhead, _ = timed(lambda: script("idle"))
        whole, _ = timed(lambda: script("full"))
        return Timing(whole, overhead)
