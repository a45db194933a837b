"""Limits on the part of a request that comes before the application sees it."""

import asyncio
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEAD_BYTES = 1 << 16


def impatient_protocol(idle_seconds: float) -> type[asyncio.Protocol]:
    return type("Connection", (_Connection,), {"idle_seconds": idle_seconds})


class _Connection(HttpToolsProtocol):
    """Uvicorn would wait for headers without end, and keep them whatever their size.

    The clock runs whenever no request is being handled. So a client may go on sending a refused
    upload for long enough to read the refusal, but no longer.
    """

    idle_seconds: ClassVar[float]
    _clock: asyncio.TimerHandle | None = None
    _head_bytes: int | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            if self._head_bytes > _MAX_HEAD_BYTES:
                self.send_400_response(f"The headers are longer than {_MAX_HEAD_BYTES} bytes.")
                return
            self._head_bytes += len(data)
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_clock()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline and not self.transport.is_closing():
            self._start_clock()
        super().on_response_complete()

    def _start_clock(self) -> None:
        self._stop_clock()
        self._clock = self.loop.call_later(self.idle_seconds, self.transport.close)

    def _stop_clock(self) -> None:
        if self._clock:
            self._clock.cancel()
