"""Finding a model by name or path."""

from pathlib import Path

import msgspec

from brevox.backend import Backend, Cosine
from brevox.calibration import Logistic
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.extractors.pretrained import ExtractorSource, names_network
from brevox.formats import model_file
from brevox.model.model import Model
from brevox.model.soundness import check_sound
from brevox.recipe.schema import NEURAL_RECIPE, read_recipe

BUILT_IN = {"default": Path(__file__).with_name("default.brevox")}


def load(
    model: ExtractorSource = "default",
    *,
    extractor: ExtractorSource | None = None,
    features: str | None = None,
) -> Model:
    """The embedded model, the one in a file, or a pretrained extractor without a back end.

    `extractor` gives a model file back the function that it was trained with, or another
    export of its network. `features` names those of an ONNX file that does not name its own.
    """
    if callable(model) or names_network(model):
        loaded = _without_back_end(model, features)
    elif features and extractor is None:
        raise InputError(f"--features goes with an ONNX file, and {model} holds its own; drop it")
    else:
        loaded = model_file.load(_path(model), Model)
        if model not in BUILT_IN:
            check_sound(loaded, model)
    if extractor is not None:
        if loaded.recipe.pretrained is None:
            raise InputError(f"{model} was not trained with `extractor`, so load it without one")
        loaded.recipe.pretrained = loaded.recipe.pretrained.reopened(extractor, features)
    return loaded


def _path(model: PathLike) -> PathLike:
    return BUILT_IN.get(model, model) if isinstance(model, str) else model


def _without_back_end(source: ExtractorSource, features: str | None) -> Model:
    """It finds speech as the neural recipe does, so its embeddings suit models made by that."""
    recipe = msgspec.structs.replace(
        read_recipe(NEURAL_RECIPE).with_extractor(source, features),
        speech_check=None,
        backend=Backend(scorer=Cosine()),
        calibrator=Logistic(),
    )
    assert recipe.pretrained is not None
    return Model(name=recipe.pretrained.name_ if callable(source) else str(source), recipe=recipe)
