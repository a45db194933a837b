"""The speakers who were verified last, kept prepared."""

import threading
from collections import OrderedDict

from brevox.model.comparison import KnownSpeaker
from brevox.store.tables import Entry

MOST_RECORDINGS = 4096


class RecentSpeakers:
    """Holds one revision of each speaker, and drops the least recently used first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: OrderedDict[int, tuple[Entry, KnownSpeaker]] = OrderedDict()
        self._recordings = 0

    def get(self, entry: Entry) -> KnownSpeaker | None:
        with self._lock:
            held = self._held.get(entry.id)
            if held is None or held[0] != entry:
                return None
            self._held.move_to_end(entry.id)
            return held[1]

    def put(self, entry: Entry, speaker: KnownSpeaker) -> None:
        with self._lock:
            self._drop(entry.id)
            self._held[entry.id] = entry, speaker
            self._recordings += len(speaker.embeddings)
            while self._recordings > MOST_RECORDINGS:
                self._drop(next(iter(self._held)))

    def forget(self, entry: Entry) -> None:
        with self._lock:
            self._drop(entry.id)

    def _drop(self, speaker: int) -> None:
        if held := self._held.pop(speaker, None):
            self._recordings -= len(held[1].embeddings)
