"""Time and memory on large inputs, and the rates behind docs/cluster.md.

    python benchmarks/scale.py --work DIR [--scale 0.1] [CASE ...]

Each case runs in a new process. `files` and `recording` run at their size and at a tenth of it.
Memory is the peak of the process and its workers together. `rates` and `training` need --speech,
and `training` 8 GB of disk.
"""

import argparse
import itertools
import os
import shutil
import sys
import time
import wave
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import psutil
from kaldi_workload import write_wav

import brevox
from brevox import audio
from brevox.core.embeddings import Qualities
from brevox.core.jobs import pack
from brevox.core.segment import Segment
from brevox.extractors import BaumWelch
from brevox.extractors.principal_axes import scatter
from brevox.formats.manifest import read_segments
from brevox.recipe import read_recipe
from brevox.training import budget, examples, extractor
from brevox.training.back_end import fit_back_end
from brevox.training.corpus import Corpus, Take, analyse_corpus
from brevox.training.folds import assign_folds
from brevox.training.statistics import Statistics
from brevox.training.workspace import Workspace

RATE = 16000
CLIP = Path(__file__).parents[1] / "examples" / "enrol.flac"
RECIPE = Path(__file__).with_name("kaldi_recipe.toml")


def measure(name, *arguments):
    began, peak, cpu = time.monotonic(), 0, {}
    process = psutil.Popen([sys.executable, *map(str, arguments)])
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_info().rss for one in family))
            cpu |= {one.pid: sum(one.cpu_times()[:2]) for one in family}
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{name} failed")
    wall = time.monotonic() - began
    print(
        f"{name}: {wall:.1f} s, {sum(cpu.values()):.1f} s of CPU, {peak / 1e6:.0f} MB", flush=True
    )


def write_speech(path, seconds):
    clip, left = (audio.read(CLIP, RATE) * 32767).astype("<i2"), round(seconds * RATE)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for start in range(0, left, len(clip)):
            file.writeframes(clip[: left - start].tobytes())


def embed(name, data):
    measure(name, "-m", "brevox", "-q", "embed", data, "-o", data.with_suffix(".npz"))


def files(options):
    for count in (round(10_000 * options.scale), round(100_000 * options.scale)):
        folder = options.work / f"files-{count}"
        for number in range(count):
            speaker = folder / str(number // 500)
            if number % 500 == 0:
                speaker.mkdir(parents=True)
                write_speech(speaker / "0.wav", 2)
            else:
                os.link(speaker / "0.wav", speaker / f"{number % 500}.wav")
        embed(f"{count:,} files of 2 s", folder)
        shutil.rmtree(folder)


def recording(options):
    for hours in (0.3 * options.scale, 3 * options.scale):
        write_speech(path := options.work / "long.wav", 3600 * hours)
        embed(f"one recording of {hours:g} h", path)
        path.unlink()


def training(options):
    """`train` with Kaldi's recipe on 100 hours: the speech again and again, as other speakers."""
    folder, rows, seconds = options.work / "training", [], 0
    folder.mkdir()
    segments = read_segments(options.speech)
    for number, segment in enumerate(itertools.cycle(segments)):
        if seconds >= 100 * 3600 * options.scale:
            break
        repeat, first = divmod(number, len(segments))
        path = folder / f"{number}.wav"
        if repeat:
            os.link(folder / f"{first}.wav", path)
        else:
            write_wav(path, audio.read(segment.path, RATE))
        rows.append(f"{path.name},{repeat}-{segment.speaker}\n")
        seconds += path.stat().st_size / 2 / RATE
    (data := folder / "data.csv").write_text("".join(["path,speaker\n", *rows]))
    command = ["train", data, "--recipe", RECIPE, "-o", folder / "model.brevox"]
    measure(f"train on {seconds / 3600:.1f} h", "-m", "brevox", "-q", *command)
    shutil.rmtree(folder)


def back_end(options):
    """Steps 3 to 5 of training on 100 hours of 8 s recordings, with drawn vectors."""
    recipe = read_recipe("default")
    if options.quick:
        recipe.training = msgspec.structs.replace(recipe.training, shrinkages=())
    fit_back_end(drawn_examples(recipe, round(45_000 * options.scale)), recipe)


def drawn_examples(recipe, count):
    plan, rng = recipe.training, np.random.default_rng(0)
    segments = [
        Segment(f"id{row // 45:05}/{row // 5:011}/{row:05}", Path(), str(row // 5), str(row // 45))
        for row in range(count)
    ]
    rows, groups = np.arange(count), np.full(count, "")
    folds = assign_folds(rows // 45, rows // 5, groups, plan.folds, 0)
    is_copied = budget.precedence(segments, 0) < budget.most_copied(plan.copies)
    channels = [0] + [1] * plan.copies.degraded + [*range(2, 2 + plan.copies.shared)]
    takes = [
        Take(row, speed, channel, 7.0 - bool(channel), f"frames-{row:024}", 0, 800, 0)
        for row in range(count)
        for speed in ([1.0, *plan.copies.speeds] if is_copied[row] else [1.0])
        for channel in (channels if is_copied[row] else [0])
    ]
    width = budget.dimensions_of(recipe)
    corpus = Corpus(segments, folds, groups, recipe.analyser, 0.1, takes, None, "")
    corpus = examples.thinned(corpus, plan.cuts, budget.most_examples(width), 0)
    cuts = [
        (take.segment, take.speed, take.channel, number, seconds)
        for take in corpus.takes
        for number, seconds in enumerate([take.speech_seconds, *plan.cuts.seconds])
        if seconds <= take.speech_seconds
    ]
    origins, seconds = np.array(cuts)[:, :4], np.array(cuts)[:, 4]
    vectors = rng.standard_normal((len(cuts), width), np.float32)
    vectors *= (8 / np.sqrt(seconds))[:, None]
    vectors += rng.standard_normal((count // 45 + 1, width), np.float32)[
        origins[:, 0].astype(int) // 45
    ]
    bandwidths = np.where(origins[:, 2], rng.uniform(3400, 8000, len(cuts)), 8000)
    qualities = Qualities(seconds, bandwidths, rng.uniform(5, 40, len(cuts)))
    found = examples._label(corpus, examples._Batch(vectors, qualities, origins))
    print(f"{len(takes):,} takes, {len(found):,} vectors of {width} dimensions", flush=True)
    return found


def m_step(options):
    """The last iteration of the largest built-in extractor. Hours do not change its memory."""
    [largest], rng = read_recipe("hong").extractors, np.random.default_rng(0)
    model, components = largest.total_variability, largest.ubm.components
    sums = rng.standard_normal((300, components * 33), np.float32)
    batch = BaumWelch(rng.random((300, components), np.float32), sums)
    model.initialise(batch, lambda projection: scatter(projection, [batch]))
    statistics = SimpleNamespace(
        names=range(2 if options.quick else 5),
        workspace=Workspace(options.work),
        moments=lambda model, fold: model.accumulate([batch] * (1 if options.quick else 8)),
    )
    extractor._iterate_holding_out(model, statistics)


def rates(options):
    """CPU seconds and bytes for an hour of 8 s segments, with the embedded model's extractors."""
    model, steps = brevox.load(), options.work / "steps"
    recipe, plan = model.recipe, model.recipe.training
    long = [one for one in read_segments(options.speech) if one.path.stat().st_size > 300_000]
    segments = [
        replace(one, id=f"{one.id}-{part}", start=8 * part, end=8 * part + 8)
        for one in long[: round(60 * options.scale)]
        for part in range(10)
    ]

    @contextmanager
    def timing(name, count):
        size, began = folder_bytes(steps), time.process_time()
        yield
        hours = count * 8 / 3600
        seconds, written = time.process_time() - began, folder_bytes(steps) - size
        print(f"{name}: {seconds / hours:.1f} s of CPU, {written / hours / 1e6:.0f} MB an hour")

    shutil.rmtree(steps, ignore_errors=True)
    workspace, plain = Workspace(steps), msgspec.structs.replace(plan, copies=type(plan.copies)())
    model.embed_segments(segments[:1])
    with timing("embed", len(segments)):
        model.embed_segments(segments)
    with timing("analyse with copies", 5):
        analyse_corpus(segments[:5], recipe.analyser, plan, workspace, 0.1)
    with timing("analyse", len(segments)):
        corpus = analyse_corpus(segments, recipe.analyser, plain, workspace, 0.1)
    corpus = replace(corpus, folds=0 * corpus.folds)
    with timing("align", len(segments)):
        every = [Statistics(one, corpus, plan) for one in recipe.extractors]
    # The usual batch has 300 pieces, and an hour has `pieces` of them.
    pieces, seconds, sent = len(every[0].first()) * 450 / len(segments), 0, 0
    for one, statistics in zip(recipe.extractors, every, strict=True):
        batch, variability = statistics.first(), one.total_variability
        batch, began = batch[np.arange(300) % len(batch)], time.process_time()
        for _ in range(variability.exact_iterations):
            moments = variability.accumulate([batch] * 2)
        projection = np.full(moments.cross.shape, 0.01, np.float32)
        for _ in range(variability.iterations - variability.exact_iterations):
            scatter(projection, [batch] * 2)
        seconds += (time.process_time() - began) * pieces / 600
        sent += variability.exact_iterations * moments.weighted.nbytes
        sent += variability.iterations * moments.cross.nbytes
    print(f"all E-steps: {seconds:.1f} s of CPU an hour; {sent / 1e6:.0f} MB from each worker")
    print(f"model sent to each worker: {len(pack(recipe.extractors, remote=False)) / 1e6:.0f} MB")
    shutil.rmtree(steps)


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def main():
    cases = {"files": files, "recording": recording, "back-end": back_end, "m-step": m_step}
    cases |= {"rates": rates, "training": training}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--speech", type=Path, help="speaker folders, with recordings of 80 s")
    parser.add_argument("--quick", action="store_true", help="repeat less, at full size")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.cases or list(cases)[: None if options.speech else 4]:
        if options.here or name not in ("back-end", "m-step"):
            cases[name](options)
        else:
            given = ["--work", options.work, "--scale", options.scale, *["--quick"] * options.quick]
            measure(name, __file__, name, "--here", *given)


if __name__ == "__main__":
    main()
