"""Checking the two corpora of a study, and sampling them for a quick one."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from brevox.audio.decode import decode
from brevox.core.errors import BrevoxError, InputError
from brevox.core.parallel import parallel_map
from brevox.core.segment import Segment
from brevox.formats.text import some
from brevox.metrics.intervals import MIN_SPEAKERS
from brevox.training.copies import seeded

_QUICK_SECONDS = 80
_QUICK_SESSIONS_EACH = 3


def check_corpora(train: Sequence[Segment], evaluation: Sequence[Segment]) -> None:
    for name, segments in (("TRAIN", train), ("EVAL", evaluation)):
        if unlabelled := [segment.id for segment in segments if not segment.speaker]:
            raise InputError(
                f"{unlabelled[0]} in {name} has no speaker; use a folder for each speaker, "
                "or a manifest with a `speaker` column"
            )
    if shared := sessions_by_speaker(train).keys() & sessions_by_speaker(evaluation).keys():
        raise InputError(
            f"{len(shared)} speaker(s) are in both TRAIN and EVAL ({some(sorted(shared), 5)}), "
            "which would flatter every result; remove them from one, or rename other people"
        )
    for name, segments in (("TRAIN", train), ("EVAL", evaluation)):
        repeated = sum(len(sessions) > 1 for sessions in sessions_by_speaker(segments).values())
        if repeated < MIN_SPEAKERS:
            raise InputError(
                f"{name} has {repeated} speaker(s) with two or more sessions, and a study needs "
                f"{MIN_SPEAKERS}; add recordings made on other occasions"
            )


def quick_sample(segments: Sequence[Segment], count: int, seed: int) -> list[Segment]:
    """The starts of about `count` recordings, preferring speakers who can give target trials."""
    speakers = sessions_by_speaker(segments)
    order = sorted(speakers, key=lambda s: (len(speakers[s]) < 2, seeded(seed, s).random()))
    chosen: list[Segment] = []
    for speaker in order:
        if len(chosen) < count:
            chosen += list(speakers[speaker].values())[:_QUICK_SESSIONS_EACH]
    return list(parallel_map(_head, chosen))


def _head(segment: Segment) -> Segment:
    limit = segment.start + _QUICK_SECONDS
    if segment.end is not None:
        return replace(segment, end=min(segment.end, limit))
    # Headers can lie about a file's length, and a segment that passes its end is refused.
    seconds = 0.0
    with suppress(BrevoxError):  # The analysis names unreadable files.
        for block in decode(segment.source()):
            seconds += block.samples.shape[1] / block.rate
            if seconds > limit:
                return replace(segment, end=limit)
    return segment


def sessions_by_speaker(segments: Sequence[Segment]) -> dict[str, dict[str, Segment]]:
    """The first segment of each session of each speaker."""
    speakers: dict[str, dict[str, Segment]] = defaultdict(dict)
    for segment in segments:
        speakers[segment.speaker or ""].setdefault(segment.session, segment)
    return speakers
