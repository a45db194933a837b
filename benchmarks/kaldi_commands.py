"""Whole commands, each in a new process, with start-up, reading and writing."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import combinations
from pathlib import Path

import kaldi_chain
import numpy as np
from commands import run_brevox
from kaldi_files import write_table
from kaldi_races import LABELLED_VECTORS, RUNS, lay_out_vectors
from kaldi_tools import Check, Kaldi, Race, Timing, difference, timed
from kaldi_workload import RANK, RATE, Workload, by_speaker, scaled, write_wav

import brevox
from brevox.audio import read
from brevox.formats.embeddings import read_embeddings
from brevox.metrics import eer
from brevox.model.kaldi import import_kaldi
from brevox.recipe import read_recipe

EXAMPLES = Path(__file__).parents[1] / "examples"
RECIPE = Path(__file__).with_name("kaldi_recipe.toml")
CLIP_SECONDS, CLIPS_EACH = 10, 4
COLD_RUNS = 15
TESTS = 2000


def trials(work: Workload, kaldi: Kaldi) -> Iterator[Race]:
    folder, (vectors, _, keys) = kaldi.folder, lay_out_vectors(work, kaldi)
    kaldi.run(f"ivector-compute-plda {LABELLED_VECTORS} plda")
    import_kaldi(folder, length_norm=False).save(folder / "plda.brevox")
    enrolments = scaled(1000, work.scale)
    enrol, test = np.indices((enrolments, TESTS)).reshape(2, -1)
    write_table(folder / "named.ark", vectors[: enrolments + TESTS])
    np.savetxt(folder / "trials", np.c_[keys[enrol], keys[enrolments + test]], "%s")

    theirs, _ = timed(
        lambda: kaldi.run("ivector-plda-scoring plda ark:named.ark ark:named.ark trials theirs")
    )
    command = ["score", folder / "named.ark", "--trials", folder / "trials"]
    command += ["--model", folder / "plda.brevox", "-o", folder / "ours"]
    seconds, _ = run_brevox(command, RUNS, kaldi.cores)
    gap = difference(*(np.loadtxt(folder / name, usecols=2) for name in ("ours", "theirs")))
    title = f"`score` of {len(enrol):,} trials in {RANK} dimensions, file to file"
    check = Check(f"scores differ by {gap:.0e}", gap < 1e-4)
    yield Race(title, "Kaldi", Timing(theirs, 0), seconds, 30, check)


def training(work: Workload, kaldi: Kaldi) -> Iterator[Race]:
    folder, corpus, clips = kaldi.folder, work.corpus, _held_out_clips(work)
    theirs, _ = timed(lambda: kaldi_chain.train(kaldi, read_recipe(_recipe(work)), corpus))

    pairs = [(a, b) for a, b in combinations(clips, 2) if a.split("-")[:2] != b.split("-")[:2]]
    listed = folder / "held-out.trials"
    np.savetxt(listed, pairs, "%s")
    command = ["score", _manifest(folder / "held-out.csv", clips), "--trials", listed, "--raw"]
    is_target = [a.split("-")[0] == b.split("-")[0] for a, b in pairs]
    their_eer = eer(kaldi_chain.score(kaldi, clips, listed), is_target)

    def race(title: str, target: float | None, seconds: float, model: Path) -> Race:
        run_brevox([*command, "--model", model, "-o", folder / "ours"])
        our_eer = eer(np.loadtxt(folder / "ours", usecols=2), is_target)
        agreement = f"held-out EER {our_eer:.1%}, and Kaldi's {their_eer:.1%}"
        check = Check(agreement, our_eer < 1.2 * their_eer + 0.005)
        return Race(title, "Kaldi", Timing(theirs, 0), seconds, target, check)

    yield race(f"`train` on {_size(corpus)}", 6, *_train(work, kaldi.cores))
    yield race("The same, with `rough_iterations = 0`", None, *_train(work, kaldi.cores, True))


def cold_verify(work: Workload, _: Kaldi) -> Iterator[Race]:
    clips = [work.folder / f"{name}.wav" for name in ("enrol", "same")]
    for clip in clips:
        write_wav(clip, np.resize(read(EXAMPLES / f"{clip.stem}.flac", RATE), 5 * RATE))
    seconds, printed = run_brevox(["verify", *clips, "--json"], scaled(COLD_RUNS, work.scale))
    gap = abs(json.loads(printed)["llr"] - brevox.load().verify(*clips).llr)
    check = Check(f"LLR within {gap:.0e} of the library's", gap < 1e-3)
    yield Race("Cold `verify` of two 5 s clips", "", None, seconds, 0.5, check)


def two_cores(work: Workload, _: Kaldi) -> Iterator[Race]:
    def race(title: str, seconds: list[float], answers: list[np.ndarray]) -> Race:
        gap = difference(*(answer.astype(float) for answer in answers))
        check = Check(f"results differ by {gap:.0e}", gap < 1e-2)
        return Race(
            f"{title}, two cores", "one core", Timing(seconds[0], 0), seconds[1], 1.8, check
        )

    runs = [_train(work, cores) for cores in (1, 2)]
    extractors = [brevox.load(model).recipe.extractors[0] for _, model in runs]
    loadings = [extractor.total_variability.loadings_ for extractor in extractors]
    yield race(f"`train` on {_size(work.corpus)}", [seconds for seconds, _ in runs], loadings)

    data, output = _manifest(work.folder / "corpus.csv", work.corpus), work.folder / "embedded.npz"
    seconds, vectors = [], []
    for cores in (1, 2):
        seconds.append(run_brevox(["embed", data, "-o", output], cores=cores)[0])
        vectors.append(read_embeddings(output).vectors)
    yield race(f"`embed` of {_size(work.corpus)}", seconds, vectors)


@cache
def _train(work: Workload, cores: int, is_exact: bool = False) -> tuple[float, Path]:
    data = _manifest(work.folder / "corpus.csv", work.corpus)
    model = work.folder / f"{cores}-{is_exact}.brevox"
    command = ["train", data, "--recipe", _recipe(work, is_exact), "-o", model]
    return run_brevox(command, cores=cores)[0], model


def _recipe(work: Workload, is_exact: bool = False) -> Path:
    text, path = RECIPE.read_text(), work.folder / RECIPE.name
    if is_exact:
        text = text.replace("{ rank =", "{ rough_iterations = 0, rank =")
    for name, full in {"components": 256, "rank": 200}.items():
        text = text.replace(f"{name} = {full}", f"{name} = {max(16, scaled(full, work.scale))}")
    path.write_text(text)
    return path


def _held_out_clips(work: Workload) -> dict[str, Path]:
    clips, length = {}, CLIP_SECONDS * RATE
    for speaker, paths in enumerate(by_speaker(work.held_out, work.scale)):
        for take, path in enumerate(paths):
            samples = read(path, RATE)
            for k in range(min(CLIPS_EACH, len(samples) // length)):
                name = f"held{speaker:05}-{take:04}-{k}"
                clips[name] = work.folder / f"{name}.wav"
                write_wav(clips[name], samples[k * length : (k + 1) * length])
    return clips


def _manifest(path: Path, recordings: Mapping[str, Path]) -> Path:
    rows = [f"{name},{file.name},{name.split('-')[0]}\n" for name, file in recordings.items()]
    path.write_text("".join(["id,path,speaker\n", *rows]))
    return path


def _size(recordings: Mapping[str, Path]) -> str:
    return (
        f"{sum(path.stat().st_size for path in recordings.values()) / 2 / RATE / 3600:.1f} h of WAV"
    )
