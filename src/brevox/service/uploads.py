"""Request bodies, held in memory within limits of size and time."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope

from brevox.service.refusals import Refusal
from brevox.service.settings import MEGABYTE, Limits

_FULL_UPLOADS_AT_ONCE = 8
_SLOWEST_BYTES_A_SECOND = 4_000


class Uploads:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._room = _FULL_UPLOADS_AT_ONCE * max(limits.upload_bytes, Limits.upload_bytes)
        self.held_bytes = 0

    @contextmanager
    def metered(self, scope: Scope, receive: Receive) -> Iterator[Receive]:
        """A `receive` that refuses past the limits. Its bytes count until the block ends."""
        self._check_size(int(Headers(scope=scope).get("content-length", 0)))
        idle, start = self._limits.idle_seconds, time.monotonic()
        size, is_complete = 0, False

        async def receive_within_limits() -> Message:
            nonlocal size, is_complete
            if is_complete:
                return await receive()
            earned = start + size / _SLOWEST_BYTES_A_SECOND - time.monotonic()
            try:
                async with asyncio.timeout(idle + min(earned, 0)):
                    message = await receive()
            except TimeoutError:
                raise Refusal(
                    "too_slow",
                    f"the upload stalled for {idle:g} s or averaged under "
                    f"{_SLOWEST_BYTES_A_SECOND:,} bytes a second; send it again",
                ) from None
            added, is_complete = len(message.get("body", b"")), not message.get("more_body")
            size += added
            self.held_bytes += added
            self._check_size(size)
            if self.held_bytes > self._room:
                raise Refusal(
                    "overloaded",
                    f"the service already holds {self._room / MEGABYTE:g} MB of uploads; "
                    "try again shortly",
                    1,
                )
            return message

        try:
            yield receive_within_limits
        finally:
            self.held_bytes -= size

    def _check_size(self, size: int) -> None:
        if size > self._limits.upload_bytes:
            raise Refusal(
                "upload_too_large",
                f"the upload is larger than {self._limits.upload_bytes / MEGABYTE:g} MB; "
                "send a shorter or compressed recording, or raise --max-upload",
            )
