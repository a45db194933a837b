"""Speaker verification that stays accurate and honest on a few seconds of speech."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from brevox.core.errors import BrevoxError, InputError, TooLittleSpeech, UnreadableAudio

if TYPE_CHECKING:
    from brevox.model import Model, Verification, load
    from brevox.training import train

__all__ = [
    "BrevoxError",
    "InputError",
    "Model",
    "TooLittleSpeech",
    "UnreadableAudio",
    "Verification",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that each command loads only what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'brevox' has no attribute {name!r}")
    return getattr(import_module("brevox.training" if name == "train" else "brevox.model"), name)
