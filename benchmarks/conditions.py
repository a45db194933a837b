"""Accuracy and calibration of a model on clean speech and through other channels.

    python benchmarks/conditions.py SPEECH --work DIR [--model M] [--only NAME ...]

SPEECH holds segments.csv, whose `role` is `enrol` or a test duration. Each enrolment meets
every test of the same sex from another session. The channels are made by ffmpeg and sox, so
they share no code with the degraded copies that training makes.
"""

import argparse
import hashlib
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import brevox
from brevox import audio
from brevox.core.parallel import parallel_map
from brevox.formats.embeddings import read_embeddings, write_embeddings
from brevox.formats.manifest import read_segments
from brevox.metrics import confidence_intervals, evaluate

RATE = 16000
CONFIDENT_LLR = 4.6

# Name: the enrolment's channel, the test's channel, and the role that enrols.
CONDITIONS = {
    "clean": ("clean", "clean", "enrol"),
    "telephone test": ("clean", "telephone", "enrol"),
    "telephone both": ("telephone", "telephone", "enrol"),
    "noise test": ("clean", "noise", "enrol"),
    "noise both": ("noise", "noise", "enrol"),
    "reverberant test": ("clean", "reverberant", "enrol"),
    "one room": ("room", "room", "enrol"),
    "3 s enrolments": ("clean", "clean", "3s"),
}
SOX_EFFECTS = {
    "telephone": "sinc 300-3400",
    "gentle telephone": "highpass 300 lowpass 3400",
    "reverberant": "reverb 60 50 80",
    "room": "reverb 35 40 40 highpass 120 equalizer 900 1q -5 equalizer 3000 1q 6 lowpass 6500",
}


class Scored(NamedTuple):
    llrs: np.ndarray
    is_target: np.ndarray
    speakers: np.ndarray
    roles: np.ndarray
    refused: int


def make_channel(clean: Path, channel: str, output: Path) -> None:
    if channel == "noise":
        # White noise 10 dB under the recording. Uniform noise has amplitude / √3 as its level.
        amplitude = np.sqrt(3) * audio.read(clean, RATE).std() * 10 ** (-10 / 20)
        seed = int(hashlib.sha256(clean.name.encode()).hexdigest()[:6], 16)
        mix = f"anoisesrc=r={RATE}:a={amplitude}:s={seed}[n];[0][n]amix=duration=first"
        command = ["ffmpeg", "-v", "error", "-y", "-i", clean, "-filter_complex", mix, output]
    else:
        line = ["-r", "8000", "-e", "mu-law"] if "telephone" in channel else []
        effects = ["gain", "-6", *SOX_EFFECTS[channel].split()]
        command = ["sox", "-V1", "-R", clean, *line, output, *effects]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)


def recording(source: Path, channel: str, work: Path) -> Path:
    output = work / channel / f"{source.stem}.wav"
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        partial = output.with_suffix(".partial.wav")
        if channel == "clean":
            command = ["ffmpeg", "-v", "error", "-y", "-i", source, "-ar", str(RATE), partial]
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
        else:
            make_channel(recording(source, "clean", work), channel, partial)
        partial.rename(output)
    return output


class Evaluation:
    """The trials of every condition, with embeddings that are kept in `work`."""

    def __init__(self, speech: Path, work: Path, extracting: brevox.Model) -> None:
        self.segments, self.work = read_segments(speech / "segments.csv"), work
        self.extracting, self.embedded = extracting, cache(self._embedded)

    def _embedded(self, channel):
        stored = self.work / f"{channel}-{self.extracting.extractor_fingerprint}.npz"
        if not stored.exists():
            sources = list(dict.fromkeys(segment.path for segment in self.segments))
            made = parallel_map(lambda source: recording(source, channel, self.work), sources)
            paths = dict(zip(sources, made, strict=True))
            moved = [replace(segment, path=paths[segment.path]) for segment in self.segments]
            write_embeddings(stored, self.extracting.embed_segments(moved).embeddings)
        embeddings, columns = read_embeddings(stored), {s.id: s.columns for s in self.segments}
        role, sex = (np.array([columns[i][k] for i in embeddings.ids]) for k in ("role", "sex"))
        return embeddings, role, sex

    def scored(self, condition, model, dimensions=slice(None)) -> Scored:
        enrol_channel, test_channel, enrolling = CONDITIONS[condition]
        enrol, enrol_role, enrol_sex = self.embedded(enrol_channel)
        test, test_role, test_sex = self.embedded(test_channel)
        enrol, enrol_sex = enrol[enrol_role == enrolling], enrol_sex[enrol_role == enrolling]
        left, right = np.nonzero(
            (test_role != "enrol")
            & (enrol_sex[:, None] == test_sex)
            & (enrol.sessions[:, None] != test.sessions)
        )
        parties = (
            model.prepare(replace(e, vectors=e.vectors[:, dimensions])) for e in (enrol, test)
        )
        speakers = np.array([enrol.speakers[left], test.speakers[right]])
        llrs, refused = model.score(*parties, left, right), len(self.segments) - len(test)
        return Scored(llrs, speakers[0] == speakers[1], speakers, test_role[right], refused)


def row(name, scored, chosen=slice(None)):
    llrs, is_target = scored.llrs[chosen], scored.is_target[chosen]
    found = evaluate(llrs, is_target)
    eer = confidence_intervals(llrs, is_target, *scored.speakers[:, chosen]).eer
    false_accepts = np.mean(llrs[~is_target] > CONFIDENT_LLR)
    misses = np.mean(llrs[is_target] < -CONFIDENT_LLR)
    print(
        f"| {name} | {100 * found.eer:.2f} ({100 * eer.low:.1f}–{100 * eer.high:.1f}) "
        f"| {found.cllr:.3f} | {found.c_mc:.3f} | {100 * false_accepts:.2f} "
        f"| {100 * misses:.2f} | {scored.refused} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="keeps audio and embeddings")
    parser.add_argument("--model", default="default")
    parser.add_argument("--only", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    options = parser.parse_args()
    model = brevox.load(options.model)
    evaluation = Evaluation(options.speech, options.work, model)
    print(
        "| Condition | EER % (95 %) | Cllr | Cllr − minCllr | Non-targets over 4.6, % "
        "| Targets under −4.6, % | Segments refused |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for condition in options.only:
        scored = evaluation.scored(condition, model)
        row(condition, scored)
        for role in dict.fromkeys(scored.roles) if condition == "clean" else []:
            row(f"clean, {role} tests", scored, scored.roles == role)


if __name__ == "__main__":
    main()
