"""Tiny stand-ins for the files, variables and recipes that the manual's examples name."""

import shutil
from itertools import product
from pathlib import Path

import numpy as np
from audio.recordings import encoded, pcm16
from cli.clips import run, write_wav
from docs.pages import ROOT
from extractors.networks import write_network
from training.conftest import RATE, SMALL_RECIPE, speak

from brevox import audio
from brevox.formats.kaldi.archive import write_ark

SPEAKERS, TAKES = 12, 3
PEOPLE = [f"{speaker:03}" for speaker in range(SPEAKERS) for _ in range(TAKES)]
IDS = [f"{person}-{row % TAKES}" for row, person in enumerate(PEOPLE)]
PATHS = [f"speakers/{name.replace('-', '/')}.wav" for name in IDS]
_PAIRS = [(i, j) for i, j in product(range(len(IDS)), repeat=2) if i < j]

_RNG = np.random.default_rng(0)
_VECTORS = np.repeat(_RNG.normal(size=(SPEAKERS, 8)), TAKES, axis=0)
_VECTORS += 0.7 * _RNG.normal(size=_VECTORS.shape)
_SECONDS = _RNG.uniform(2, 9, len(IDS))
_IS_TARGET = np.array([PEOPLE[i] == PEOPLE[j] for i, j in _PAIRS])
_LLRS = _RNG.normal(4 * _IS_TARGET - 2, 2)

VARIABLES = {
    "paths": PATHS,
    "speakers": PEOPLE,
    "ids": IDS,
    "vectors": _VECTORS,
    "seconds": _SECONDS,
    "llrs": _LLRS,
    "baseline": _RNG.normal(_LLRS),
    "is_target": _IS_TARGET,
    "enrol_speakers": [PEOPLE[i] for i, _ in _PAIRS],
    "test_speakers": [PEOPLE[j] for _, j in _PAIRS],
    "chunks": np.array_split(audio.read(ROOT / "examples/same.flac", RATE), 10),
}

TINY_RECIPES = {
    "default": SMALL_RECIPE,
    "plda": """
        extends = "plda"
        extractors = [{kind = "ivector", ubm.components = 4, total_variability.rank = 8}]
        speech_check.sounds = 12
        training.folds = 2
    """,
    "neural": """
        extends = "neural"
        speech_check.sounds = 12
        training = {folds = 2, copies = {degraded = 1, shared = 0, excerpt_seconds = 2}}
    """,
}


def furnish():
    """Fill the working folder."""
    for folder in ("data", "calls", "mounted"):
        Path(folder).mkdir()
    _clips()
    _corpus()
    _lists()
    _vectors()
    write_network("network.onnx")


def _write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def _clips():
    shutil.copytree(ROOT / "examples", "examples")
    enrol, same, other = (
        audio.read(f"examples/{name}.flac", RATE) for name in ("enrol", "same", "other")
    )
    for name in ("enrol", "monday", "known"):
        write_wav(f"{name}.wav", enrol)
    for name in ("test", "call", "questioned"):
        write_wav(f"{name}.wav", same)
    write_wav("stereo-call.wav", np.r_[other, 0 * same], np.r_[0 * other, same])
    Path("tuesday.m4a").write_bytes(encoded(enrol[RATE:], "ipod", "aac"))
    Path("microphone.raw").write_bytes(pcm16(same).tobytes())


def _corpus():
    rng = np.random.default_rng(0)
    for path, person in zip(PATHS, PEOPLE, strict=True):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_wav(path, speak(int(person), rng, 10))
    for caller in range(12):
        write_wav(f"calls/{caller}.wav", speak(100 + caller, rng, 10))
    rows = [
        f"{name},{Path(path).absolute()},{person},{'fm'[int(person) % 2]}"
        for name, path, person in zip(IDS, PATHS, PEOPLE, strict=True)
    ]
    for name in ("calls.csv", "mounted/train.csv", "mounted/test.csv"):
        _write(name, ["id,path,speaker,sex", *rows])
    for name, column in {"wav.scp": PATHS, "utt2spk": PEOPLE, "utt2dur": _SECONDS}.items():
        _write(f"data/{name}", map("{} {}".format, IDS, column))


def _lists():
    trials = [f"{IDS[i]} {IDS[j]}" for i, j in _PAIRS]
    for name in ("trials", "trials.txt"):
        _write(name, trials)
    for prefix in ("", "dev-"):
        _write(f"{prefix}scores.txt", map("{} {}".format, trials, _LLRS))
        _write(f"{prefix}key.txt", map("{:d} {}".format, _IS_TARGET.tolist(), trials))
    for name in ("segments.csv", "dev.csv"):
        _write(name, ["id,speaker,seconds", *map("{},{},{}".format, IDS, PEOPLE, _SECONDS)])
    _write("spk2utt", ["ann 000-0 000-1"])
    _write("model-trials", ["ann 000-2", "ann 001-2"])


def _vectors():
    np.savez("embeddings.npz", embeddings=_VECTORS, id=IDS, speaker=PEOPLE, seconds=_SECONDS)
    write_ark("xvector.ark", zip(IDS, _VECTORS, strict=True))
    write_ark("feats.ark", [("frames", _VECTORS)])
    Path("exp").mkdir()
    for line in ("train embeddings.npz --recipe plda -o m", "convert m -o exp/xvectors_train"):
        done = run(line)
        assert done.exit_code == 0, done.output
