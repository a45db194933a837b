"""Whole commands, timed from outside: a cold `verify`, and `score` with and without durations.

    python benchmarks/commands.py TRAIN.npz --work DIR

The two scoring models are trained on the embeddings in TRAIN.npz. The trials are among noisy
copies of those embeddings, each with a duration of its own.
"""

import argparse
import subprocess
import sys
import time
import wave
from pathlib import Path

import numpy as np

import brevox
from brevox import audio
from brevox.core.embeddings import Embeddings, Qualities
from brevox.formats.embeddings import read_embeddings, write_embeddings

EXAMPLES = Path(__file__).parents[1] / "examples"
RATE = 16000
SEGMENTS, ENROLMENTS, TRIALS = 20_000, 1000, 2_000_000


def median_seconds(arguments, runs):
    def once():
        start = time.perf_counter()
        command = [sys.executable, "-m", "brevox", "-q", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    return np.median([once() for _ in range(runs)])


def five_seconds(name, work):
    samples = np.resize(audio.read(EXAMPLES / f"{name}.flac", RATE), 5 * RATE)
    with wave.open(str(work / f"{name}.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return work / f"{name}.wav"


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
    clips = [five_seconds(name, work) for name in ("enrol", "same")]
    print(f"Cold verify of two 5 s clips: {median_seconds(['verify', *clips], 15):.2f} s")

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
        joint, plain = (median_seconds([*score, work / model], 3) for model in ("default", "plda"))
        print(
            f"{TRIALS:,} {name} trials: joint {joint:.2f} s, plain PLDA {plain:.2f} s, "
            f"ratio {joint / plain:.2f}"
        )


if __name__ == "__main__":
    main()
