"""What may be kept under a name: distinct recordings of speech that sound like one person."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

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

log = logging.getLogger(__name__)

MOST_RECORDINGS = 200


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


def admit(scoring: Scoring, proposals: Sequence[Proposal], *, force: bool) -> list[Content]:
    """What to keep for each proposal. The first that fails a check raises, unless forced."""
    offered = [len(proposal.earlier) + len(proposal.recordings) for proposal in proposals]
    for proposal, recordings in zip(proposals, offered, strict=True):
        check_count(proposal.name, recordings)
    parts = blocks(len(proposals), BATCH_SPEAKERS)
    batches = track(parts, "Enrolling", len(parts)) if len(parts) > 1 else parts
    contents = [kept for part in batches for kept in _admit_batch(scoring, proposals[part], force)]
    if repeats := sum(offered) - sum(len(content.recordings) for content in contents):
        log.warning(
            "Warning: %d recording(s) repeat the audio of another, and were left out.", repeats
        )
    return contents


def _admit_batch(scoring: Scoring, proposals: Sequence[Proposal], force: bool) -> list[Content]:
    model = scoring.model
    offered = [[*proposal.earlier, *proposal.recordings] for proposal in proposals]
    voices = scoring.unpack(offered)
    if not force:
        parties = model.prepare(voices.embeddings)
        for proposal, rows in zip(proposals, voices.members, strict=True):
            _check(model, proposal, parties, rows)
    kept = [_without_repeats(model, recordings) for recordings in offered]
    voices = Voices.unpack(kept)
    seconds = [float(voices.embeddings.qualities.seconds[rows].sum()) for rows in voices.members]
    return list(map(Content, kept, seconds, scoring.sketches(voices)))


def _check(model: Model, proposal: Proposal, recordings: Parties, rows: Array) -> None:
    settled = len(proposal.earlier)
    for label, row in zip(proposal.labels, rows[settled:], strict=True):
        if not is_familiar(recordings.familiarity[row]):
            raise InputError(
                f"{label} is unlike the speech that the model was trained on, so {proposal.name!r} "
                "could never be matched; record one person talking, with no music or effects"
            )
    if found := find_disagreement(model, recordings, rows, settled):
        apart = ", ".join(proposal.labels[position - settled] for position in found.apart[:3])
        raise ContradictingRecording(
            f"{apart} sounds like another person than the {'earlier' if settled else 'other'} "
            f"recordings of {proposal.name!r} (LLR {found.llr:.1f}), so nothing was enrolled; "
            "if you know that it is the same person, force it (--force)"
        )


def _without_repeats(model: Model, recordings: list[bytes]) -> list[bytes]:
    if len(recordings) == 1:
        return recordings
    rows = distinct_rows(unpack(recordings), model.require_support())
    return [recordings[row] for row in np.sort(rows)]
