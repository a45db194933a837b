"""`brevox score` on ever longer trial lists, file to file: its time and its peak memory.

    python benchmarks/trials.py --work DIR [--millions 2 20 100] [--order sorted shuffled]

A plain PLDA scores synthetic vectors of 400 dimensions, on one core. A sorted list pairs each
enrolment with every test; a shuffled one draws from 20,000 by 20,000 segments. A sample of the
scores is checked against the library's. 100 million trials need 7 GB in DIR. Needs Linux or macOS.
"""

import argparse
import compileall
import math
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import brevox
from brevox.backend import Backend, Plda
from brevox.calibration import Logistic
from brevox.core.embeddings import Embeddings, Qualities
from brevox.core.parallel import blocks
from brevox.formats.embeddings import read_embeddings, write_embeddings
from brevox.recipe import Recipe

DIM, SCATTERED_SIDE = 400, 20_000
THREADS = ["BREVOX_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"]
# A prime that divides no grid, so its multiples visit each cell once.
STRIDE = 2_654_435_761


def lay_out(work, trials, order):
    rng = np.random.default_rng(0)
    if not (work / "model").exists():
        speakers = np.arange(3000) // 5
        vectors = 0.5 * rng.normal(size=(600, DIM))[speakers] + rng.normal(size=(3000, DIM))
        backend = Backend(scorer=Plda(iterations=1).fit(vectors, speakers))
        recipe = Recipe(backend=backend, calibrator=Logistic())
        brevox.Model(name="plda", recipe=recipe).save(work / "model")
    side = max(math.isqrt(trials - 1) + 1, SCATTERED_SIDE if order == "shuffled" else 0)
    ids = pl.Series([f"segment-{row:06}" for row in range(2 * side)])
    vectors = rng.standard_normal((2 * side, DIM), np.float32)
    write_embeddings(work / "data.npz", Embeddings(vectors, Qualities(np.ones(2 * side)), ids))
    with (work / "trials").open("wb") as stream:
        for block in blocks(trials, 1 << 20):
            cells = np.arange(block.start, block.stop) * (STRIDE if order == "shuffled" else 1)
            enrol, test = np.divmod(cells % side**2, side)
            pairs = pl.DataFrame({"enrol": ids.gather(enrol), "test": ids.gather(side + test)})
            pairs.write_csv(stream, separator=" ", include_header=False)


def largest_error(work, trials):
    with (work / "scores").open("rb") as stream:
        lines = sum(part.count(b"\n") for part in iter(lambda: stream.read(1 << 24), b""))
        stream.seek(-min(stream.tell(), 10_000), os.SEEK_END)
        last = [line.split() for line in stream.read().decode().splitlines()[1:]]
    assert lines == trials, f"{lines} scores for {trials} trials"
    data, plda = read_embeddings(work / "data.npz"), brevox.load(work / "model").recipe.backend
    vector = dict(zip(data.ids, data.vectors, strict=True))
    return max(abs(plda.scorer.score(vector[e], vector[t]).item() - float(s)) for e, t, s in last)


def score(work):
    """Seconds on the clock, seconds of CPU, and the peak resident bytes."""
    command = [sys.executable, "-m", "brevox", "-q", "score", work / "data.npz", "--trials"]
    command += [work / "trials", "--model", work / "model", "-o", work / "scores"]
    start = time.perf_counter()
    child = os.posix_spawn(sys.executable, command, os.environ | dict.fromkeys(THREADS, "1"))
    _, status, usage = os.wait4(child, 0)
    assert status == 0, "the command failed"
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def elsewhere(function, *arguments):
    """A child's peak memory starts at its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--millions", type=float, nargs="+", default=[2, 20, 100])
    orders = ["sorted", "shuffled"]
    parser.add_argument("--order", choices=orders, nargs="+", default=orders)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    # As pip does on installing.
    compileall.compile_dir(Path(brevox.__file__).parent, quiet=1)
    print("| Trials | Order | Seconds | CPU seconds | Peak MB | Largest error |")
    print("|---|---|---|---|---|---|")
    for order in options.order:
        for trials in (round(millions * 1e6) for millions in options.millions):
            elsewhere(lay_out, options.work, trials, order)
            seconds, cpu, peak = score(options.work)
            error = elsewhere(largest_error, options.work, trials)
            figures = f"{seconds:.2f} | {cpu:.2f} | {peak / 1e6:.0f} | {error:.0e}"
            print(f"| {trials:,} | {order} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
