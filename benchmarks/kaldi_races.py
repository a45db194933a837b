"""Each stage, run by a peer and by brevox's library."""

import warnings
from collections.abc import Iterator
from copy import copy

import kaldi_files as files
import numpy as np
from kaldi_tools import Check, Kaldi, Race, Timing, difference, timed
from kaldi_workload import RANK, RATE, Workload, scaled
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from brevox.audio import read
from brevox.backend import Plda
from brevox.core.arrays import Array
from brevox.core.parallel import blocks, parallel_map
from brevox.extractors import BaumWelch, Ubm
from brevox.extractors.symmetric import pack
from brevox.extractors.total_variability import BATCH_SEGMENTS
from brevox.features import mfcc
from brevox.features.spectral import FRAME_SECONDS
from brevox.formats import model_file
from brevox.metrics import evaluate

ALIGN = "gmm-global-get-post --n=20 --min-post=0.025 ubm ark:JOB.feats ark:JOB.post"
EXTRACT = "ivector-extract --compute-objf-change=false extractor ark:JOB.feats ark,s,cs:JOB.post"
LABELLED_VECTORS = "ark:spk2utt ark,s,cs:vectors.ark"
PLDA_ITERATIONS = 10
VECTORS_EACH = 10
RUNS = 3


def cepstra(work: Workload, kaldi: Kaldi) -> Iterator[Race]:
    folder, runs = kaldi.folder, iter(range(RUNS))
    kaldi.share_out(
        "scp", [f"{files.key(k)} {path.name}" for k, path in enumerate(work.recordings)]
    )

    def ours() -> list[Array]:
        features = list(parallel_map(lambda path: mfcc(read(path, RATE), RATE), work.recordings))
        files.write_table(folder / f"ours.{next(runs)}.mfcc", features)
        return features

    command = "compute-mfcc-feats --dither=0 scp:JOB.scp ark:JOB.mfcc"
    theirs = kaldi.time(lambda data: kaldi.run_jobs(data, _help_if_idle(command, data)))
    seconds, features = timed(ours, RUNS)
    gaps = abs(
        np.vstack(files.read_table(folder / "full.0.mfcc")) - np.vstack(features[:: kaldi.cores])
    )
    minutes = sum(map(len, features)) * FRAME_SECONDS / 60
    agreement = f"mean difference {gaps.mean():.0e}, largest {gaps.max():.0e}"
    check = Check(agreement, gaps.mean() < 1e-3)
    yield Race(f"MFCC, {minutes:.0f} min of WAV", "Kaldi", theirs, seconds, 3, check)


def ubm_iteration(work: Workload, kaldi: Kaldi) -> Iterator[Race]:
    segments, start = _lay_out(work.first(300), kaldi), work.ubm
    components, dim = start.means_.shape

    def script(data: str) -> None:
        kaldi.run_jobs(data, "gmm-global-acc-stats ubm ark:JOB.feats JOB.acc")
        total = kaldi.add_up(data, "gmm-global-sum-accs", "acc", output_first=True)
        kaldi.run(f"gmm-global-est --remove-low-count-gaussians=false ubm {total} next.ubm")

    def ours() -> Ubm:
        ubm = copy(start)
        ubm.iterate(_load_features(kaldi).reshape(-1, dim))
        return ubm

    def scikit_learn(iterations: int) -> Array:
        mixture = GaussianMixture(
            components,
            covariance_type="diag",
            max_iter=iterations,
            tol=0,
            weights_init=start.weights_,
            means_init=start.means_.astype(np.float32),
            precisions_init=(1 / start.variances_).astype(np.float32),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return mixture.fit(_load_features(kaldi).reshape(-1, dim)).means_

    def check(means: Array) -> Check:
        gap = (abs(means - ubm.means_) / ubm.variances_**0.5).max()
        return Check(f"means within {gap:.0e} standard deviations", gap < 1e-2)

    theirs, (seconds, ubm) = kaldi.time(script), timed(ours, RUNS)
    title = f"UBM iteration, {components} × {dim}, {segments.size // dim:,} frames"
    means = files.read_ubm(kaldi.folder / "next.ubm").means_
    yield Race(title, "Kaldi", theirs, seconds, 8, check(means))
    # A fit ends with one more E-step, so an iteration is the difference between two fits.
    (two, _), (one, means) = timed(lambda: scikit_learn(2)), timed(lambda: scikit_learn(1))
    yield Race(title, "scikit-learn", Timing(two, one), seconds, 4, check(means))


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
    # Kaldi's prior has its offset in the first dimension.
    (compared,) = pack(np.indices((RANK, RANK)).all(axis=0)[None])
    exact = moments.weighted[:-1, compared]
    pruned = files.read_second_moments(kaldi.folder / total, RANK)[:, compared]
    gap = difference(pruned, exact)
    check = Check(f"second moments differ by {gap:.1%}, with Kaldi's pruning", gap < 0.1)

    their_m = kaldi.time(
        lambda data: kaldi.run(
            f"ivector-extractor-est --num-threads={kaldi.cores} --diagonalize=false "
            f"--gaussian-min-count={1e30 if data == 'idle' else 1} extractor {total} next.extractor"
        )
    )
    our_m, updated = timed(lambda: model.reestimated(moments))
    rebuilding, _ = timed(lambda: updated.transform(work.ubm.transform([])))
    yield Race(
        f"Extractor iteration, {len(segments)} × 10 s, rank {RANK}",
        "Kaldi",
        Timing(*np.add(their_e, their_m)),
        our_e + our_m + rebuilding,
        10,
        check,
    )


def extraction(work: Workload, kaldi: Kaldi) -> Iterator[Race]:
    segments, dim = work.segments, work.segments.shape[2]
    yield _extraction(segments[:, :300], 8, work, kaldi)
    yield _extraction(segments[: len(segments) // 6 * 6].reshape(-1, 6000, dim), 3, work, kaldi)


def _extraction(segments: Array, target: float, work: Workload, kaldi: Kaldi) -> Race:
    segments, model = _lay_out(segments, kaldi), work.extractor
    unpruned = f"gmm-global-get-post --n={work.ubm.components} ubm ark:JOB.feats ark:JOB.post"

    def script(data: str, align: str = ALIGN) -> None:
        kaldi.run_jobs(data, align)
        kaldi.run_jobs(data, f"{EXTRACT} ark:JOB.vectors")

    theirs = kaldi.time(script)
    seconds, vectors = timed(
        lambda: model.transform(work.ubm.transform(_load_features(kaldi))), RUNS
    )
    script("idle", unpruned)
    (exact,) = files.read_table(kaldi.folder / "idle.0.vectors")
    gap = difference(vectors[0], exact)
    pruned = np.array(files.read_table(kaldi.folder / "full.0.vectors"))
    likeness = _correlation(pruned, vectors[:: kaldi.cores])
    agreement = f"i-vectors correlate {likeness:.3f}; one without pruning differs by {gap:.0e}"
    size = f"{len(segments)} × {segments.shape[1] * FRAME_SECONDS:.0f} s, rank {RANK}"
    check = Check(agreement, likeness > 0.98 and gap < 1e-3)
    return Race(f"Extraction from features, {size}", "Kaldi", theirs, seconds, target, check)


def lay_out_vectors(work: Workload, kaldi: Kaldi) -> tuple[Array, Array, Array]:
    """Vectors with their speakers and keys, also as vectors.ark and spk2utt."""
    folder, rng = kaldi.folder, np.random.default_rng(0)
    # Equal numbers of vectors a speaker are the fastest case of both sides.
    count = max(RANK + 50, scaled(2000, work.scale))
    speakers = np.arange(count).repeat(VECTORS_EACH)
    voices = rng.normal(0, np.geomspace(2, 0.5, RANK), (count, RANK))
    vectors = rng.normal(voices[speakers]).astype(np.float32)
    files.write_table(folder / "vectors.ark", vectors)
    keys = np.array([files.key(index) for index in range(len(vectors))])
    np.savetxt(folder / "spk2utt", np.c_[keys[:count], keys.reshape(count, -1)], "%s")
    return vectors, speakers, keys


def plda_training(work: Workload, kaldi: Kaldi) -> Iterator[Race]:
    folder, each, (vectors, speakers, keys) = (
        kaldi.folder,
        VECTORS_EACH,
        lay_out_vectors(work, kaldi),
    )
    np.save(folder / "vectors.npy", vectors)
    command = f"ivector-compute-plda --num-em-iters={PLDA_ITERATIONS} {LABELLED_VECTORS} plda"
    theirs = kaldi.time(lambda data: kaldi.run(_help_if_idle(command, data), kaldi.cores))
    blank = Plda(iterations=PLDA_ITERATIONS)
    # A small fit first, so that its imports are not timed.
    blank.fit(vectors[: 5 * each, :2], speakers[: 5 * each])
    seconds, plda = timed(
        lambda: blank.fit(np.load(folder / "vectors.npy", mmap_mode="r"), speakers), RUNS
    )

    enrol, test = np.triu_indices(4 * each, 1)
    np.savetxt(folder / "trials", np.c_[keys[enrol], keys[test]], "%s")
    kaldi.run(
        "ivector-plda-scoring --normalize-length=false plda ark:vectors.ark ark:vectors.ark "
        "trials scores"
    )
    likeness = _correlation(
        np.loadtxt(folder / "scores", usecols=2),
        plda.score(vectors[enrol], vectors[test]).diagonal(),
    )
    steps = len(plda.log_likelihoods_) - 1
    agreement = f"scores correlate {likeness:.5f}; brevox converged at iteration {steps}"
    title = f"PLDA training, {len(vectors):,} × {RANK}, up to {PLDA_ITERATIONS} iterations"
    yield Race(title, "Kaldi", theirs, seconds, 10, Check(agreement, likeness > 0.999))


def metrics(work: Workload, _: Kaldi) -> Iterator[Race]:
    rng = np.random.default_rng(0)
    is_target = rng.random(scaled(5_000_000, work.scale)) < 0.01
    scores = rng.normal(np.where(is_target, 4.5, -4.5), 3)
    split = scores[is_target], scores[~is_target]
    theirs, wanted = timed(lambda: tarnon_2_eer_cllr_mincllr(*split), RUNS)
    seconds, found = timed(lambda: evaluate(scores, is_target), RUNS)
    gap = abs(np.subtract([found.eer_hull, found.cllr, found.min_cllr], wanted)).max()
    check = Check(f"EER, Cllr and minCllr within {gap:.0e}", gap < 1e-6)
    yield Race(
        f"Metrics of {len(scores):,} scores", "llreval", Timing(theirs, 0), seconds, 8, check
    )


def _lay_out(segments: Array, kaldi: Kaldi) -> Array:
    """Write `segments` where each side will read them."""
    np.save(kaldi.folder / "features.npy", segments)
    for job in range(kaldi.cores):
        files.write_table(kaldi.folder / f"full.{job}.feats", segments[job :: kaldi.cores])
        files.write_table(kaldi.folder / f"idle.{job}.feats", segments[:1])
    return segments


def _load_features(kaldi: Kaldi) -> Array:
    return np.load(kaldi.folder / "features.npy", mmap_mode="r")


def _help_if_idle(command: str, data: str) -> str:
    """A program that loads no model has no overhead but starting."""
    return f"{command.split()[0]} --help" if data == "idle" else command


def _correlation(first: Array, second: Array) -> float:
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])
