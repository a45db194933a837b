"""What may be kept under a name: distinct recordings of speech that sound like one person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.core.parallel import blocks
from brevox.core.progress import track
from brevox.model import Model
from brevox.model.agreement import find_disagreement
from brevox.model.cautions import is_familiar
from brevox.model.parties import Parties, distinct_rows
from brevox.store.errors import ContradictingRecording
from brevox.store.records import Voices, unpack
from brevox.store.scoring import BATCH_SPEAKERS, Scoring
from brevox.store.tables import Content

MOST_RECORDINGS = 200

Doubts: TypeAlias = Literal["refuse", "warn", "ignore"]
"""What becomes of recordings that are unlike speech, or that sound like several people."""


@dataclass(frozen=True)
class Proposal:
    name: str
    recordings: list[bytes]
    labels: list[str]
    """What messages call each recording."""
    earlier: Sequence[bytes] = ()
    """Those that the name already has, and keeps."""


def check_count(name: str, recordings: int) -> None:
    if recordings > MOST_RECORDINGS:
        raise InputError(
            f"{name!r} would have {recordings} recordings, and a name may have {MOST_RECORDINGS}; "
            "give fewer, longer ones, replacing any earlier ones"
        )


@dataclass(frozen=True)
class Admitted:
    content: Content
    warnings: list[str]


def admit(scoring: Scoring, proposals: Sequence[Proposal], doubts: Doubts) -> list[Admitted]:
    """What to keep for each proposal."""
    for proposal in proposals:
        check_count(proposal.name, len(proposal.earlier) + len(proposal.recordings))
    parts = blocks(len(proposals), BATCH_SPEAKERS)
    batches = track(parts, "Enrolling", len(parts)) if len(parts) > 1 else parts
    return [kept for part in batches for kept in _admit_batch(scoring, proposals[part], doubts)]


def _admit_batch(scoring: Scoring, proposals: Sequence[Proposal], doubts: Doubts) -> list[Admitted]:
    model = scoring.model
    offered = [[*proposal.earlier, *proposal.recordings] for proposal in proposals]
    voices = scoring.unpack(offered)
    warnings: list[list[str]] = [[] for _ in proposals]
    if doubts != "ignore":
        parties = model.prepare(voices.embeddings)
        for proposal, rows, noted in zip(proposals, voices.members, warnings, strict=True):
            noted += _check(model, proposal, parties, rows, force=doubts == "warn")
    kept = [_without_repeats(model, recordings) for recordings in offered]
    for given, distinct, noted in zip(offered, kept, warnings, strict=True):
        if repeats := len(given) - len(distinct):
            noted.append(f"{repeats} recording(s) repeat the audio of another, and were left out.")
    voices = Voices.unpack(kept)
    seconds = [float(voices.embeddings.qualities.seconds[rows].sum()) for rows in voices.members]
    return list(map(Admitted, map(Content, kept, seconds, scoring.sketches(voices)), warnings))


def _check(
    model: Model, proposal: Proposal, recordings: Parties, rows: Array, *, force: bool
) -> Iterator[str]:
    """Raises at the first doubt, or with `force` yields each as a warning."""
    settled = len(proposal.earlier)
    for label, row in zip(proposal.labels, rows[settled:], strict=True):
        if not is_familiar(recordings.familiarity[row]):
            doubt = (
                f"{label} is unlike the speech that the model was trained on, so {proposal.name!r} "
                "could never be matched; record one person talking, with no music or effects"
            )
            if not force:
                raise InputError(doubt)
            yield f"{doubt}."
    if found := find_disagreement(model, recordings, rows, settled):
        apart = ", ".join(proposal.labels[position - settled] for position in found.apart[:3])
        doubt = (
            f"{apart} sounds like another person than the {'earlier' if settled else 'other'} "
            f"recordings of {proposal.name!r} (LLR {found.llr:.1f})"
        )
        if not force:
            raise ContradictingRecording(
                f"{doubt}, so nothing was enrolled; "
                "if you know that it is the same person, force it (--force)"
            )
        yield f"{doubt}. If it is, either person may pass."


def _without_repeats(model: Model, recordings: list[bytes]) -> list[bytes]:
    if len(recordings) == 1:
        return recordings
    rows = distinct_rows(unpack(recordings), model.require_support())
    return [recordings[row] for row in np.sort(rows)]
