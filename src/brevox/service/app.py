"""The routes, the page and the gate, put together."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.formparsers import MultiPartParser

from brevox.service import routes, streams
from brevox.service.gate import EXPECTED_ERRORS, Gate, refuse
from brevox.service.state import State

_STATIC = Path(__file__).with_name("static")
_DESCRIPTION = """\
Audio goes in `multipart/form-data`. If the service has a token, send it as
`Authorization: Bearer TOKEN`. A refusal is JSON with a fixed `error` code and a `detail` in words.

The WebSocket `/v1/stream` decides while the person is speaking. Send
`{"speaker": NAME, "rate": 16000}`, then mono 16-bit little-endian samples in binary messages, and
`{"type": "finish"}` if the audio ends first. Updates come back until one has `"done": true`.

brevox does not detect replayed or cloned voices."""


def create_app(state: State) -> FastAPI:
    # Starlette would move larger uploads to temporary files.
    MultiPartParser.spool_max_size = max(MultiPartParser.spool_max_size, state.limits.upload_bytes)
    # Windows may call scripts plain text, which browsers refuse to run.
    mimetypes.add_type("text/javascript", ".js")
    app = FastAPI(
        title="brevox",
        version=routes.VERSION,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(EXPECTED_ERRORS, refuse),
        # Traces would carry names and rejected input to wherever the environment points.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.brevox = state
    app.add_middleware(Gate, state=state)
    app.include_router(routes.router)
    app.include_router(streams.router)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> FileResponse:
        return FileResponse(_STATIC / "docs.html")

    # The gate checks the token before any body is read, so FastAPI does not know of it.
    schema = app.openapi()
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}] if state.settings.token else []
    return app
