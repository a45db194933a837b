"""A worker process: jobs arrive on standard input, and it ends when that closes."""

import gc
import logging
import os
import pickle
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from brevox.core.errors import BrevoxError, TooLittleSpeech, UnreadableAudio
from brevox.service.jobs import Jobs
from brevox.service.refusals import Cause, Refusal, internal_error, locate
from brevox.store import (
    ContradictingRecording,
    SpeakerExists,
    StoreBusy,
    StoreError,
    StoreFull,
    UnknownSpeaker,
    open_store,
)

LENGTH_BYTES = 8

_CAUSES: dict[type, Cause] = {
    UnknownSpeaker: "unknown_speaker",
    SpeakerExists: "speaker_exists",
    ContradictingRecording: "contradicting_recording",
    UnreadableAudio: "unreadable_audio",
    TooLittleSpeech: "too_little_speech",
    StoreFull: "store_full",
    StoreBusy: "store_busy",
    StoreError: "store_failed",
    BrevoxError: "bad_input",
}
_OPTIONS_AS_FIELDS = {
    "(--add)": "(mode=add)",
    "(--replace)": "(mode=replace)",
    "(--force)": "(force=true)",
}


def framed(message: object) -> tuple[bytes, bytes]:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(content).to_bytes(LENGTH_BYTES), content


def main() -> None:
    # A signal to the whole group must leave the service time to finish its requests.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # The library's warnings are for a person at a terminal, and may name speakers.
    logging.getLogger().addHandler(logging.NullHandler())
    # Whatever a library prints must not land among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # Windows reports a broken pipe as an invalid argument.
    with suppress(OSError), replies:
        for reply in _replies(_messages(sys.stdin.buffer)):
            replies.writelines(framed(reply))
            replies.flush()


def _messages(stream: BinaryIO) -> Iterator[Any]:
    while size := int.from_bytes(stream.read(LENGTH_BYTES)):
        if len(content := stream.read(size)) == size:
            yield pickle.loads(content)


def _replies(messages: Iterator[Any]) -> Iterator[object]:
    """The first message holds the settings, and each later one a job."""
    if (settings := next(messages, None)) is None:
        return
    path, model, limits = settings
    try:
        jobs = Jobs(open_store(path, model=model), limits)
        jobs.warm_up()
    except (BrevoxError, OSError) as error:
        yield Refusal("store_failed", str(error))
        return
    # A full collection would otherwise walk every imported object, in the middle of a request.
    gc.freeze()
    yield None
    for job, args, kwargs in messages:
        try:
            reply = job(jobs, *args, **kwargs)
        except Exception as error:
            reply = as_refusal(error, jobs.store.path)
        yield reply


def as_refusal(error: Exception, store: Path) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, MemoryError):
        return Refusal("overloaded", "the service is out of memory; try again with less audio", 1)
    if isinstance(error, OSError):
        return Refusal("store_failed", f"the store is out of reach: {error.strerror}")
    if not isinstance(error, BrevoxError):
        print(f"Fault in a worker: {locate(error)}", file=sys.stderr)
        return internal_error()
    detail = str(error).replace(str(store), "the store")
    # The remedy ends a message, so a name that looks like an option stays as it is.
    problem, semicolon, remedy = detail.rpartition(";")
    for option, field in _OPTIONS_AS_FIELDS.items():
        remedy = remedy.replace(option, field)
    detail = problem + semicolon + remedy
    cause = next(_CAUSES[kind] for kind in type(error).__mro__ if kind in _CAUSES)
    return Refusal(cause, detail, 1 if cause == "store_busy" else None)


if __name__ == "__main__":
    main()
