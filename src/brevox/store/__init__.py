"""Enrolled speakers in one SQLite file: verify a claimed name, or find who is speaking."""

from brevox.store.enrolling import Enrolled, Mode
from brevox.store.errors import (
    ContradictingRecording,
    SpeakerExists,
    StoreBusy,
    StoreError,
    StoreFull,
    UnknownSpeaker,
)
from brevox.store.identification import Candidate, Identification
from brevox.store.store import Claim, SpeakerStore, default_path, open_store
from brevox.store.tables import Speaker

__all__ = [
    "Candidate",
    "Claim",
    "ContradictingRecording",
    "Enrolled",
    "Identification",
    "Mode",
    "Speaker",
    "SpeakerExists",
    "SpeakerStore",
    "StoreBusy",
    "StoreError",
    "StoreFull",
    "UnknownSpeaker",
    "default_path",
    "open_store",
]
