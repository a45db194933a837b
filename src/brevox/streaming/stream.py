"""A verifier that takes audio in chunks."""

import numpy as np
from numpy.typing import ArrayLike

from brevox.core.embeddings import Embeddings
from brevox.core.errors import TooLittleSpeech
from brevox.model import Model
from brevox.model.policy import Policy
from brevox.model.verification import decide
from brevox.streaming.update import State, Update


class Stream:
    def __init__(
        self,
        model: Model,
        enrol: Embeddings,
        *,
        rate: int,
        prior: float = Policy.prior,
        max_error: float = Policy.max_error,
        max_seconds: float = 60.0,
    ) -> None:
        self._model, self._enrol, self._rate = model, enrol, rate
        self._policy, self._max_seconds = Policy(prior, max_error), max_seconds
        self._samples = np.empty(0, np.float32)
        self._latest: Update | None = None

    def feed(self, samples: ArrayLike) -> Update | None:
        """Take mono floats within ±1, or int16. Returns the latest look, if there was one."""
        if self._latest and self._latest.done:
            return None
        chunk, before = np.asarray(samples), len(self._samples)
        self._samples = np.r_[self._samples, chunk / 32768 if chunk.dtype == np.int16 else chunk]
        if len(self._samples) // self._rate == before // self._rate:
            return None
        return self._look(is_last=len(self._samples) >= self._max_seconds * self._rate)

    def finish(self) -> Update:
        """End the audio, and return the verdict."""
        return self._latest if self._latest and self._latest.done else self._look(is_last=True)

    def _look(self, *, is_last: bool) -> Update:
        model, heard = self._model, len(self._samples) / self._rate
        undecided: State = "inconclusive" if is_last else "listening"
        try:
            test = model.embed((self._samples, self._rate))
        except TooLittleSpeech as error:
            self._latest = Update(None, undecided, 0.0, heard, 0.0, 0.0, str(error), [])
            return self._latest
        comparison = model.compare(self._enrol, test)
        found = decide(comparison, model.require_support(), self._policy, model.name)
        self._latest = Update(
            found.llr,
            undecided if found.decision == "inconclusive" else found.decision,
            found.test_seconds,
            heard,
            found.threshold.same_above,
            found.threshold.different_below,
            found.threshold.reason,
            found.warnings,
        )
        return self._latest
