"""What a recipe holds, and reading one."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from brevox.backend import Backend
from brevox.calibration import AnyCalibrator
from brevox.calibration.speech_check import SpeechCheck
from brevox.core.errors import InputError
from brevox.core.files import PathLike
from brevox.core.stage import Positive, Stage
from brevox.extractors import AnyExtractor
from brevox.extractors.pretrained import ExtractorSource, Pretrained
from brevox.features import Analyser, EnergyVad, Framing, RelativeVad
from brevox.formats.text import read_text
from brevox.recipe.limits import check_limits
from brevox.recipe.plan import Plan

NEURAL_RECIPE = "neural"

_BUILT_IN = Path(__file__).parent


class Recipe(Stage, kw_only=True):
    """The stages of a model, in the order that audio meets them. Training fits a copy."""

    framing: Framing = msgspec.field(default_factory=Framing)
    vad: RelativeVad | EnergyVad = msgspec.field(default_factory=RelativeVad)
    standard_telephone: bool = False
    min_speech_seconds: Positive = 0.25
    speech_check: SpeechCheck | None = msgspec.field(default_factory=SpeechCheck)
    extractors: list[AnyExtractor] = msgspec.field(default_factory=list)
    """Their vectors are joined end to end."""
    pretrained: Pretrained | None = None
    """In place of `extractors`. A model with neither takes embeddings only."""
    backend: Backend
    calibrator: AnyCalibrator
    training: Plan = msgspec.field(default_factory=Plan)

    @property
    def analyser(self) -> Analyser:
        if self.pretrained:
            return self.pretrained.analyser(self.vad)
        front_ends = [one for extractor in self.extractors for one in extractor.front_ends]
        return Analyser(self.framing, self.vad, front_ends, self.standard_telephone)

    @property
    def all_extractors(self) -> Sequence[AnyExtractor | Pretrained]:
        return [self.pretrained] if self.pretrained else self.extractors

    def with_extractor(self, source: ExtractorSource, features: str | None = None) -> Self:
        """A copy whose only extractor is `source`. `features` names those of an ONNX file."""
        pretrained = (self.pretrained or Pretrained()).opened(source, self.framing, features)
        return msgspec.structs.replace(
            self,
            framing=pretrained.framing_,
            standard_telephone=False,
            extractors=[],
            pretrained=pretrained,
        )


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def read_recipe(recipe: PathLike) -> Recipe:
    """A built-in recipe by name, or a TOML file."""
    try:
        read = msgspec.convert(_table(recipe), Recipe)
    except (msgspec.ValidationError, tomllib.TOMLDecodeError, RecursionError) as error:
        lacks_stage = "missing required" in str(error) and "$." not in str(error)
        remedy = '; add it, or start with `extends = "default"`' if lacks_stage else ""
        raise InputError(f"recipe {recipe}: {error}{remedy}") from error
    try:
        check_limits(read)
    except InputError as error:
        raise InputError(f"recipe {recipe}: {error}") from None
    return read


def _table(recipe: PathLike) -> dict[str, Any]:
    path = _BUILT_IN / f"{recipe}.toml" if recipe in built_in_recipes() else Path(recipe)
    if not path.is_file():
        raise InputError(f"no recipe {recipe}; name a TOML file or one of {_choices()}")
    table = tomllib.loads(read_text(path))
    if (base := table.pop("extends", None)) is None:
        return table
    if base not in built_in_recipes():
        raise InputError(f"recipe {recipe}: `extends` must be one of {_choices()}")
    return _overlay(_table(base), table)


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables merge, unless they change `kind`; lists and values are replaced."""
    if changes.get("kind", base.get("kind")) != base.get("kind"):
        return changes
    return base | {
        key: _overlay(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }


def _choices() -> str:
    return ", ".join(built_in_recipes())
