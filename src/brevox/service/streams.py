"""The WebSocket: settings first, then samples in and updates out until the evidence is enough."""

import asyncio
import itertools
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any, TypeVar

import numpy as np
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, ValidationError

from brevox.audio.headers import has_header
from brevox.core.errors import InputError
from brevox.service.fields import check_no_query
from brevox.service.jobs import Jobs
from brevox.service.refusals import Refusal
from brevox.service.schemas import Finish, Opening, explain
from brevox.service.state import State, state_of
from brevox.store.names import checked_name
from brevox.streaming.stream import MAX_SECONDS

Parsed = TypeVar("Parsed", bound=BaseModel)

PROTOCOL = "brevox"
MAX_MESSAGE_BYTES = 1 << 22

_DTYPES = {"s16le": "<i2", "f32le": "<f4"}
# Tiny messages are joined, so that they do not each cost a worker's turn.
_LEAST_CHUNK_SECONDS = 0.1
_SLOWEST_PACE = 0.5
_POLICY_VIOLATION, _TRY_AGAIN_LATER = 1008, 1013

_keys = itertools.count()

router = APIRouter()


@router.websocket("/v1/stream")
async def stream(socket: WebSocket) -> None:
    state = state_of(socket)
    await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
    with suppress(WebSocketDisconnect):
        try:
            check_no_query(socket.query_params, "the first message")
            await _listen(_Client(socket, state.limits.idle_seconds), state)
        except (Refusal, InputError) as error:
            refusal = error if isinstance(error, Refusal) else Refusal("bad_input", str(error))
            state.metrics.refusals.labels(refusal.cause).inc()
            await socket.send_json({"type": "error", **refusal.as_dict()})
            await socket.close(_TRY_AGAIN_LATER if refusal.retry_seconds else _POLICY_VIOLATION)
        else:
            await socket.close()


class _Client:
    def __init__(self, socket: WebSocket, idle_seconds: float) -> None:
        self.socket, self._idle_seconds = socket, idle_seconds
        self._waited = 0.0

    async def receive(self, audio_seconds: float) -> bytes | str:
        """The audio so far earns the client its time, so a trickle cannot hold a place."""
        start, earned = time.monotonic(), audio_seconds / _SLOWEST_PACE - self._waited
        try:
            async with asyncio.timeout(self._idle_seconds + min(earned, 0)):
                message = await self.socket.receive()
        except TimeoutError:
            raise Refusal(
                "too_slow",
                f"the stream stalled for {self._idle_seconds:g} s or fell far behind real time; "
                "send audio without pause, silence included",
            ) from None
        self._waited += time.monotonic() - start
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        content: bytes | str = message.get("text") or message.get("bytes") or b""
        return content


async def _listen(client: _Client, state: State) -> None:
    if state.streams >= state.limits.streams:
        raise Refusal(
            "overloaded",
            f"{state.streams} streams are open; try again shortly, or raise --max-streams",
            1,
        )
    state.streams += 1
    try:
        opening = _parse(Opening, await client.receive(0), "the first message")
        await _verify(client, opening, state)
    finally:
        state.streams -= 1


async def _verify(client: _Client, opening: Opening, state: State) -> None:
    name, settings = checked_name(opening.speaker), _settings(opening, state.limits.audio_seconds)
    worker, key = state.pool.least_streaming(), next(_keys)
    attempt, is_scored = state.attempts.spend(name), False
    worker.streams += 1
    try:
        await state.pool.run_on(worker, Jobs.open_stream, key, name, settings)
        await client.socket.send_json({"type": "ready"})
        async with aclosing(_chunks(client, opening)) as chunks:
            async for pcm, is_last in chunks:
                update = await state.pool.run_on(
                    worker, Jobs.feed_stream, key, pcm, _DTYPES[opening.encoding], is_last=is_last
                )
                if update is None:
                    continue
                is_scored |= update["llr"] is not None
                await client.socket.send_json({"type": "update", **update})
                if update["done"]:
                    state.metrics.decisions.labels("stream", update["decision"]).inc()
                    return
    finally:
        if not is_scored:
            state.attempts.refund(attempt)
        worker.streams -= 1
        with suppress(Refusal):
            await state.pool.run_on(worker, Jobs.close_stream, key)


async def _chunks(client: _Client, opening: Opening) -> AsyncGenerator[tuple[bytes, bool], None]:
    """Whole samples, however the messages cut them, and whether they are the last."""
    width = np.dtype(_DTYPES[opening.encoding]).itemsize
    bytes_a_second, received, held = width * opening.rate, 0, bytearray()
    while isinstance(message := await client.receive(received / bytes_a_second), bytes):
        received += len(message)
        held += message
        if received == len(held) and has_header(held):
            raise Refusal(
                "unreadable_audio",
                "this is an audio file, and a stream takes bare samples; send those, "
                "or POST the file to /v1/verify",
            )
        if len(held) >= _LEAST_CHUNK_SECONDS * bytes_a_second:
            whole = len(held) - len(held) % width
            yield bytes(held[:whole]), False
            del held[:whole]
    _parse(Finish, message, "a text message after the first")
    yield bytes(held[: len(held) - len(held) % width]), True


def _settings(opening: Opening, most_seconds: float) -> dict[str, Any]:
    usual = min(MAX_SECONDS, most_seconds) if opening.stop_early else most_seconds
    seconds = opening.max_seconds or usual
    if seconds > most_seconds:
        raise Refusal(
            "audio_too_long",
            f"a stream may last {most_seconds:g} s; lower max_seconds, or raise --max-seconds",
        )
    return opening.model_dump(exclude={"speaker", "encoding"}) | {"max_seconds": seconds}


def _parse(kind: type[Parsed], message: bytes | str, what: str) -> Parsed:
    if isinstance(message, bytes):
        raise Refusal("bad_input", f"{what} must be JSON text with `speaker` and `rate`")
    try:
        return kind.model_validate_json(message)
    except ValidationError as error:
        raise Refusal("bad_input", f"{what}: {explain(error.errors())}") from None
