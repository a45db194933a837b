"""The store's refusals. An `InputError` lies in the request, and a `StoreError` in the file."""

from brevox.core.errors import BrevoxError, InputError


class UnknownSpeaker(InputError):
    """Nobody is enrolled under this name."""


class SpeakerExists(InputError):
    """The name is taken, and the request neither adds to it nor replaces it."""


class ContradictingRecording(InputError):
    """The recordings for one name sound like more than one person."""


class StoreError(BrevoxError):
    """The file is missing, damaged, of a newer format or out of reach."""


class StoreFull(StoreError):
    """The disk has no room for the change, which was not made."""


class StoreBusy(StoreError):
    """Another process held the store for too long. The request may be repeated."""
