"""Listening on a socket until a signal comes."""

import asyncio
import gc
import logging
import signal
import socket
import ssl
from collections.abc import Callable
from contextlib import ExitStack

from brevox.core.errors import InputError
from brevox.core.extras import naming_extras

with naming_extras():
    import httptools  # noqa: F401
    import python_multipart  # noqa: F401
    import uvicorn
    import websockets  # noqa: F401

    from brevox.service.app import create_app

from brevox.service.connection import impatient_protocol
from brevox.service.settings import Settings, as_address, is_loopback
from brevox.service.state import State
from brevox.service.streams import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 20


def serve(settings: Settings, announce: Callable[[str], None]) -> None:
    """`announce` gets the page's address once the workers are ready."""
    state = State(settings)
    config = uvicorn.Config(
        create_app(state),
        http=impatient_protocol(settings.limits.idle_seconds),
        lifespan="off",
        # Uvicorn's own lines hold whole URLs, and so names.
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise InputError(
            f"cannot use {settings.tls_certificate} for TLS ({error.strerror}); "
            "give a PEM certificate and its key"
        ) from error
    if not (settings.tls_certificate or is_loopback(settings.host)):
        log.warning("Warning: without --tls-cert or a TLS proxy, the token and audio travel bare.")

    # It quotes bytes of a broken upload, of which the client is told anyway.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    server = uvicorn.Server(config)

    async def run(listener: socket.socket) -> None:
        async with state.pool.running():
            gc.freeze()
            announce(_address(settings, listener.getsockname()[1]))
            await server.serve([listener])

    with ExitStack() as stack:
        listener = stack.enter_context(_bind(settings))
        # Uvicorn raises its signal again once it has stopped, which must not cut the rest short.
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, server.handle_exit))
        runner = stack.enter_context(asyncio.Runner(loop_factory=config.get_loop_factory()))
        runner.run(run(listener))


def _bind(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {settings.host} at port {settings.port} "
            f"({(error.strerror or '').partition(' (')[0]}); choose another --host or --port"
        ) from error
    # Otherwise, without uvloop, a body waits until the client has acknowledged its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(settings: Settings, port: int) -> str:
    host = settings.host
    if (address := as_address(host)) and address.is_unspecified:
        host = "::1" if address.version == 6 else "127.0.0.1"
    scheme = "https" if settings.tls_certificate else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}/"
