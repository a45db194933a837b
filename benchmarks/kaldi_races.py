"""Each piece of work, done by Kaldi and by brevox."""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import kaldi_files as files
import numpy as np
from kaldi_tools import Kaldi, Timing, timed
from kaldi_workload import RANK, RATE, Workload, scaled

from brevox.audio import read
from brevox.backend import Plda
from brevox.core.arrays import Array
from brevox.core.parallel import blocks, parallel_map
from brevox.extractors import BaumWelch
from brevox.extractors.total_variability import BATCH_SEGMENTS
from brevox.features import mfcc
from brevox.features.spectral import FRAME_SECONDS
from brevox.formats import model_file

ALIGN = "gmm-global-get-post --n=20 --min-post=0.025 ubm ark:JOB.feats ark:JOB.post"
EXTRACT = "ivector-extract --compute-objf-change=false extractor ark:JOB.feats ark,s,cs:JOB.post"
PLDA_ITERATIONS = 10


class Race(NamedTuple):
    work: str
    kaldi: Timing
    brevox: float
    agreement: str


def all_races(work: Workload, kaldi: Kaldi) -> Iterator[Race]:
    files.write_ubm(kaldi.folder / "ubm", work.ubm)
    files.write_extractor(kaldi.folder / "extractor", work.ubm, work.extractor)
    yield cepstra(work, kaldi)
    yield ubm_iteration(work, kaldi)
    yield from extractor_iteration(work, kaldi)
    yield extraction(work, kaldi)
    yield plda_training(work, kaldi)


def cepstra(work: Workload, kaldi: Kaldi) -> Race:
    folder, names = kaldi.folder, [path.name for path in work.recordings]
    for job in range(kaldi.cores):
        # Kaldi refuses an empty list, which only a smoke run would give it.
        share = names[job :: kaldi.cores] or names[:1]
        lines = [f"{files.key(index)} {name}\n" for index, name in enumerate(share)]
        (folder / f"full.{job}.scp").write_text("".join(lines))

    def ours() -> list[Array]:
        features = list(parallel_map(lambda path: mfcc(read(path, RATE), RATE), work.recordings))
        np.savez(folder / "mfcc.npz", *features)
        return features

    command = "compute-mfcc-feats --dither=0 scp:JOB.scp ark:JOB.mfcc"
    theirs = kaldi.time(lambda data: kaldi.run_jobs(data, _help_if_idle(command, data)))
    seconds, features = timed(ours)
    gaps = abs(
        np.vstack(files.read_table(folder / "full.0.mfcc")) - np.vstack(features[:: kaldi.cores])
    )
    minutes = sum(map(len, features)) * FRAME_SECONDS / 60
    agreement = f"mean difference {gaps.mean():.0e}, largest {gaps.max():.0e}"
    return Race(f"MFCC, {minutes:.0f} min of WAV", theirs, seconds, agreement)


def ubm_iteration(work: Workload, kaldi: Kaldi) -> Race:
    segments = _lay_out(work.first(300), kaldi)

    def script(data: str) -> None:
        kaldi.run_jobs(data, "gmm-global-acc-stats ubm ark:JOB.feats JOB.acc")
        total = kaldi.add_up(data, "gmm-global-sum-accs", "acc", output_first=True)
        kaldi.run(f"gmm-global-est --remove-low-count-gaussians=false ubm {total} next.ubm")

    theirs, ubm = kaldi.time(script), copy(work.ubm)
    components, dim = ubm.means_.shape
    seconds, _ = timed(lambda: ubm.iterate(_load_features(kaldi).reshape(-1, dim)))
    gap = abs(files.read_ubm(kaldi.folder / "next.ubm").means_ - ubm.means_) / ubm.variances_**0.5
    title = f"UBM iteration, {components} × {dim}, {segments.size // dim:,} frames"
    return Race(title, theirs, seconds, f"means within {gap.max():.0e} standard deviations")


def extractor_iteration(work: Workload, kaldi: Kaldi) -> Iterator[Race]:
    segments, model = _lay_out(work.segments, kaldi), work.extractor
    for data in ("idle", "full"):
        kaldi.run_jobs(data, ALIGN)
    batches = blocks(len(segments), BATCH_SEGMENTS)
    paths = [kaldi.folder / f"{batch.start}.statistics" for batch in batches]
    for path, batch in zip(paths, batches, strict=True):
        model_file.save(path, work.ubm.transform(segments[batch]))

    their_e = kaldi.time(
        lambda data: kaldi.run_jobs(
            data,
            "ivector-extractor-acc-stats --compute-auxf=false --update-variances=false "
            "extractor ark:JOB.feats ark,s,cs:JOB.post JOB.acc",
        )
    )
    our_e, moments = timed(lambda: model.accumulate(model_file.load(p, BaumWelch) for p in paths))
    total = kaldi.add_up("full", "ivector-extractor-sum-accs", "acc", output_first=False)
    # The first row involves the dimension in which Kaldi's prior has its offset.
    exact = moments.weighted[:-1, RANK:]
    pruned = files.read_second_moments(kaldi.folder / total, RANK)[:, RANK:]
    agreement = f"second moments differ by {_difference(pruned, exact):.1%}, with pruning"
    size = f"{len(segments)} × 10 s, rank {RANK}"
    yield Race(f"Extractor E-step, {size}", their_e, our_e, agreement)

    their_m = kaldi.time(
        lambda data: kaldi.run(
            f"ivector-extractor-est --num-threads={kaldi.cores} --diagonalize=false "
            f"--gaussian-min-count={1e30 if data == 'idle' else 1} extractor {total} next.extractor"
        )
    )
    our_m, updated = timed(lambda: model.reestimated(moments))
    rebuilding, _ = timed(lambda: updated.transform(work.ubm.transform([])))
    yield Race(
        f"Extractor iteration with the M-step, {size}",
        Timing(*np.add(their_e, their_m)),
        our_e + our_m + rebuilding,
        "not compared: Kaldi also moves the means",
    )


def extraction(work: Workload, kaldi: Kaldi) -> Race:
    segments = _lay_out(work.first(200), kaldi)
    unpruned = f"gmm-global-get-post --n={work.ubm.components} ubm ark:JOB.feats ark:JOB.post"

    def script(data: str, align: str = ALIGN) -> None:
        kaldi.run_jobs(data, align)
        kaldi.run_jobs(data, f"{EXTRACT} ark:JOB.vectors")

    theirs = kaldi.time(script)
    seconds, vectors = timed(
        lambda: work.extractor.transform(work.ubm.transform(_load_features(kaldi)))
    )
    script("idle", unpruned)
    (exact,) = files.read_table(kaldi.folder / "idle.0.vectors")
    gap = _difference(vectors[0], exact)
    pruned = np.array(files.read_table(kaldi.folder / "full.0.vectors"))
    likeness = _correlation(pruned, vectors[:: kaldi.cores])
    return Race(
        f"Extraction from features, {len(segments)} × 10 s, rank {RANK}",
        theirs,
        seconds,
        f"i-vectors correlate {likeness:.3f}; one without pruning differs by {gap:.0e}",
    )


def plda_training(work: Workload, kaldi: Kaldi) -> Race:
    folder, rng = kaldi.folder, np.random.default_rng(0)
    # Equal numbers of vectors a speaker are Kaldi's fastest case.
    count, each = max(RANK + 50, scaled(2000, work.scale)), 10
    speakers = np.arange(count).repeat(each)
    voices = rng.normal(0, np.geomspace(2, 0.5, RANK), (count, RANK))
    vectors = rng.normal(voices[speakers]).astype(np.float32)
    np.save(folder / "vectors.npy", vectors)
    files.write_table(folder / "vectors", vectors)
    keys = np.array([files.key(index) for index in range(len(vectors))])
    np.savetxt(folder / "spk2utt", np.c_[keys[:count], keys.reshape(count, each)], "%s")

    command = (
        f"ivector-compute-plda --num-em-iters={PLDA_ITERATIONS} ark:spk2utt ark,s,cs:vectors plda"
    )
    theirs = kaldi.time(lambda data: kaldi.run(_help_if_idle(command, data), kaldi.cores))
    blank = Plda(iterations=PLDA_ITERATIONS, tolerance=0)
    # A small fit first, so that its imports are not timed.
    blank.fit(vectors[: 5 * each, :2], speakers[: 5 * each])
    seconds, plda = timed(lambda: blank.fit(np.load(folder / "vectors.npy"), speakers))

    enrol, test = np.triu_indices(4 * each, 1)
    np.savetxt(folder / "trials", np.c_[keys[enrol], keys[test]], "%s")
    kaldi.run(
        "ivector-plda-scoring --normalize-length=false plda ark:vectors ark:vectors trials scores"
    )
    likeness = _correlation(
        np.loadtxt(folder / "scores", usecols=2),
        plda.score(vectors[enrol], vectors[test]).diagonal(),
    )
    steps = len(plda.log_likelihoods_) - 1
    return Race(
        f"PLDA training, {len(vectors):,} × {RANK}, {PLDA_ITERATIONS} iterations",
        theirs,
        seconds,
        f"scores correlate {likeness:.5f}"
        + (f"; brevox converged after {steps}" if steps < PLDA_ITERATIONS else ""),
    )


def _lay_out(segments: Array, kaldi: Kaldi) -> Array:
    """Write `segments` where each side will read them."""
    np.save(kaldi.folder / "features.npy", segments)
    for job in range(kaldi.cores):
        files.write_table(kaldi.folder / f"full.{job}.feats", segments[job :: kaldi.cores])
        files.write_table(kaldi.folder / f"idle.{job}.feats", segments[:1])
    return segments


def _load_features(kaldi: Kaldi) -> Array:
    return np.load(kaldi.folder / "features.npy")


def _help_if_idle(command: str, data: str) -> str:
    """A program that loads no model has no overhead but starting."""
    return f"{command.split()[0]} --help" if data == "idle" else command


def _difference(found: Array, exact: Array) -> float:
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


def _correlation(first: Array, second: Array) -> float:
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])
