"""Detection costs: DCF = Cmiss·P·Pmiss + Cfa·(1 − P)·Pfa."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from brevox.core.arrays import Array
from brevox.core.errors import InputError


@dataclass(frozen=True)
class OperatingPoint:
    prior: float
    """Of a target trial."""
    miss_cost: float = 1.0
    false_alarm_cost: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.prior < 1 and self.miss_cost > 0 and self.false_alarm_cost > 0):
            raise InputError(f"{self} needs a prior between 0 and 1, and positive costs")

    @property
    def threshold(self) -> float:
        """The LLR above which accepting a trial costs less than rejecting it."""
        return math.log(self.false_alarm_cost * (1 - self.prior) / (self.miss_cost * self.prior))

    def cost(self, miss: Array, false_alarm: Array, *, normalise: bool = True) -> Array:
        """DCF at these error rates. Normalised, the better constant decision costs 1."""
        per_miss = self.miss_cost * self.prior
        per_false_alarm = self.false_alarm_cost * (1 - self.prior)
        divisor = min(per_miss, per_false_alarm) if normalise else 1.0
        return (per_miss * miss + per_false_alarm * false_alarm) / divisor


PRESETS: dict[str, tuple[OperatingPoint, ...]] = {
    "voxceleb": (OperatingPoint(0.01),),
    "voxsrc": (OperatingPoint(0.05),),
    "sre08": (OperatingPoint(0.01, miss_cost=10),),
    "sre10": (OperatingPoint(0.001),),
    "sre16": (OperatingPoint(0.01), OperatingPoint(0.005)),
    "sdsv": (OperatingPoint(0.01, miss_cost=10),),
}
"""The cost of a preset is the mean over its operating points."""

DEFAULT_PRESET = "voxceleb"

Preset: TypeAlias = str | OperatingPoint


def operating_points(preset: Preset) -> tuple[OperatingPoint, ...]:
    if isinstance(preset, OperatingPoint):
        return (preset,)
    if preset.lower() not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[preset.lower()]


def describe_preset(preset: Preset) -> str:
    points = [
        f"P(target) = {at.prior:g}, Cmiss = {at.miss_cost:g}, Cfa = {at.false_alarm_cost:g}"
        for at in operating_points(preset)
    ]
    return points[0] if len(points) == 1 else f"the mean of {' and of '.join(points)}"
