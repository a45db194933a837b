"""Accuracy of a model with a neural extractor, from audio, beside the plain cosine.

    python benchmarks/neural.py SPEECH --model M --work DIR [--reference EMBEDDINGS.npz]

SPEECH holds segments.csv, as for conditions.py. The cosine is calibrated on the clean 3 s trials
themselves, which flatters it there. Comparing with `--reference` needs `pip install soundfile`.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from conditions import RATE, recording

import brevox
from brevox.backend.transforms import unit_length
from brevox.calibration import Logistic
from brevox.formats.embeddings import read_embeddings, write_embeddings
from brevox.formats.manifest import read_segments
from brevox.metrics import evaluate

SAME_DECODER_SEGMENTS = 100


def embedded(model, segments, stored):
    if not stored.exists():
        done = model.embed_segments(segments)
        if done.refusals:
            raise SystemExit("\n".join(done.refusals.values()))
        write_embeddings(stored, done.embeddings, model.extractor_fingerprint)
    return read_embeddings(stored)


def scored(model, enrol, test, sex_of):
    """LLRs, cosines and labels of each enrolment against the same sex's other sessions."""
    enrol_sex, test_sex = (np.array([sex_of[i] for i in side.ids]) for side in (enrol, test))
    left, right = np.nonzero(
        (enrol_sex[:, None] == test_sex) & (enrol.sessions[:, None] != test.sessions)
    )
    llrs = model.score(model.prepare(enrol), model.prepare(test), left, right)
    cosines = unit_length(enrol.vectors) @ unit_length(test.vectors).T
    return llrs, cosines[left, right], enrol.speakers[left] == test.speakers[right]


def report_accuracy(model, segments, clean, work):
    sex_of = {segment.id: segment.columns["sex"] for segment in segments}
    roles = np.array([segment.columns["role"] for segment in segments])
    tests = {role: clean[roles == role] for role in dict.fromkeys(roles) if role != "enrol"}
    tests["pooled"] = clean[roles != "enrol"]
    for line in ("gentle telephone", "telephone"):
        calls = [
            replace(segment, path=recording(segment.path, line, work))
            for segment in segments
            if segment.columns["role"] == "3s"
        ]
        stored = work / f"{line}-3s-{model.extractor_fingerprint}.npz"
        tests[f"3s, {line}"] = embedded(model, calls, stored)
    enrol = clean[roles == "enrol"]
    trials = {name: scored(model, enrol, test, sex_of) for name, test in tests.items()}
    calibrator = Logistic().fit(*trials["3s"][1:])
    print("| Tests | EER % | Cllr | minCllr | Cosine: EER % | Cllr | minCllr |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (llrs, cosines, is_target) in trials.items():
        ours, plain = evaluate(llrs, is_target), evaluate(calibrator.transform(cosines), is_target)
        print(
            f"| {name} | {100 * ours.eer:.2f} | {ours.cllr:.3f} | {ours.min_cllr:.3f} "
            f"| {100 * plain.eer:.2f} | {plain.cllr:.3f} | {plain.min_cllr:.3f} |"
        )


def report_agreement(model, segments, clean, reference):
    """The reference was decoded by libsndfile, and cut at 10 ms frames that were rounded down."""
    import soundfile

    expected = dict(zip(reference.ids, unit_length(reference.vectors), strict=True))

    def row(name, ids, vectors):
        cosines = np.vecdot(unit_length(vectors), np.array([expected[i] for i in ids]))
        print(
            f"| {name} | {len(ids)} | {np.median(cosines):.5f} | {cosines.min():.5f} "
            f"| {100 * np.mean(cosines >= 0.999):.1f} |"
        )

    def as_reference(segment):
        samples, _ = soundfile.read(segment.path, stop=round(segment.end * RATE), dtype="float32")
        start, end = (int(100 * time) * RATE // 100 for time in (segment.start, segment.end))
        return samples[start:end], RATE

    print("\n| Cosine to the reference | Segments | Median | Least | At least 0.999, % |")
    print("|---|--:|--:|--:|--:|")
    row("From the Opus files", clean.ids, clean.vectors)
    is_alike = np.array(
        [all(int(100 * time) == round(100 * time) for time in (s.start, s.end)) for s in segments]
    )
    row("Those cut at the same frames", clean.ids[is_alike], clean.vectors[is_alike])
    rows = np.random.default_rng(0).permutation(len(segments))[:SAME_DECODER_SEGMENTS]
    vectors = np.vstack([model.embed(as_reference(segments[i])).vectors for i in rows])
    row("From the reference's samples", clean.ids[rows], vectors)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--work", type=Path, required=True, help="keeps audio and embeddings")
    parser.add_argument("--reference", type=Path, help="embeddings by another implementation")
    options = parser.parse_args()
    model, segments = brevox.load(options.model), read_segments(options.speech / "segments.csv")
    clean = embedded(model, segments, options.work / f"source-{model.extractor_fingerprint}.npz")
    report_accuracy(model, segments, clean, options.work)
    if options.reference:
        report_agreement(model, segments, clean, read_embeddings(options.reference))


if __name__ == "__main__":
    main()
