"""Whole commands, timed from outside: `score` with and without durations.

    python benchmarks/commands.py TRAIN.npz --work DIR

The two scoring models are trained on the embeddings in TRAIN.npz. The trials are among noisy
copies of those embeddings, each with a duration of its own.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from kaldi_tools import timed

import brevox
from brevox.core.embeddings import Embeddings, Qualities
from brevox.formats.embeddings import read_embeddings, write_embeddings

SEGMENTS, ENROLMENTS, TRIALS = 20_000, 1000, 2_000_000


def run_brevox(arguments, runs=1, cores=None):
    """The median seconds of a command in a new process, and what it printed."""
    libraries = ["BREVOX_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"]
    environment = {name: value for name, value in os.environ.items() if name not in libraries}
    environment |= dict.fromkeys(libraries, str(cores)) if cores else {}
    command = [sys.executable, "-m", "brevox", "-q", *arguments]
    return timed(lambda: subprocess.check_output(command, env=environment, text=True), runs)


def trial_lists(work, rng):
    enrol, test = np.divmod(np.arange(TRIALS), TRIALS // ENROLMENTS)
    sparse = np.divmod(rng.choice(SEGMENTS**2, TRIALS, replace=False), SEGMENTS)
    for name, sides in {"dense": (enrol, test + ENROLMENTS), "sparse": sparse}.items():
        np.savetxt(work / name, np.column_stack(sides), "segment-%d")
        yield name, work / name


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    work, rng = options.work, np.random.default_rng(0)
    work.mkdir(parents=True, exist_ok=True)

    known = read_embeddings(options.train)
    for recipe in ("default", "plda"):
        brevox.train(known, recipe).save(work / recipe)
    drawn = known[rng.integers(len(known), size=SEGMENTS)]
    vectors = drawn.vectors + rng.normal(0, 0.1 * known.vectors.std(), drawn.vectors.shape)
    seconds = drawn.qualities.seconds * rng.uniform(0.9, 1.1, SEGMENTS)
    ids = np.array([f"segment-{row}" for row in range(SEGMENTS)])
    write_embeddings(
        work / "data.npz", Embeddings(vectors.astype(np.float32), Qualities(seconds), ids)
    )
    for name, trials in trial_lists(work, rng):
        score = ["score", work / "data.npz", "--trials", trials, "-o", work / "scores", "--model"]
        joint, plain = (run_brevox([*score, work / model], 3)[0] for model in ("default", "plda"))
        print(
            f"{TRIALS:,} {name} trials: joint {joint:.2f} s, plain PLDA {plain:.2f} s, "
            f"ratio {joint / plain:.2f}"
        )


if __name__ == "__main__":
    main()
