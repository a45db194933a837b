"""The packages of the `neural` extra, imported only when a network is used."""

from importlib import import_module
from typing import Any

from brevox.core.errors import InputError


def import_extra(package: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise InputError(
            f"neural extractors need {package}; in brevox's folder, run: pip install '.[neural]'"
        ) from error
