"""Speaker verification that stays accurate and honest on a few seconds of speech."""

from typing import TYPE_CHECKING, Any

from brevox.core.errors import BrevoxError, InputError, TooLittleSpeech, UnreadableAudio
from brevox.core.extras import import_extra

if TYPE_CHECKING:
    from brevox.adaptation import adapt, calibrate
    from brevox.core.cluster import use_cluster
    from brevox.core.devices import use_device
    from brevox.model import Model, Verification, load
    from brevox.store import open_store
    from brevox.streaming import Stream
    from brevox.training import train

__all__ = [
    "BrevoxError",
    "InputError",
    "Model",
    "Stream",
    "TooLittleSpeech",
    "UnreadableAudio",
    "Verification",
    "adapt",
    "calibrate",
    "load",
    "open_store",
    "train",
    "use_cluster",
    "use_device",
]

_HOMES = {
    "Model": "model",
    "Stream": "streaming",
    "Verification": "model",
    "adapt": "adaptation",
    "calibrate": "adaptation",
    "load": "model",
    "open_store": "store",
    "train": "training",
    "use_cluster": "core.cluster",
    "use_device": "core.devices",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that each command loads only what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'brevox' has no attribute {name!r}")
    return getattr(import_extra(f"brevox.{_HOMES[name]}"), name)
