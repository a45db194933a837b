"""Whether embeddings must come with their durations."""

from brevox.backend import Centre, Cosine, KaldiPlda, Lda, LengthNorm, Lw, Plda, Wccn, Whiten
from brevox.calibration import Logistic
from brevox.model.model import Model
from brevox.recipe import Recipe

_BLIND_STAGES = (Centre, Cosine, KaldiPlda, Lda, LengthNorm, Lw, Plda, Wccn, Whiten)
"""Exact types: a subclass, or any new stage, is taken to use durations."""


def needs_durations_to_train(recipe: Recipe) -> bool:
    stages = [*recipe.backend.transforms, recipe.backend.scorer]
    is_blind = all(type(stage) in _BLIND_STAGES and stage.fit_on == "all" for stage in stages)
    return not (is_blind and isinstance(recipe.calibrator, Logistic))


def needs_durations_to_score(model: Model) -> bool:
    backend = model.recipe.backend
    if any(type(stage) not in _BLIND_STAGES for stage in [*backend.transforms, backend.scorer]):
        return True
    if model.support is None:
        return False
    # What counts as a familiar embedding depends on its duration, if those in training varied.
    seen = model.support.familiarity.conditions_
    varied = seen is not None and seen.shortest_seconds < seen.longest_seconds
    return varied or not isinstance(model.recipe.calibrator, Logistic)
