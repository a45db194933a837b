"""A verifier that takes audio in chunks."""

import math
from collections.abc import Iterable, Iterator

from numpy.typing import ArrayLike

from brevox.audio import Source
from brevox.core.embeddings import Embeddings
from brevox.model import Model
from brevox.model.cautions import cautions, unreachable
from brevox.model.comparison import compare, prepare_speaker
from brevox.model.policy import Policy
from brevox.streaming.looks import Look, Looks
from brevox.streaming.replay import may_be_replay
from brevox.streaming.rule import Evidence, StoppingRule, Verdict
from brevox.streaming.update import Update

MAX_SECONDS = 30.0
MAX_PAUSE_SECONDS = 10.0


class Stream:
    """One attempt to verify a speaker. It is not for several threads at once.

    `enrol` is the speaker's embeddings, a recording, or a list of recordings. The stream ends
    after `max_seconds` of audio, or `max_pause_seconds` without speech. With `stop_early` off it
    only reports the LLR as it goes, has no limits unless they are given, and ends with the
    decision of `verify`.
    """

    def __init__(
        self,
        model: Model,
        enrol: Embeddings | Source | list[Source],
        *,
        rate: int,
        prior: float = Policy.prior,
        max_error: float = Policy.max_error,
        max_seconds: float | None = None,
        max_pause_seconds: float | None = None,
        stop_early: bool = True,
        enrol_channel: int | None = None,
    ) -> None:
        if max_seconds is None:
            max_seconds = MAX_SECONDS if stop_early else math.inf
        if max_pause_seconds is None:
            max_pause_seconds = MAX_PAUSE_SECONDS if stop_early else math.inf
        self._model, self._support = model, model.require_support()
        self._max_seconds, self._stop_early = max_seconds, stop_early
        policy = Policy(prior, max_error)
        self._rule = StoppingRule.of(policy, self._support, looks_repeat=stop_early)
        self._looks = Looks(model.recipe, rate, max_seconds, max_pause_seconds)
        if not isinstance(enrol, Embeddings):
            known = enrol if isinstance(enrol, list) else [enrol]
            enrol = model.embed(*known, channel=enrol_channel)
        self._speaker = prepare_speaker(model, enrol)
        self._verdict: Update | None = None

    def feed(self, samples: ArrayLike) -> Update | None:
        """Take mono floats within ±1, or int16. Returns the latest new look, if there was one.

        Audio after the verdict is ignored.
        """
        updates = list(self._updates(self._looks.feed(samples)))
        return updates[-1] if updates else None

    def finish(self) -> Update:
        """End the audio, and return the verdict."""
        return self._verdict or list(self._updates(self._looks.finish()))[-1]

    def follow(self, chunks: Iterable[ArrayLike]) -> Iterator[Update]:
        """Every look at `chunks`, ending with the verdict. No chunk is taken after that."""
        for chunk in chunks:
            yield from self._updates(self._looks.feed(chunk))
            if self._verdict:
                return
        yield from self._updates(self._looks.finish())

    def _updates(self, looks: Iterator[Look]) -> Iterator[Update]:
        while not self._verdict and (look := next(looks, None)):
            update = self._update(look)
            if update.done:
                self._verdict = update
            yield update

    def _update(self, look: Look) -> Update:
        llr, warnings, thresholds = None, [], self._rule.thresholds
        if look.test is None:
            verdict = Verdict("inconclusive", "There was too little speech; check the microphone.")
        else:
            comparison = compare(self._model, self._speaker, look.test)
            llr, warnings = comparison.llr, list(cautions(comparison, self._support))
            if warning := unreachable(thresholds, self._support.bounds).get("same"):
                warnings.append(warning)
            suspect = may_be_replay(self._support, self._speaker.embeddings, look.test).any()
            evidence = Evidence(
                llr,
                look.speech_seconds,
                0.0 if look.ending else self._max_seconds - look.audio_seconds,
                comparison.enrol_familiarity,
                comparison.test_familiarity,
                bool(suspect) and not comparison.test_is_enrolled,
            )
            verdict = self._rule.judge(evidence)
        if not (look.ending or self._stop_early):
            verdict = Verdict("listening", "Listening to the end.")
        ended = f"{look.ending}. " if look.ending and verdict.decision == "inconclusive" else ""
        return Update(
            llr=llr,
            decision=verdict.decision,
            speech_seconds=look.speech_seconds,
            audio_seconds=look.audio_seconds,
            same_above=thresholds.same_above,
            different_below=thresholds.different_below,
            reason=ended + verdict.reason,
            warnings=warnings,
        )
