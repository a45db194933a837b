"""What may be kept under a name: distinct recordings of speech that sound like one person."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import InputError
from brevox.model import Model
from brevox.model.agreement import find_disagreement
from brevox.model.cautions import is_familiar
from brevox.model.parties import Parties, _distinct
from brevox.store.errors import ContradictingRecording
from brevox.store.records import Voices, unpack
from brevox.store.sketches import sketch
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


def admit(model: Model, proposals: Sequence[Proposal], *, force: bool) -> list[Content]:
    """What to keep for each proposal. The first that fails a check raises, unless forced."""
    for proposal in proposals:
        check_count(proposal.name, len(proposal.earlier) + len(proposal.recordings))
    offered = [[*proposal.earlier, *proposal.recordings] for proposal in proposals]
    voices = Voices.unpack(offered)
    if force:
        check_scorable(model, voices)
    else:
        recordings = model.prepare(voices.embeddings)
        for proposal, rows in zip(proposals, voices.members, strict=True):
            _check(model, proposal, recordings, rows)
    kept = [_without_repeats(model, recordings) for recordings in offered]
    if repeats := len(voices.embeddings) - sum(map(len, kept)):
        log.warning(
            "Warning: %d recording(s) repeat the audio of another, and were left out.", repeats
        )
        voices = Voices.unpack(kept)
    seconds = voices.embeddings.qualities.seconds
    return [
        Content(recordings, float(seconds[rows].sum()), direction.tobytes())
        for recordings, rows, direction in zip(
            kept, voices.members, sketch(model, voices), strict=True
        )
    ]


def check_scorable(model: Model, voices: Voices) -> None:
    """Refuses embeddings that lack a quality that the model needs."""
    model.prepare(voices.embeddings[:1])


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
    rows = _distinct(unpack(recordings), model.require_support())
    return [recordings[row] for row in np.sort(rows)]
