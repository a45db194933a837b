"""What `adapt` and `calibrate` do for a channel that training never met.

    python benchmarks/adaptation.py SPEECH --work DIR [--channel C] [--speakers N] [--splits N]

SPEECH holds recordings.csv and segments.csv. Each split gives both steps the first minute of
every recording of N random speakers. The others give the trials: each enrolment against every
test of the same sex from another session, with both sides through the channel.
"""

import argparse
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
from conditions import CONFIDENT_LLR, recording

import brevox
from brevox.adaptation import adapt, calibrate
from brevox.adaptation.data import gather
from brevox.formats.embeddings import read_embeddings, write_embeddings
from brevox.formats.manifest import read_segments
from brevox.metrics import evaluate
from brevox.training.examples import Examples

GIVEN_SECONDS = 60
_SQUEEZE = "gain -n -3 compand 0.005,0.1 -70,-50,-40,-15,0,-8 -3"
# Name: sox's output format, then its effects.
CHANNELS = {
    "radio": ("-r 8000 -e gsm-full-rate", f"{_SQUEEZE} overdrive 18 30 gain -6"),
    "fuzz": ("-e ima-adpcm", f"{_SQUEEZE} overdrive 25 40 gain -8 echo 0.8 0.8 4 0.7"),
}


def _sox(*arguments):
    subprocess.run(["sox", "-V1", "-R", *arguments], check=True, stdin=subprocess.DEVNULL)


def through(segments, channel, work):
    """The same segments, in files that went through the channel."""
    paths = {}
    for source in dict.fromkeys(segment.path for segment in segments):
        output = paths[source] = work / channel / f"{source.stem}.wav"
        if not output.exists():
            clean = recording(source, "clean", work)
            if channel in CHANNELS:
                output.parent.mkdir(exist_ok=True)
                partial, (kind, effects) = output.with_suffix(".partial.wav"), CHANNELS[channel]
                coded = work / "coded.wav"
                _sox(clean, *kind.split(), coded, *effects.split())
                _sox(coded, "-e", "signed", "-b", "16", partial)
                partial.rename(output)
    return [replace(segment, path=paths[segment.path]) for segment in segments]


def remembered(path, compute):
    if not path.exists():
        write_embeddings(path, compute())
    return read_embeddings(path)


def given_cuts(model, recordings, channel, work):
    """The cuts that both commands make of audio, embedded once for all splits."""

    def embed():
        starts = [
            replace(one, end=min(GIVEN_SECONDS, float(one.columns["seconds"])))
            for one in recordings
        ]
        cuts = gather(through(starts, channel, work), model)[0].embeddings
        return replace(cuts, qualities=replace(cuts.qualities, distortion=None))

    cuts = remembered(work / f"{channel}-cuts-{model.extractor_fingerprint}.npz", embed)
    sexes = {one.speaker: one.columns["sex"] for one in recordings}
    groups = np.array([sexes[speaker] for speaker in cuts.speakers])
    return replace(Examples.of(cuts, model.recipe.training), groups=groups)


def measure(model, tests, sexes, enrols):
    """EER, Cllr, Cllr − minCllr, and the percentages of confident errors."""
    left, right = np.nonzero(
        enrols[:, None]
        & ~enrols
        & (sexes[:, None] == sexes)
        & (tests.sessions[:, None] != tests.sessions)
    )
    parties = model.prepare(tests)
    llrs = model.score(parties, parties, left, right)
    same = tests.speakers[left] == tests.speakers[right]
    found = evaluate(llrs, same)
    wrong = np.mean(llrs[~same] > CONFIDENT_LLR), np.mean(llrs[same] < -CONFIDENT_LLR)
    return 100 * found.eer, found.cllr, found.c_mc, *(100 * np.array(wrong))


def run(model, cuts, tests, sexes, enrols, speakers, splits):
    results, notes = {}, []
    for split in range(splits):
        chosen = np.random.default_rng(split).permutation(np.unique(cuts.people))[:speakers]
        given, others = cuts[np.isin(cuts.people, chosen)], ~np.isin(tests.speakers, chosen)
        models = {"Before": model, "`calibrate`": calibrate(given, model).model}
        try:
            adapted = adapt(replace(given.embeddings, speakers=None), model)
        except brevox.InputError as error:
            notes.append(str(error))
        else:
            both = calibrate(given, adapted.model)
            models |= {"`adapt`": adapted.model, "Both": both.model}
            notes.append(" ".join(f"{adapted.describe()} {both.describe()}".split()))
        for name, one in models.items():
            row = measure(one, tests[others], sexes[others], enrols[others])
            results.setdefault(name, []).append(row)
    print(
        "| Mean (worst) | EER % | Cllr | Cllr − minCllr | Non-targets over 4.6, % "
        "| Targets under −4.6, % |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, rows in results.items():
        columns = zip(np.transpose(rows), (1, 3, 3, 2, 2), strict=True)
        cells = (f"{values.mean():.{n}f} ({values.max():.{n}f})" for values, n in columns)
        print(f"| {name} | {' | '.join(cells)} |")
    return notes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="keeps audio and embeddings")
    parser.add_argument("--model", default="default")
    parser.add_argument("--channel", choices=[*CHANNELS, "clean"], default="radio")
    parser.add_argument("--speakers", type=int, default=10)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--verbose", action="store_true", help="also what the commands print")
    options = parser.parse_args()
    model, channel, work = brevox.load(options.model), options.channel, options.work
    segments = read_segments(options.speech / "segments.csv")
    cuts = given_cuts(model, read_segments(options.speech / "recordings.csv"), channel, work)
    tests = remembered(
        work / f"{channel}-{model.extractor_fingerprint}.npz",
        lambda: model.embed_segments(through(segments, channel, work)).embeddings,
    )
    columns = {segment.id: segment.columns for segment in segments}
    roles, sexes = (np.array([columns[i][k] for i in tests.ids]) for k in ("role", "sex"))
    notes = run(model, cuts, tests, sexes, roles == "enrol", options.speakers, options.splits)
    if options.verbose:
        print(*notes, sep="\n")


if __name__ == "__main__":
    main()
