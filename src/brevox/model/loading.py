"""Finding a model by name or path."""

from pathlib import Path

from brevox.core.files import PathLike
from brevox.formats import model_file
from brevox.model.model import Model

BUILT_IN = {"default": Path(__file__).with_name("default.brevox")}


def load(model: PathLike = "default") -> Model:
    """The embedded model, or the one in a file."""
    return model_file.load(BUILT_IN.get(model, model) if isinstance(model, str) else model, Model)
