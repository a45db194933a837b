"""A trained model, and what users ask of it."""

from brevox.model.loading import load
from brevox.model.model import Model
from brevox.model.verification import Verification

__all__ = ["Model", "Verification", "load"]
