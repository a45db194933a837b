"""How often each speaker's voice may be tried.

Every scored attempt counts, even one that says `same`: callers choose the thresholds, and each
LLR helps an impostor to the next try. A refused attempt does not count, so a lock-out never
outlasts the window. Only the event loop calls this, so it needs no lock.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from brevox.service.refusals import Refusal


@dataclass(slots=True, eq=False)
class Attempt:
    expires: float
    speaker: str


class Attempts:
    def __init__(
        self, limit: int, seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._limit, self._seconds, self._clock = limit, seconds, clock
        self._recent: deque[Attempt] = deque()
        self._counts: Counter[str] = Counter()

    def is_locked(self, speaker: str) -> bool:
        now = self._clock()
        while self._recent and self._recent[0].expires <= now:
            self._uncount(self._recent.popleft())
        return self._counts[speaker] >= self._limit

    def spend(self, speaker: str) -> Attempt:
        """Call this before the work, so that racing requests cannot pass the limit together."""
        if self.is_locked(speaker):
            oldest = next(one for one in self._recent if one.speaker == speaker)
            wait = max(1, math.ceil(oldest.expires - self._clock()))
            raise Refusal(
                "too_many_attempts",
                f"this speaker has been tried {self._limit} times in {self._seconds:g} s; "
                f"wait {wait} s, or clear the speaker's attempts",
                wait,
            )
        attempt = Attempt(self._clock() + self._seconds, speaker)
        self._recent.append(attempt)
        self._counts[speaker] += 1
        return attempt

    def refund(self, attempt: Attempt) -> None:
        """For an attempt that told the caller nothing about the voice."""
        for back, one in enumerate(reversed(self._recent), 1):
            if one is attempt:
                del self._recent[-back]
                self._uncount(attempt)
                return

    def clear(self, speaker: str) -> None:
        if self._counts.pop(speaker, 0):
            self._recent = deque(one for one in self._recent if one.speaker != speaker)

    def _uncount(self, attempt: Attempt) -> None:
        self._counts[attempt.speaker] -= 1
        if not self._counts[attempt.speaker]:
            del self._counts[attempt.speaker]
