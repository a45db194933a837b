"""`brevox serve`: the HTTP service and its page."""

import math
import os
from pathlib import Path

import click

from brevox.cli.options import PATH, store_model_option, store_option
from brevox.core.parallel import worker_count
from brevox.service.settings import MEGABYTE, TOKEN_VARIABLE, Limits, Settings

_COUNT = click.IntRange(1)


def _positive(_: click.Context, __: click.Parameter, value: float) -> float:
    if not 0 < value < math.inf:
        raise click.BadParameter("give a number above 0")
    return value


@click.command(context_settings={"show_default": True})
@store_option
@store_model_option
@click.option("--host", default=Settings.host, help="Any address but loopback needs a token.")
@click.option("--port", default=Settings.port, type=click.IntRange(0, 65535), help="0 picks one.")
@click.option(
    "--token-file",
    type=PATH,
    metavar="FILE",
    help=f"Holds the token that callers must send. By default it is ${TOKEN_VARIABLE}, if set.",
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="A host name under which callers reach the service. May be repeated.",
)
@click.option("--tls-cert", type=PATH, metavar="PEM", help="Serve HTTPS with this certificate.")
@click.option("--tls-key", type=PATH, metavar="PEM", help="Its key, if that is a separate file.")
@click.option("--workers", type=_COUNT, metavar="N", help="Processes; by default one per core.")
@click.option(
    "--max-upload",
    default=Limits.upload_bytes / MEGABYTE,
    callback=_positive,
    metavar="MB",
    help="The size of a request.",
)
@click.option(
    "--max-seconds",
    default=Limits.audio_seconds,
    callback=_positive,
    metavar="S",
    help="The audio in a request or a stream.",
)
@click.option(
    "--max-queue",
    default=Limits.queue,
    type=click.IntRange(0),
    metavar="N",
    help="Requests that may wait for a worker.",
)
@click.option(
    "--max-streams", default=Limits.streams, type=_COUNT, metavar="N", help="Open WebSockets."
)
@click.option(
    "--max-attempts",
    default=Limits.attempts,
    type=_COUNT,
    metavar="N",
    help="Attempts on one speaker within --attempt-window.",
)
@click.option(
    "--attempt-window",
    default=Limits.attempt_seconds,
    callback=_positive,
    metavar="S",
    help="How long an attempt counts.",
)
@click.option(
    "--idle-timeout",
    default=Limits.idle_seconds,
    callback=_positive,
    metavar="S",
    help="How long an upload or a stream may stall.",
)
def command(
    store: Path | None,
    model: str | None,
    host: str,
    port: int,
    token_file: Path | None,
    allow_host: tuple[str, ...],
    tls_cert: Path | None,
    tls_key: Path | None,
    workers: int | None,
    max_upload: float,
    max_seconds: float,
    max_queue: int,
    max_streams: int,
    max_attempts: int,
    attempt_window: float,
    idle_timeout: float,
) -> None:
    """Serve verification, the speaker store and a web page over HTTP.

    It prints the page's address when it is ready. Replayed and cloned voices are not detected.
    """
    if token_file:
        token: str | None = token_file.read_text("utf-8-sig", "replace").strip()
    else:
        token = os.environ.get(TOKEN_VARIABLE)
    settings = Settings(
        host=host,
        port=port,
        token=token,
        allowed_hosts=allow_host,
        tls_certificate=tls_cert,
        tls_key=tls_key,
        store=store,
        model=model,
        workers=workers or worker_count(),
        limits=Limits(
            upload_bytes=round(max_upload * MEGABYTE),
            audio_seconds=max_seconds,
            queue=max_queue,
            streams=max_streams,
            attempts=max_attempts,
            attempt_seconds=attempt_window,
            idle_seconds=idle_timeout,
        ),
    )
    from brevox.service.server import serve

    serve(settings, lambda address: click.echo(f"Listening on {address}"))
