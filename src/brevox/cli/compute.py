"""The options that say where a command computes."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any

import click

from brevox.core.cluster import use_cluster
from brevox.core.devices import use_device


def device_option(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--device` and `--scheduler`, and runs the whole command there."""

    @click.option(
        "--device",
        default="cpu",
        metavar="D",
        help="cpu, the default; or cuda or cuda:N, for an NVIDIA GPU through PyTorch.",
    )
    @click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on the Dask cluster there, such as tcp://HOST:8786.",
    )
    @wraps(command)
    def on_device(*args: Any, device: str, scheduler: str | None, **options: Any) -> None:
        with use_device(device), nullcontext() if scheduler is None else use_cluster(scheduler):
            command(*args, **options)

    return on_device
