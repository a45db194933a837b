"""Recordings and their copies, analysed once and kept on disk."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import msgspec
import numpy as np

from brevox.audio import Piece, Span, read_spans
from brevox.core.arrays import Array
from brevox.core.errors import BrevoxError, InputError
from brevox.core.files import write_atomically
from brevox.core.parallel import parallel_map
from brevox.core.progress import track
from brevox.core.segment import Segment, by_file, group_files
from brevox.features import Analyser
from brevox.recipe.plan import Plan
from brevox.training.copies import CLEAN, Copier, seeded
from brevox.training.folds import assign_folds, impostor_groups
from brevox.training.workspace import Workspace, fingerprint

log = logging.getLogger(__name__)

_STORED = np.dtype("<f2")
_BABBLE_VOICES, _BABBLE_SECONDS = 24, 10


class Take(msgspec.Struct, frozen=True):
    """A recording or one of its copies: rows `start` to `stop` of a shard."""

    segment: int
    speed: float
    channel: int
    speech_seconds: float
    shard: str
    start: int
    stop: int


class _Shard(msgspec.Struct):
    takes: list[Take]
    refusals: list[str]


@dataclass(frozen=True)
class Corpus:
    segments: Sequence[Segment]
    folds: Array
    groups: Array
    """The fold and the impostor group of each segment."""
    analyser: Analyser
    min_speech_seconds: float
    takes: list[Take]
    workspace: Workspace
    key: str
    max_seconds: float | None = None
    """If given, only this much of each recording's start is used."""

    def frames(self, take: Take) -> Array:
        width = self.analyser.width
        path, offset = self.workspace.folder / take.shard, take.start * width * _STORED.itemsize
        values = np.fromfile(path, _STORED, (take.stop - take.start) * width, offset=offset)
        return values.reshape(-1, width)

    def takes_by_fold(self) -> dict[int, list[Take]]:
        ordered = sorted(self.takes, key=self._fold)
        return {fold: list(takes) for fold, takes in groupby(ordered, self._fold)}

    def _fold(self, take: Take) -> int:
        return int(self.folds[take.segment])


def analyse_corpus(
    segments: Sequence[Segment],
    analyser: Analyser,
    plan: Plan,
    workspace: Workspace,
    min_speech_seconds: float,
    max_seconds: float | None = None,
) -> Corpus:
    """Decode each file once. Unusable recordings are named in the log and left out."""
    groups = impostor_groups(segments, plan.impostors_match)
    speakers = np.array([segment.speaker or segment.session for segment in segments])
    sessions = np.array([segment.session for segment in segments])
    folds = assign_folds(speakers, sessions, groups, plan.folds, plan.seed)
    files = by_file(segments)
    key = fingerprint(
        [(s.id, str(s.path.resolve()), s.start, s.end, s.channel) for s in segments],
        [segments[rows[0]].revision() for rows in files.values()],
        (folds, groups.tolist(), plan.copies, plan.seed, min_speech_seconds),
        analyser.settings,
    )
    if max_seconds is not None:
        key = fingerprint(key, max_seconds)
    corpus = Corpus(
        segments, folds, groups, analyser, min_speech_seconds, [], workspace, key, max_seconds
    )
    rate = analyser.framing.sample_rate
    needs_babble = plan.copies.degraded + plan.copies.shared > 0
    copier = Copier(plan, rate, _babble(segments, rate, plan.seed) if needs_babble else [])

    def shard(numbered: tuple[int, list[list[int]]]) -> _Shard:
        name = f"frames-{key}-{numbered[0]}"
        return workspace.remember(
            name, _Shard, lambda: _write_shard(corpus, copier, f"{name}.raw", numbered[1])
        )

    shards = [list(group.values()) for group in group_files(files)]
    for done in track(parallel_map(shard, enumerate(shards)), "Analysing audio", len(shards)):
        corpus.takes.extend(done.takes)
        for refusal in done.refusals:
            log.warning("left out %s", refusal)
    if not corpus.takes:
        raise InputError("none of the recordings holds usable speech")
    return corpus


def _write_shard(corpus: Corpus, copier: Copier, name: str, files: list[list[int]]) -> _Shard:
    shard, analyses, length = _Shard([], []), [], 0
    for rows in files:
        try:
            versions = list(_analyse_file(corpus, copier, rows))
        except BrevoxError as error:
            shard.refusals.append(str(error))
            continue
        for row, speed, channel, frames in versions:
            seconds = corpus.analyser.speech(frames).seconds
            if seconds >= corpus.min_speech_seconds:
                start, length = length, length + len(frames)
                shard.takes.append(Take(row, speed, channel, seconds, name, start, length))
                analyses.append(frames)
            elif (speed, channel) == (1, CLEAN):
                shard.refusals.append(f"{corpus.segments[row].id}: only {seconds:.2f} s of speech")
    if analyses:
        with write_atomically(corpus.workspace.folder / name) as stream:
            stream.writelines(frames.tobytes() for frames in analyses)
    return shard


def _analyse_file(
    corpus: Corpus, copier: Copier, rows: list[int]
) -> Iterator[tuple[int, float, int, Array]]:
    """(segment, speed, channel number, frames) of each segment of one file and its copies."""
    segments, analyser = [corpus.segments[row] for row in rows], corpus.analyser
    limit = round(copier.plan.copies.max_seconds * copier.rate)
    heads: dict[int, list[Array]] = defaultdict(list)

    def keeping_heads() -> Iterator[Piece]:
        spans = [Span.of(segment) for segment in segments]
        pieces = analyser.read(segments[0].source(), spans)
        if corpus.max_seconds is not None:
            pieces = _starts(pieces, len(spans), round(corpus.max_seconds * copier.rate))
        for piece in pieces:
            if sum(map(len, heads[piece.span])) < limit:
                heads[piece.span].append(piece.samples)
            yield piece

    for span, frames in analyser.analyse_pieces(keeping_heads()):
        row, head = rows[span], np.concatenate(heads.pop(span))[:limit]
        yield row, 1.0, CLEAN, frames.astype(_STORED)
        # A copy of silence would be mere noise under a speaker's name.
        if analyser.speech(frames[: len(head) // analyser.framing.shift]).seconds > 0:
            company = f"{corpus.folds[row]} {corpus.groups[row]}"
            for speed, channel, samples in copier.copies(head, segments[span].id, company):
                yield row, speed, channel, analyser.analyse(samples).astype(_STORED)


def _starts(pieces: Iterator[Piece], spans: int, length: int) -> Iterator[Piece]:
    """The first `length` samples of each span. Decoding stops once all have theirs."""
    room = dict.fromkeys(range(spans), length)
    for span, samples, is_last in pieces:
        if span in room:
            is_last = is_last or len(samples) >= room[span]
            yield Piece(span, samples[: room[span]], is_last)
            room[span] -= len(samples)
            if is_last:
                del room[span]
        if not room:
            return


def _babble(segments: Sequence[Segment], rate: int, seed: int) -> list[Array]:
    voices = []
    for row in seeded(seed, "babble").permutation(len(segments))[:_BABBLE_VOICES]:
        segment = segments[row]
        voice = np.empty(0, np.float32)
        try:
            pieces = read_spans(segment.source(), rate, [Span.of(segment)])
            while len(voice) < _BABBLE_SECONDS * rate and (piece := next(pieces, None)):
                voice = np.concatenate([voice, piece.samples])
        except BrevoxError:
            continue  # Its own shard reports it.
        if voice.any():
            voices.append(voice)
    return voices
