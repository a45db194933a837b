"""Checks on what users hand to a stage."""

from typing import Annotated, TypeAlias

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from brevox.core.arrays import Array
from brevox.core.embeddings import Qualities
from brevox.core.errors import InputError
from brevox.core.stage import Stage

Seed: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]


def check_settings(stage: Stage) -> None:
    """Hold settings given in code to the constraints that decoding a recipe enforces."""
    for field in msgspec.structs.fields(stage):
        if field.name.endswith("_"):
            continue
        try:
            plain = msgspec.to_builtins(getattr(stage, field.name), enc_hook=lambda v: v.tolist())
            msgspec.convert(plain, field.type)
        except msgspec.ValidationError as error:
            raise InputError(f"{type(stage).__name__} setting {field.name}: {error}") from None


def as_column(values: ArrayLike, name: str, length: int) -> Array:
    """`values` as a (length,) array."""
    column = np.asarray(values)
    if column.shape != (length,):
        raise InputError(f"{name} have shape {column.shape}; give {length} values, one per row")
    return column


def label_codes(labels: ArrayLike, name: str, length: int) -> Array:
    """Labels of any type as the integers 0..k-1."""
    column = as_column(labels, name, length)
    sortable = column.astype(str) if column.dtype == object else column
    return np.unique(sortable, return_inverse=True)[1]


def is_known(labels: ArrayLike, name: str, length: int) -> Array:
    """False for the empty text, None and NaN, which tables use for a missing label."""
    column = as_column(labels, name, length).tolist()
    return np.array([label not in ("", None) and label == label for label in column])


def speech_seconds(qualities: Qualities | None, length: int, needed_by: str) -> Array:
    """(length,) positive durations, without which `needed_by` cannot work."""
    if qualities is None:
        raise InputError(f"{needed_by} needs the seconds of speech; pass Qualities(seconds=...)")
    seconds = as_column(qualities.seconds, "the seconds of speech", length).astype(np.float64)
    unusable = np.flatnonzero(~(np.isfinite(seconds) & (seconds > 0)))
    if unusable.size:
        row = unusable[0]
        raise InputError(f"row {row} has {seconds[row]} s of speech; durations must be positive")
    return seconds
