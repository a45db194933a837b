"""Recordings and their copies, analysed once and kept on disk."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import msgspec
import numpy as np

from brevox.audio import Piece, Span, read_spans
from brevox.core.arrays import Array, half_precision
from brevox.core.errors import BrevoxError, InputError
from brevox.core.file_tasks import FileTask, by_file, file_tasks
from brevox.core.progress import track
from brevox.core.segment import Segment
from brevox.core.tasks import spread
from brevox.features import Analyser
from brevox.formats.model_file import array_checksum
from brevox.recipe.plan import Copies, Plan
from brevox.training.budget import most_copied, precedence
from brevox.training.copies import CLEAN, Copier, seeded
from brevox.training.folds import assign_folds, impostor_groups
from brevox.training.workspace import Workspace, fingerprint

log = logging.getLogger(__name__)

_STORED = np.dtype(np.float16)
# A longer recording becomes several takes, since each is held whole in memory.
_TAKE_SECONDS = 600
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
    checksum: int


class _Shard(msgspec.Struct):
    takes: list[Take]
    refusals: list[str]


@dataclass(frozen=True)
class Bundle:
    """A few takes, with all that a worker needs to read them."""

    takes: Sequence[Take]
    names: list[str]
    """The id of each take's segment."""
    analyser: Analyser
    min_speech_seconds: float
    workspace: Workspace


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

    def frames(self, take: Take) -> Array:
        return read_frames(take, self.analyser, self.workspace)

    def bundle(self, takes: Sequence[Take]) -> Bundle:
        names = [self.segments[take.segment].id for take in takes]
        return Bundle(takes, names, self.analyser, self.min_speech_seconds, self.workspace)

    def takes_by_fold(self) -> dict[int, list[Take]]:
        ordered = sorted(self.takes, key=self._fold)
        return {fold: list(takes) for fold, takes in groupby(ordered, self._fold)}

    def _fold(self, take: Take) -> int:
        return int(self.folds[take.segment])


def read_frames(take: Take, analyser: Analyser, workspace: Workspace) -> Array:
    width = analyser.width
    path, offset = workspace.folder / take.shard, take.start * width * _STORED.itemsize
    values = np.fromfile(path, _STORED, (take.stop - take.start) * width, offset=offset)
    return values.reshape(-1, width)


@dataclass(frozen=True)
class _Analysis:
    analyser: Analyser
    copier: Copier
    workspace: Workspace
    min_speech_seconds: float
    max_seconds: float | None


@dataclass(frozen=True)
class _ShardTask:
    name: str
    files: FileTask
    companies: dict[int, str]
    """For each segment that gets copies, those with whom it shares channels."""


def analyse_corpus(
    segments: Sequence[Segment],
    analyser: Analyser,
    plan: Plan,
    workspace: Workspace,
    min_speech_seconds: float,
    max_seconds: float | None = None,
) -> Corpus:
    """Decode each file once. Unusable recordings are named in the log and left out.

    `max_seconds` uses only that much of each recording's start.
    """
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
    is_copied = precedence(segments, plan.seed) < most_copied(plan.copies)
    if not is_copied.all() and plan.copies != Copies():
        log.info("The corpus is large, so %d recordings get copies", is_copied.sum())
        key = fingerprint(key, is_copied)
    corpus = Corpus(segments, folds, groups, analyser, min_speech_seconds, [], workspace, key)
    rate = analyser.framing.sample_rate
    needs_babble = plan.copies.degraded + plan.copies.shared > 0
    copier = Copier(plan, rate, _babble(segments, rate, plan.seed) if needs_babble else [])
    analysis = _Analysis(analyser, copier, workspace, min_speech_seconds, max_seconds)

    copied = set(np.flatnonzero(is_copied & (plan.copies != Copies())).tolist())

    def companies(task: FileTask) -> dict[int, str]:
        rows = (row for file in task for row in file if row in copied)
        return {row: f"{folds[row]} {groups[row]}" for row in rows}

    tasks = [
        _ShardTask(f"frames-{key}-{number}", task, companies(task))
        for number, task in enumerate(file_tasks(segments, copied))
    ]
    for done in track(spread(partial(_shard, analysis), tasks), "Analysing audio", len(tasks)):
        corpus.takes.extend(done.takes)
        for refusal in done.refusals:
            log.warning("left out %s", refusal)
    if not corpus.takes:
        raise InputError("none of the recordings holds usable speech")
    return corpus


def _shard(analysis: _Analysis, task: _ShardTask) -> _Shard:
    analyser, workspace = analysis.analyser, analysis.workspace

    def is_whole(shard: _Shard) -> bool:
        try:
            return all(
                array_checksum(read_frames(take, analyser, workspace)) == take.checksum
                for take in shard.takes
            )
        except (FileNotFoundError, ValueError):
            return False

    return workspace.remember(task.name, _Shard, lambda: _write_shard(analysis, task), is_whole)


def _write_shard(analysis: _Analysis, task: _ShardTask) -> _Shard:
    """Frames go straight to disk, since one file's copies can outgrow memory."""
    shard, name, length = _Shard([], []), f"{task.name}.raw", 0
    with analysis.workspace.writing(name) as stream:
        for segments in task.files:
            takes, speech = [], dict.fromkeys(segments, 0.0)
            try:
                for row, speed, channel, frames in _analyse_file(
                    analysis, segments, task.companies
                ):
                    seconds = analysis.analyser.speech(frames).seconds
                    if seconds >= analysis.min_speech_seconds:
                        start, length = length, length + len(frames)
                        place = name, start, length, array_checksum(frames)
                        takes.append(Take(row, speed, channel, seconds, *place))
                        stream.write(frames.data)
                    if (speed, channel) == (1, CLEAN):
                        speech[row] = max(speech[row], seconds)
            except InputError as error:
                shard.refusals.append(str(error))
            else:
                shard.takes.extend(takes)
                shard.refusals.extend(
                    f"{segments[row].id}: only {seconds:.2f} s of speech"
                    for row, seconds in speech.items()
                    if seconds < analysis.min_speech_seconds
                )
    return shard


def _analyse_file(
    analysis: _Analysis, file: dict[int, Segment], companies: dict[int, str]
) -> Iterator[tuple[int, float, int, Array]]:
    """(segment, speed, channel number, frames) of each segment of one file and its copies."""
    rows, segments = list(file), list(file.values())
    analyser, copier, shift = analysis.analyser, analysis.copier, analysis.analyser.framing.shift
    limit = round(copier.plan.copies.max_seconds * copier.rate)
    heads: dict[int, list[Array]] = defaultdict(list)
    waiting = {span for span, row in enumerate(rows) if row in companies}

    def keeping_heads() -> Iterator[Piece]:
        spans = [Span.of(segment) for segment in segments]
        pieces = analyser.read(segments[0].source(), spans)
        if analysis.max_seconds is not None:
            pieces = _starts(pieces, len(spans), round(analysis.max_seconds * copier.rate))
        for piece in _in_takes(pieces, _TAKE_SECONDS * copier.rate):
            if piece.span in waiting and sum(map(len, heads[piece.span])) < limit:
                heads[piece.span].append(piece.samples)
            yield piece

    for span, frames in analyser.analyse_pieces(keeping_heads()):
        row = rows[span]
        yield row, 1.0, CLEAN, half_precision(frames)
        if span not in waiting:
            continue
        waiting.remove(span)
        head = np.concatenate(heads.pop(span))[:limit]
        # A copy of silence would be mere noise under a speaker's name.
        if analyser.speech(frames[: len(head) // shift]).seconds > 0:
            for speed, channel, samples in copier.copies(head, segments[span].id, companies[row]):
                yield row, speed, channel, half_precision(analyser.analyse(samples))


def _in_takes(pieces: Iterator[Piece], length: int) -> Iterator[Piece]:
    """Each span ends, and starts again, whenever it has passed `length` samples."""
    lengths = Counter[int]()
    for span, samples, is_last in pieces:
        lengths[span] += len(samples)
        if is_last := is_last or lengths[span] > length:
            del lengths[span]
        yield Piece(span, samples, is_last)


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
