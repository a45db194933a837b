"""The largest settings of a recipe, and so of a model. Memory and time grow with each."""

import math

from brevox.core.errors import InputError
from brevox.core.stage import Stage, fields_within

MOST = {
    "bins": 512,
    "components": 16_384,
    "rank": 2048,
    "iterations": 10_000,
    "context": 60_000,
    "behind_seconds": 600,
    "ahead_seconds": 600,
    "window_seconds": 600,
    "chunk_seconds": 600,
    "size": 50_000,
    "sounds": 100_000,
    "count": 1000,
    "degraded": 100,
    "shared": 100,
    "folds": 100,
}
"""By the name of the setting, in any stage."""

LONGEST = {"deltas": 8}
LONGEST_OTHER = 64


def check_limits(recipe: Stage) -> None:
    for place, name, value in fields_within(recipe):
        if name.endswith("_"):
            continue
        values = value if isinstance(value, list | tuple) else [value]
        if len(values) > (longest := LONGEST.get(name, LONGEST_OTHER)):
            raise InputError(f"`{place}` has {len(values)} entries, and may have {longest}")
        for number in values:
            if isinstance(number, float) and not math.isfinite(number):
                raise InputError(f"`{place}` is {number}, and must be finite")
            if isinstance(number, int | float) and number > MOST.get(name, math.inf):
                raise InputError(f"`{place}` is {number}, and may be at most {MOST[name]}")
