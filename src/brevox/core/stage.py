"""The bases of everything that a recipe configures and a model file stores."""

from collections.abc import Iterator
from typing import Annotated, Any, Self, TypeAlias

import msgspec
import numpy as np

from brevox.core.arrays import Array
from brevox.core.errors import NotFitted

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]
Positive: TypeAlias = Annotated[float, msgspec.Meta(gt=0)]
Fraction: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Unfitted(np.ndarray[Any, Any]):
    """Stays itself when a stage is copied, since it is recognised by identity."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


UNFITTED: Array = np.empty(0).view(_Unfitted)


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a recipe that learns nothing."""


class Stage(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, dict=True, eq=False):
    """A step that learns from data.

    Plain fields are settings, read from a recipe. As in scikit-learn, fields that end in `_`
    are set by `fit`; learned arrays default to `UNFITTED`. A model file stores every field,
    so terms derived from them belong in `functools.cached_property`.
    """

    def check_fitted(self) -> None:
        if any(getattr(self, name) is UNFITTED for name in self.__struct_fields__):
            raise NotFitted(f"call fit on this {type(self).__name__} before using it")

    def forget_derived(self) -> None:
        """Drop cached properties, which go stale when the learned fields change."""
        vars(self).clear()


def fields_within(value: object, path: str = "") -> Iterator[tuple[str, str, Any]]:
    """The dotted path, name and value of every field of a stage, at any depth."""
    if isinstance(value, list | tuple):
        for number, item in enumerate(value):
            yield from fields_within(item, f"{path}[{number}]")
    names = getattr(value, "__struct_fields__", None) or getattr(value, "__dataclass_fields__", ())
    for name in names:
        place, held = f"{path}.{name}" if path else name, getattr(value, name)
        yield place, name, held
        if not isinstance(held, np.ndarray | int | float | str | None):
            yield from fields_within(held, place)
