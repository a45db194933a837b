"""What every request passes: the guard, the upload limits, the metrics and the log."""

import logging
import time
from http import HTTPMethod

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from brevox.core.errors import InputError
from brevox.service.guard import RESPONSE_HEADERS, Guard
from brevox.service.refusals import Cause, Refusal, internal_error, locate
from brevox.service.schemas import explain
from brevox.service.state import State, state_of

log = logging.getLogger(__name__)

EXPECTED_ERRORS = (Refusal, InputError, RequestValidationError, HTTPException)

_ROUTING: dict[int, tuple[Cause, str]] = {
    404: ("no_route", "there is no such route; /docs lists them"),
    405: ("wrong_method", "this route does not take this method; see /docs"),
}


class Gate:
    def __init__(self, app: ASGIApp, state: State) -> None:
        self._app, self._state, self._guard = app, state, Guard(state.settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"].endswith("response.start"):
                status = message["status"]
                message["headers"] = [*message["headers"], *RESPONSE_HEADERS]
            elif message["type"] == "websocket.accept":
                status = 101
            await send(message)

        try:
            self._guard.check(scope)
            if scope["type"] == "websocket":
                await self._app(scope, receive, send_with_headers)
            else:
                with self._state.uploads.metered(scope, receive) as metered:
                    await self._app(scope, metered, send_with_headers)
        except Exception as error:
            response = await refuse(HTTPConnection(scope), error)
            if not status:
                await response(scope, receive, send_with_headers)
        self._record(scope, status, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, never the path or the query, which may hold a name.
        method, path = scope.get("method", "GET"), getattr(scope.get("route"), "path", None)
        route = f"{method} {path}" if path and method in HTTPMethod.__members__ else "other"
        self._state.metrics.requests.labels(route, status).inc()
        self._state.metrics.seconds.labels(route).observe(seconds)
        if status >= 400 or route.partition(" ")[2].startswith("/v1/"):
            level = logging.WARNING if status >= 500 else logging.INFO
            cause = scope.get("brevox.cause", "")
            log.log(level, "%s %d %.0f ms %s", route, status, 1000 * seconds, cause)


async def refuse(connection: HTTPConnection, error: Exception) -> Response:
    refusal = _as_refusal(error)
    connection.scope["brevox.cause"] = refusal.cause
    state_of(connection).metrics.refusals.labels(refusal.cause).inc()
    headers = refusal.headers()
    if isinstance(error, HTTPException):
        headers |= error.headers or {}
    return JSONResponse(refusal.as_dict(), refusal.status, headers)


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case InputError():
            return Refusal("bad_input", str(error))
        case RequestValidationError():
            return Refusal("bad_input", explain(error.errors()))
        # FastAPI wraps whatever is raised while it reads a body.
        case HTTPException(__cause__=Refusal() as refusal):
            return refusal
        case HTTPException(status_code=status) if status in _ROUTING:
            return Refusal(*_ROUTING[status])
        case HTTPException():
            return Refusal("bad_request", f"send multipart/form-data ({error.detail.rstrip('.')})")
    log.error("Fault: %s", locate(error))
    return internal_error()
