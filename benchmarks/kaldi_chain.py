"""Kaldi's whole i-vector chain, with the sizes of a brevox recipe."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from kaldi_tools import Kaldi

from brevox.core.arrays import Array
from brevox.features.spectral import FRAME_SECONDS
from brevox.recipe import Recipe

_ALIGN = "gmm-global-get-post --n=20 --min-post=0.025 chain.ubm ark:JOB.pieces ark:JOB.post"
_EXTRACT = "ivector-extract --compute-objf-change=false chain.ie ark:JOB.pieces ark,s,cs:JOB.post"


def train(kaldi: Kaldi, recipe: Recipe, recordings: Mapping[str, Path]) -> None:
    """Each id starts with its speaker and a hyphen."""
    [extractor], plan, threads = recipe.extractors, recipe.training, f"--num-threads={kaldi.cores}"
    ubm, model = extractor.ubm, extractor.total_variability
    pieces = _features(kaldi, recordings, round(plan.piece_seconds / FRAME_SECONDS))
    kaldi.run(
        f"gmm-global-init-from-feats {threads} --num-gauss={ubm.components} "
        f"--num-iters={ubm.iterations} --num-frames={plan.ubm_frames} "
        f"scp:{_joined(kaldi, 'pieces.scp')} chain.ubm"
    )
    kaldi.run("gmm-global-to-fgmm chain.ubm chain.fubm")
    kaldi.run(
        f"ivector-extractor-init --use-weights=false --ivector-dim={model.rank} chain.fubm chain.ie"
    )
    kaldi.run_jobs("full", _ALIGN)
    for _ in range(model.iterations):
        kaldi.run_jobs(
            "full",
            "ivector-extractor-acc-stats --compute-auxf=false --update-variances=false "
            "chain.ie ark:JOB.pieces ark,s,cs:JOB.post JOB.acc",
        )
        total = kaldi.add_up("full", "ivector-extractor-sum-accs", "acc", output_first=False)
        kaldi.run(f"ivector-extractor-est {threads} chain.ie {total} chain.ie")
    vectors = _vectors(kaldi)

    speakers: dict[str, list[str]] = {}
    for piece in pieces:
        speakers.setdefault(piece.partition("-")[0], []).append(piece)
    _write(kaldi, "utt2spk", [f"{one} {name}" for name, own in speakers.items() for one in own])
    _write(kaldi, "spk2utt", [" ".join([name, *own]) for name, own in speakers.items()])
    dimensions = min(recipe.backend.transforms[1].dimensions, model.rank, len(speakers) - 1)
    kaldi.run(f"ivector-mean {vectors} chain.mean")
    kaldi.run(f"ivector-subtract-global-mean chain.mean {vectors} ark:centred")
    kaldi.run(f"ivector-compute-lda --dim={dimensions} ark:centred ark:utt2spk chain.lda")
    kaldi.run(f"ivector-compute-plda ark:spk2utt {_project(kaldi, vectors)} chain.plda")


def score(kaldi: Kaldi, clips: Mapping[str, Path], trials: Path) -> Array:
    _features(kaldi, clips, None)
    kaldi.run_jobs("full", _ALIGN)
    vectors = _project(kaldi, _vectors(kaldi))
    kaldi.run(f"ivector-plda-scoring chain.plda {vectors} {vectors} {trials.name} chain.scores")
    return np.loadtxt(kaldi.folder / "chain.scores", usecols=2)


def _features(kaldi: Kaldi, recordings: Mapping[str, Path], piece_frames: int | None) -> list[str]:
    """Write each job's speech frames, cut into pieces or whole, and return the pieces' ids."""
    kaldi.share_out("scp", [f"{name} {path.name}" for name, path in sorted(recordings.items())])
    for command in (
        "compute-mfcc-feats --dither=0 --num-mel-bins=30 --num-ceps=20 --high-freq=7600 "
        "scp:JOB.scp ark:JOB.mfcc",
        "compute-vad --vad-energy-threshold=5.5 ark:JOB.mfcc ark:JOB.vad",
        "add-deltas ark:JOB.mfcc ark:JOB.deltas",
        "apply-cmvn-sliding --center=true --cmn-window=300 ark:JOB.deltas ark:JOB.normal",
        "select-voiced-frames ark:JOB.normal ark,s,cs:JOB.vad ark,scp:JOB.speech,JOB.speech.scp",
        "feat-to-len ark:JOB.speech ark,t:JOB.lengths",
    ):
        kaldi.run_jobs("full", command)
    names = []
    for job in kaldi.jobs("full"):
        lengths = np.loadtxt(kaldi.folder / f"{job}.lengths", str, ndmin=2)
        ranges = []
        for name, length in lengths:
            count = max(1, round(int(length) / piece_frames)) if piece_frames else 1
            edges = np.linspace(0, int(length), count + 1).astype(int) * FRAME_SECONDS
            for k in range(count):
                names.append(f"{name}-{k:04}" if piece_frames else name)
                ranges.append(f"{names[-1]} {name} {edges[k]:.2f} {edges[k + 1]:.2f}")
        _write(kaldi, f"{job}.ranges", ranges)
    kaldi.run_jobs(
        "full",
        "extract-feature-segments --snip-edges=false scp:JOB.speech.scp JOB.ranges "
        "ark,scp:JOB.pieces,JOB.pieces.scp",
    )
    return sorted(names)


def _vectors(kaldi: Kaldi) -> str:
    kaldi.run_jobs("full", f"{_EXTRACT} ark,scp:JOB.vectors,JOB.vectors.scp")
    return f"scp:{_joined(kaldi, 'vectors.scp')}"


def _project(kaldi: Kaldi, vectors: str) -> str:
    kaldi.run(f"ivector-subtract-global-mean chain.mean {vectors} ark:centred")
    kaldi.run("transform-vec chain.lda ark:centred ark:projected")
    kaldi.run("ivector-normalize-length ark:projected ark:normalised")
    return "ark:normalised"


def _joined(kaldi: Kaldi, suffix: str) -> str:
    parts = [(kaldi.folder / f"{job}.{suffix}").read_text() for job in kaldi.jobs("full")]
    _write(kaldi, suffix, sorted("".join(parts).splitlines()))
    return suffix


def _write(kaldi: Kaldi, name: str, lines: list[str]) -> None:
    (kaldi.folder / name).write_text("".join(f"{line}\n" for line in lines))
