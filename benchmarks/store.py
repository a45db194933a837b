"""The speaker store: identification in a large gallery, kills, and contradicting recordings.

    python benchmarks/store.py identify RECORDINGS.csv --work DIR [--speakers 100000]
    python benchmarks/store.py kills --work DIR [--kills 50]
    python benchmarks/store.py contradictions

`identify` enrols 20 s of each speaker in RECORDINGS.csv, and tests 3 s from another recording.
Half of the enrolments and half of the tests pass through a simulated channel. Gaussian draws
with the mean and covariance of those enrolments fill the rest of the gallery.
"""

import argparse
import random
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

import brevox
from brevox import audio
from brevox.audio.degrade import Channel
from brevox.core.embeddings import Embeddings
from brevox.core.parallel import blocks
from brevox.formats.embeddings import read_embeddings, write_embeddings
from brevox.formats.manifest import read_segments
from brevox.model.neighbours import trained_conditions
from brevox.store import open_store

CLIP = Path(__file__).parents[1] / "examples" / "enrol.flac"
RATE = 16000
ENROL_SECONDS, TEST_SECONDS = 20, 3
WRITERS, THREADS = 2, 2
TOP = 5


def real_speech(model, manifest, work):
    """Enrolments and tests, whose `sessions` say whether they are clean or degraded."""
    files = [work / "enrolments.npz", work / "tests.npz"]
    if not all(file.exists() for file in files):
        rng, paths, parts = np.random.default_rng(0), {}, ([], [])
        for segment in read_segments(manifest):
            paths.setdefault(segment.speaker, []).append(segment.path)
        for speaker, own in paths.items():
            for part, path, seconds in zip(parts, own, (ENROL_SECONDS, TEST_SECONDS), strict=False):
                samples, kind = audio.read(path, RATE)[: seconds * RATE], "clean"
                if rng.random() < 0.5:
                    samples, kind = Channel.draw(RATE, rng).apply(samples, rng, []), "degraded"
                one, name = model.embed((samples, RATE)), np.array([speaker])
                part.append(Embeddings(one.vectors, one.qualities, name, name, np.array([kind])))
        for file, part in zip(files, parts, strict=True):
            write_embeddings(file, Embeddings.concatenate(part), model.extractor_fingerprint)
    return [read_embeddings(file) for file in files]


def filled(real, size):
    rng, parts = np.random.default_rng(1), [real]
    is_narrow = real.qualities.bandwidth_hz < 4500
    kinds = np.unique([real.sessions, is_narrow.astype(str)], axis=1, return_inverse=True)[1]
    models = rng.integers(len(real), size=max(0, size - len(real)))
    for kind in np.unique(kinds[models]):
        like, vectors = real[models[kinds[models] == kind]], real.vectors[kinds == kind]
        # Each group has fewer members than dimensions, so the rest of the spread is spherical.
        spread = vectors - vectors.mean(axis=0)
        mixed = rng.standard_normal((len(like), len(vectors)), np.float32) @ spread
        loose = rng.standard_normal(like.vectors.shape, np.float32) * spread.std(axis=0)
        drawn = vectors.mean(axis=0) + (mixed / len(vectors) ** 0.5 + loose) / 2**0.5
        names = np.array([f"drawn-{kind}-{number}" for number in range(len(like))])
        parts.append(Embeddings(drawn, like.qualities, names, names, like.sessions))
    return Embeddings.concatenate(parts)


def exhaustive_llrs(model, gallery, tests):
    questioned, columns = model.prepare(tests), []
    for part in blocks(len(gallery), 4096):
        rows, others = np.indices((part.stop - part.start, len(tests)))
        llrs = model.score(model.prepare(gallery[part]), questioned, rows.ravel(), others.ravel())
        columns.append(llrs.reshape(rows.shape))
    return np.vstack(columns).T


def identify(options):
    model = brevox.load()
    real, tests = real_speech(model, options.recordings, options.work)
    gallery, path = filled(real, options.speakers), options.work / f"{options.speakers}.db"
    if not path.exists():
        write_embeddings(options.work / "gallery.npz", gallery, model.extractor_fingerprint)
        start = time.perf_counter()
        open_store(path, model=model).import_speakers(options.work / "gallery.npz", force=True)
        print(f"Import: {time.perf_counter() - start:.1f} s")
    print(f"{len(gallery):,} speakers in {path.stat().st_size / 1e6:.0f} MB")
    subprocess.run([sys.executable, __file__, "time", path], check=True)

    store, findings = open_store(path), []
    # Every LLR of an unfamiliar test is 0, which leaves no order to compare.
    tests = tests[model.prepare(tests).familiarity > 0.5]
    for row, llrs in enumerate(exhaustive_llrs(model, gallery, tests)):
        found = store.identify(tests[row : row + 1], top=TOP)
        names, best = [c.name for c in found.candidates], gallery.ids[np.argsort(-llrs)[:TOP]]
        nobody = 1 / (1 + np.exp(llrs).mean())
        own = tests.speakers[row]
        findings.append(
            [
                names[0] == best[0],
                np.isin(best, names).mean(),
                own == best[0],
                own == names[0],
                own in best,
                own in names,
                abs(found.nobody_probability - nobody),
                found.nobody_probability - nobody,
            ]
        )
    first, five, *rates, error, bias = np.transpose(findings)
    print(f"Against exhaustive scoring, in {len(tests)} tests:")
    print(f"  same first candidate {first.mean():.1%}, shared first {TOP} {five.mean():.1%}")
    for name, whole, screened in (("first", *rates[:2]), (f"in the first {TOP}", *rates[2:])):
        print(f"  true speaker {name}: {screened.mean():.1%}, exhaustively {whole.mean():.1%}")
    print(
        f"  error in the probability of nobody: median {np.median(error):.3f}, "
        f"largest {error.max():.3f}, bias {bias.mean():+.3f}"
    )


def time_identification(options):
    """In a process of its own, so that its memory is the store's."""
    clip = (audio.read(CLIP, RATE)[: TEST_SECONDS * RATE], RATE)
    store = open_store(options.store)

    def milliseconds(call):
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)

    cold = milliseconds(lambda: store.identify(clip))
    warm = np.array([milliseconds(lambda: store.identify(clip)) for _ in range(50)])
    enrol = milliseconds(lambda: store.enrol("newcomer", CLIP))
    after = milliseconds(lambda: store.identify(clip))
    store.verify("newcomer", clip)
    verify = np.median([milliseconds(lambda: store.verify("newcomer", clip)) for _ in range(20)], 0)
    removal = milliseconds(lambda: store.remove("newcomer"))
    for name, (wall, cpu) in {
        "identify, first call": cold,
        "identify, median": np.median(warm, axis=0),
        "identify, slowest of 50": warm.max(axis=0),
        "enrol": enrol,
        "identify after it": after,
        "verify, median": verify,
        "remove": removal,
    }.items():
        print(f"{name:26}{wall:7.1f} ms, {cpu:7.1f} ms of CPU")
    # ru_maxrss would include the parent's memory before the fork.
    print(*(line for line in Path("/proc/self/status").read_text().splitlines() if "HWM" in line))


def write_until_killed(options):
    store, clip = open_store(options.store), (audio.read(CLIP, RATE)[:RATE], RATE)

    def enrol(thread):
        for number in count():
            name = store.enrol(f"{options.prefix}-{thread}-{number}", clip, force=True).name
            sys.stdout.write(name + "\n")
            sys.stdout.flush()

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(enrol, range(THREADS)))


def kills(options):
    path, rng = options.work / "killed.db", random.Random(0)
    journal = path.with_name(path.name + "-journal")
    journal.unlink(missing_ok=True)
    path.unlink(missing_ok=True)
    acknowledged, interrupted = set(), 0
    for kill in range(options.kills):
        command = [sys.executable, __file__, "write", path]
        writers = [
            subprocess.Popen([*command, f"{kill}-{number}"], stdout=subprocess.PIPE, text=True)
            for number in range(WRITERS)
        ]
        lines = [writer.stdout.readline() for writer in writers]
        time.sleep(rng.uniform(0, 0.2))
        # Few kills at random times land inside a transaction, so every other one waits for one.
        while kill % 2 and not journal.exists():
            pass
        for writer in writers:
            assert writer.poll() is None, "a writer failed by itself"
            writer.kill()
        for writer in writers:
            lines += writer.stdout.readlines()
            writer.wait()
        interrupted += journal.exists()
        acknowledged |= {line[:-1] for line in lines if line.endswith("\n")}
        kept = {speaker.name for speaker in open_store(path).speakers()}
        assert acknowledged <= kept, f"lost {acknowledged - kept}"
        with closing(sqlite3.connect(path)) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    store = open_store(path)
    assert all(len(store.enrolment(name)) == 1 for name in kept)
    print(
        f"{options.kills} kills of {WRITERS} processes, {interrupted} inside a transaction: "
        f"all {len(acknowledged):,} acknowledged enrolments kept, and the file is whole"
    )


def contradictions(_):
    """Two recordings contradict each other if their LLR is below 0."""
    support = brevox.load().support
    trials, conditions = support.validation, trained_conditions(support)
    sides = trials.enrol, trials.test
    shorter = np.minimum(*(side.seconds for side in sides))
    is_clean = np.all(
        [(conditions.narrowness(s) < 0.5) & (s.snr_db > 20) & (s.distortion < 0.5) for s in sides],
        axis=0,
    )
    print("| Channel | Shorter recording | Same person refused | Another person admitted |")
    print("|---|---|--:|--:|")
    for channel, chosen in (("Clean", is_clean), ("Degraded", ~is_clean)):
        for least, most in ((1, 3), (3, 8), (8, np.inf)):
            rows = chosen & (least <= shorter) & (shorter < most)
            refused, is_target = trials.llrs[rows] < 0, trials.is_target[rows]
            length = f"{least} to {most} s" if most < np.inf else f"over {least} s"
            print(
                f"| {channel} | {length} | {100 * refused[is_target].mean():.0f} % "
                f"| {100 * (~refused[~is_target]).mean():.0f} % |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)

    def command(name, function, *positionals):
        one = commands.add_parser(name)
        one.set_defaults(run=function)
        for positional in positionals:
            one.add_argument(positional)
        return one

    identifying, killing = command("identify", identify, "recordings"), command("kills", kills)
    identifying.add_argument("--speakers", type=int, default=100_000)
    killing.add_argument("--kills", type=int, default=50)
    for one in (identifying, killing):
        one.add_argument("--work", type=Path, required=True)
    command("contradictions", contradictions)
    command("time", time_identification, "store")
    command("write", write_until_killed, "store", "prefix")
    options = parser.parse_args()
    if "work" in options:
        options.work.mkdir(parents=True, exist_ok=True)
    options.run(options)


if __name__ == "__main__":
    main()
