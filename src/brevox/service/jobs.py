"""All that a worker process does: each method is one call on the library."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias, TypeVar

import numpy as np

from brevox.core.errors import TooLittleSpeech
from brevox.extractors.probe import probe_signal
from brevox.model import Verification
from brevox.model.policy import Policy
from brevox.service.recordings import Opened, Upload, open_uploads
from brevox.service.settings import Limits
from brevox.store import Claim, Enrolled, Identification, Mode, SpeakerStore, UnknownSpeaker
from brevox.streaming import Stream

Answer: TypeAlias = dict[str, Any]
Result = TypeVar("Result", Verification, Identification, Enrolled)

_PROBE_RATE = 16000


class Jobs:
    def __init__(self, store: SpeakerStore, limits: Limits) -> None:
        self.store, self._limits = store, limits
        self._streams: dict[int, tuple[str, Stream]] = {}

    def warm_up(self) -> None:
        """A model prepares much on first use, which the first caller should not wait for."""
        probe = probe_signal(_PROBE_RATE), _PROBE_RATE
        with suppress(TooLittleSpeech):
            self.store.model.verify(probe, probe)

    def describe(self) -> Answer:
        return {"model": self.store.model.name, "speakers": self.store.count()}

    def verify_files(
        self, uploads: list[Upload], policy: Policy, channel: int | None, enrol_channel: int | None
    ) -> Answer:
        (*enrol, test), warnings = self._open(uploads)
        result = self.store.model.verify(
            enrol, test, channel=channel, enrol_channel=enrol_channel, **vars(policy)
        )
        return _warned(result, *warnings).as_dict()

    def verify_speakers(
        self, claims: list[tuple[str, Upload, Policy]], channel: int | None
    ) -> list[Answer]:
        """Together they may hold no more audio than one request."""
        names, tests, policies = zip(*claims, strict=True)
        sources, warnings = self._open(list(tests))
        results = self.store.verify_each(
            list(map(Claim, names, sources, policies)), channel=channel
        )
        return [result.as_dict() for result in map(_warned, results, warnings)]

    def identify(
        self, audio: Upload, prior: float, max_error: float, top: int, channel: int | None
    ) -> Identification:
        [source], warnings = self._open([audio])
        found = self.store.identify(
            source, prior=prior, max_error=max_error, top=top, channel=channel
        )
        return _warned(found, *warnings)

    def enrol(
        self, name: str, uploads: list[Upload], mode: Mode, force: bool, channel: int | None
    ) -> Answer:
        sources, warnings = self._open(uploads)
        enrolled = self.store.enrol(name, *sources, mode=mode, force=force, channel=channel)
        return _warned(enrolled, *warnings).as_dict()

    def speakers(self, limit: int, offset: int) -> Answer:
        listed = [speaker.as_dict() for speaker in self.store.speakers(limit, offset)]
        return {"speakers": listed, "total": self.store.count()}

    def look_up(self, name: str) -> Answer:
        try:
            return {"speakers": [self.store.speaker(name).as_dict()], "total": 1}
        except UnknownSpeaker:
            return {"speakers": [], "total": 0}

    def remove(self, name: str) -> None:
        self.store.remove(name)

    def open_stream(self, key: int, name: str, settings: dict[str, Any]) -> None:
        self._streams[key] = name, Stream(self.store.model, self.store.enrolment(name), **settings)

    def feed_stream(self, key: int, pcm: bytes, dtype: str, *, is_last: bool) -> Answer | None:
        name, stream = self._streams[key]
        update = stream.feed(np.frombuffer(pcm, dtype)) if pcm else None
        if is_last:
            update = stream.finish()
        if update and update.done:
            # Someone who was removed meanwhile must not get in.
            self.store.speaker(name)
        return update.as_dict() if update else None

    def close_stream(self, key: int) -> None:
        self._streams.pop(key, None)

    def _open(self, uploads: list[Upload]) -> Opened:
        return open_uploads(uploads, self._limits.audio_seconds)


def _warned(result: Result, *warnings: list[str]) -> Result:
    return replace(result, warnings=[*chain(*warnings), *result.warnings])
