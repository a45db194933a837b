"""The option that says where a command computes."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from brevox.core.devices import use_device


def device_option(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--device`, and runs the whole command there."""

    @click.option(
        "--device",
        default="cpu",
        metavar="D",
        help="cpu, the default; or cuda or cuda:N, for an NVIDIA GPU through PyTorch.",
    )
    @wraps(command)
    def on_device(*args: Any, device: str, **options: Any) -> None:
        with use_device(device):
            command(*args, **options)

    return on_device
