"""Time each stage on a device and on one core with NumPy, and check that the answers agree.

    python benchmarks/gpu.py

The data are synthetic. Times run from NumPy arrays to NumPy arrays, so transfers count.
Allow 16 GB of memory for the full size, and as much on the GPU.
"""

import os
import time
from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

import click
import numpy as np
from threadpoolctl import threadpool_limits

from brevox.backend import score_trials
from brevox.backend.graded import GradedEvidence
from brevox.core.arrays import Array
from brevox.core.devices import use_device
from brevox.core.parallel import blocks
from brevox.extractors import TotalVariability, Ubm
from brevox.extractors.total_variability import BATCH_SEGMENTS
from brevox.features import mfcc

RATE, DIM, SCORED_DIM = 16000, 60, 400
DEVICE_RUNS = 3


class Work(NamedTuple):
    title: str
    run: Callable[[], Array]
    tolerance: float
    warm_up: Callable[[], object] = lambda: None
    """Builds a model's derived terms, which is part of loading it."""


def stages(components: int, rank: int, scale: float) -> Iterator[Work]:
    rng = np.random.default_rng(0)

    def scaled(count: int) -> int:
        return max(8, round(count * scale))

    samples = rng.normal(0, 0.05, scaled(3600) * RATE).astype(np.float32)
    yield Work(f"MFCC, {scaled(3600) / 60:.0f} min", lambda: mfcc(samples, RATE), 1e-4)

    # The Gaussians overlap, so that several share each frame as they do in speech.
    means = rng.normal(0, 0.6, (components, DIM))
    weights, variances = np.full(components, 1 / components), np.ones_like(means)
    ubm = Ubm(components=components, weights_=weights, means_=means, variances_=variances)
    segments = rng.standard_normal((scaled(2048), 1000, DIM), np.float32)
    for segment in segments:
        segment += means[rng.integers(components, size=len(segment))] + rng.normal(0, 0.3, DIM)
    frames = segments[: scaled(1000)].reshape(-1, DIM)

    def ubm_iteration() -> Array:
        updated = copy(ubm)
        updated.iterate(frames)
        return updated.means_

    yield Work(f"UBM iteration, {len(frames):,} frames", ubm_iteration, 1e-4)

    statistics = ubm.transform(segments)
    model = TotalVariability(rank=rank, iterations=1).fit(statistics)

    def extractor_iteration() -> Array:
        fresh = copy(model)
        batches = (statistics[part] for part in blocks(len(statistics), BATCH_SEGMENTS))
        return fresh.reestimated(fresh.accumulate(batches)).loadings_

    yield Work(f"Extractor iteration, {len(segments):,} × 10 s", extractor_iteration, 1e-3)

    def extract(part: Array) -> Array:
        return model.transform(ubm.statistics(part))

    for seconds in (3, 10):
        cuts = segments[: scaled(1024), : 100 * seconds]
        title = f"Extraction from features, {len(cuts):,} × {seconds} s"
        yield Work(title, lambda cuts=cuts: extract(cuts), 1e-3, lambda: extract(segments[:1]))

    precision, levels = np.geomspace(4, 0.05, SCORED_DIM), rng.uniform(0.1, 1.5, scaled(20_000))
    spread = np.outer(levels, precision)
    side = GradedEvidence(rng.normal(0, np.sqrt(spread + spread**2)), levels, precision)
    lists = {
        "dense": np.indices((scaled(1000), scaled(2000))).reshape(2, -1),
        "scattered": rng.integers(len(side), size=(2, scaled(2_000_000))),
    }
    for name, rows in lists.items():
        title = f"{rows.shape[1]:,} {name} trials, joint model"
        yield Work(title, lambda rows=rows: score_trials(side, side, *rows), 1e-9)


def timed(work: Work, runs: int) -> tuple[float, Array]:
    work.warm_up()
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work.run()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


@click.command(help=__doc__)
@click.option("--device", default="cuda", show_default=True)
@click.option("--components", type=click.IntRange(1), default=2048, show_default=True)
@click.option("--rank", type=click.IntRange(1), default=600, show_default=True)
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Of the data.")
def main(device: str, components: int, rank: int, scale: float) -> None:
    os.environ["BREVOX_THREADS"] = "1"
    click.echo(f"| Work | One core s | {device} s | Speed-up | Relative difference |")
    click.echo("|---|--:|--:|--:|--:|")
    failed = []
    with use_device(device):
        for work in stages(components, rank, scale):
            fast, found = timed(work, DEVICE_RUNS)
            with use_device("cpu"), threadpool_limits(1):
                slow, wanted = timed(work, 1)
            gap = np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
            click.echo(
                f"| {work.title} | {slow:.2f} | {fast:.3f} | {slow / fast:.0f}× | {gap:.0e} |"
            )
            if not gap < work.tolerance:
                failed.append(work.title)
    if failed:
        raise click.ClickException(f"the answers differ for: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
