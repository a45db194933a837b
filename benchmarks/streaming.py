"""The speech that streaming needs, against a fixed-length test with the same two error rates.

    python benchmarks/streaming.py SPEECH [--model M] [--streams N]

SPEECH holds recordings.csv. The first 30 s of each recording enrol. Streams are cut from the
rest, and each meets every enrolment of the same sex from another recording.

A false accept is `same` for an impostor. A false reject is every other end for the true speaker,
so giving up counts in full. The fixed-length test gets its best threshold, chosen on these trials.
"""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import brevox
from brevox import audio
from brevox.core.embeddings import Embeddings
from brevox.core.parallel import parallel_map
from brevox.formats.manifest import read_segments
from brevox.model.policy import Policy
from brevox.streaming.looks import Looks
from brevox.streaming.replay import may_be_replay
from brevox.streaming.rule import Evidence, StoppingRule
from brevox.streaming.stream import MAX_PAUSE_SECONDS, MAX_SECONDS

ENROL_SECONDS = 30
MAX_ERRORS = (0.1, 0.05, 0.02, 0.01, 0.005)
LENGTHS = np.arange(0.5, MAX_SECONDS, 0.25)
RESAMPLES = 200


@dataclass
class Trial:
    speakers: tuple[str, str]
    looks: list[Evidence]

    def end(self, rule: StoppingRule) -> tuple[str, float]:
        decisions = ((rule.judge(look).decision, look.speech_seconds) for look in self.looks)
        return next(end for end in decisions if end[0] != "listening")

    def llrs_at(self, lengths: np.ndarray) -> np.ndarray:
        """At the look nearest to each length of speech."""
        llrs, seconds = np.array([look[:2] for look in self.looks]).T
        return llrs[abs(seconds - lengths[:, None]).argmin(axis=1)]


def hear(model, recording, streams):
    """A recording's enrolment, and all the looks at each of its streams."""
    rate = model.recipe.framing.sample_rate
    samples, size = audio.read(recording.path, rate), round(MAX_SECONDS * rate)
    heard = []
    for start in range(ENROL_SECONDS * rate, len(samples) - size + 1, size)[:streams]:
        looks = Looks(model.recipe, rate, MAX_SECONDS, MAX_PAUSE_SECONDS)
        heard.append([])
        for look in looks.feed(samples[start : start + size]):
            heard[-1].append(look)
            if look.ending:
                break
    return model.embed((samples[: ENROL_SECONDS * rate], rate)), heard


def make_trials(model, recordings, streams):
    results = list(parallel_map(lambda one: hear(model, one, streams), recordings))
    enrol = Embeddings.concatenate([enrolment for enrolment, _ in results])
    known = model.prepare(enrol)
    for recording, (_, heard) in zip(recordings, results, strict=True):
        rows = [
            row
            for row, other in enumerate(recordings)
            if other is not recording and other.columns["sex"] == recording.columns["sex"]
        ]
        for looks in heard if rows else []:
            test = Embeddings.concatenate([look.test for look in looks])
            tested, count = model.prepare(test), len(looks)
            pairs = np.repeat(rows, count), np.tile(np.arange(count), len(rows))
            llrs = model.score(known, tested, *pairs).reshape(-1, count).tolist()
            suspect = may_be_replay(model.support, enrol, test)
            left = [0 if look.ending else MAX_SECONDS - look.audio_seconds for look in looks]
            for row, path in zip(rows, llrs, strict=True):
                familiarity = [known.familiarity[row]] * count, tested.familiarity
                evidence = map(
                    Evidence, path, test.qualities.seconds, left, *familiarity, suspect[row]
                )
                yield Trial((recordings[row].speaker, recording.speaker), list(evidence))


class FixedLength:
    def __init__(self, trials, is_target):
        # A length that few streams reach would be credited with speech that it never heard.
        longest = np.median([trial.looks[-1].speech_seconds for trial in trials])
        self.lengths = LENGTHS[longest >= LENGTHS]
        llrs = np.array([trial.llrs_at(self.lengths) for trial in trials]).T
        self.order = np.argsort(-llrs, axis=1)
        self.is_target = is_target

    def shortest(self, accepted, weights):
        """The least length at which some threshold makes no more errors of either kind."""
        targets, impostors = weights * self.is_target, weights * ~self.is_target
        for length, order in zip(self.lengths, self.order, strict=True):
            allowed = impostors[order].cumsum() <= impostors @ accepted
            if targets[order] @ allowed >= targets @ accepted:
                return length
        return math.inf


def row(max_error, model, trials, fixed):
    rule = StoppingRule.of(Policy(max_error=max_error), model.support)
    decisions, seconds = map(np.array, zip(*(trial.end(rule) for trial in trials), strict=True))
    is_target, accepted = fixed.is_target, decisions == "same"

    def compare(weights):
        spent = [np.average(seconds[kind], weights=weights[kind]) for kind in kinds]
        length = fixed.shortest(accepted, weights)
        return spent, length, np.mean(spent) / min(length, fixed.lengths[-1])

    def wrong(decision, is_wrong):
        shares = [np.mean(decisions[kind] == decision) for kind in (is_wrong, ~is_wrong)]
        return f"{100 * shares[0] / sum(shares):.2f}" if any(shares) else "none made"

    kinds = is_target, ~is_target
    names, speakers = np.unique([trial.speakers for trial in trials], return_inverse=True)
    draws = np.random.default_rng(0).multinomial(
        len(names), [1 / len(names)] * len(names), RESAMPLES
    )
    enrolled, tested = speakers.reshape(-1, 2).T
    weights = (draw[enrolled] * np.where(is_target, 1, draw[tested]) for draw in draws)
    resampled = [compare(one)[2] for one in weights if all(one[kind].any() for kind in kinds)]
    low, high = np.quantile(resampled, [0.025, 0.975])
    spent, length, ratio = compare(np.ones(len(trials)))
    print(
        f"| {max_error:g} | {100 * accepted[~is_target].mean():.3f} "
        f"| {100 * (~accepted)[is_target].mean():.1f} "
        f"| {wrong('same', ~is_target)} | {wrong('different', is_target)} "
        f"| {spent[0]:.1f} | {spent[1]:.1f} | {np.mean(spent):.1f} "
        f"| {f'{length:g}' if length < math.inf else f'over {fixed.lengths[-1]:g}'} "
        f"| {ratio:.2f} ({low:.2f}–{high:.2f}) |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--streams", type=int, default=2, help="at most, from each recording")
    parser.add_argument("--recordings", type=int, help="use only the first so many")
    options = parser.parse_args()
    model = brevox.load(options.model)
    recordings = [
        recording
        for recording in read_segments(options.speech / "recordings.csv")
        if float(recording.columns["seconds"]) > ENROL_SECONDS + MAX_SECONDS
    ]
    trials = list(make_trials(model, recordings[: options.recordings], options.streams))
    report(model, trials)


def report(model, trials):
    is_target = np.array([len(set(trial.speakers)) == 1 for trial in trials])
    fixed = FixedLength(trials, is_target)
    print(
        f"{is_target.sum():,} trials of the true speaker, {(~is_target).sum():,} of impostors\n\n"
        "| `--max-error` | False accepts % | False rejects % | Wrong among `same` % "
        "| Wrong among `different` % | True speaker, s | Impostor, s | Mean, s "
        f"| Fixed length, s | Ratio (95 %) |\n|{'--:|' * 10}"
    )
    for max_error in MAX_ERRORS:
        row(max_error, model, trials, fixed)


if __name__ == "__main__":
    main()
